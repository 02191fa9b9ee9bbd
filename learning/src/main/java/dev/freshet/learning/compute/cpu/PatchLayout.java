package dev.freshet.learning.compute.cpu;

import dev.freshet.policy.layers.InputLayer;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Maps a channels-last image to the matrix that has one row for each patch of a convolution
 * (im2col), as a list of contiguous runs.
 */
final class PatchLayout {
  private static final int INTS_PER_RUN = 3;

  final int imageSize;
  final int patchCount;
  final int patchSize;

  /** The offsets of the patches that extend beyond the image. */
  private final int[] paddedPatchOffsets;

  /** For each run: its offset in the image, its offset in the patch matrix, and its length. */
  private final int[] runs;

  PatchLayout(InputLayer.Conv layer, int channelCount) {
    imageSize = layer.height() * layer.width() * channelCount;
    patchCount = layer.outputHeight() * layer.outputWidth();
    patchSize = layer.kernel() * layer.kernel() * channelCount;
    IntStream.Builder paddedPatches = IntStream.builder();
    IntStream.Builder builder = IntStream.builder();
    for (int patch = 0; patch < patchCount; patch++) {
      int top = patch / layer.outputWidth() * layer.stride() - layer.padding();
      int left = patch % layer.outputWidth() * layer.stride() - layer.padding();
      int firstColumn = Math.max(left, 0);
      int endColumn = Math.min(left + layer.kernel(), layer.width());
      if (endColumn - firstColumn < layer.kernel()
          || top < 0
          || top + layer.kernel() > layer.height()) {
        paddedPatches.add(patch * patchSize);
      }
      for (int row = Math.max(top, 0);
          row < Math.min(top + layer.kernel(), layer.height());
          row++) {
        builder.add((row * layer.width() + firstColumn) * channelCount);
        builder.add(
            patch * patchSize + ((row - top) * layer.kernel() + firstColumn - left) * channelCount);
        builder.add((endColumn - firstColumn) * channelCount);
      }
    }
    runs = builder.build().toArray();
    paddedPatchOffsets = paddedPatches.build().toArray();
  }

  /** Fills {@code patches} from {@code image}. */
  void extractPatches(float[] image, float[] patches) {
    for (int offset : paddedPatchOffsets) {
      Arrays.fill(patches, offset, offset + patchSize, 0);
    }
    for (int i = 0; i < runs.length; i += INTS_PER_RUN) {
      System.arraycopy(image, runs[i], patches, runs[i + 1], runs[i + 2]);
    }
  }

  /** Sets each element of {@code image} to the sum of its occurrences in {@code patches}. */
  void sumPatches(float[] patches, float[] image) {
    Arrays.fill(image, 0, imageSize, 0);
    for (int i = 0; i < runs.length; i += INTS_PER_RUN) {
      int imageOffset = runs[i];
      int patchOffset = runs[i + 1];
      for (int j = 0, length = runs[i + 2]; j < length; j++) {
        image[imageOffset + j] += patches[patchOffset + j];
      }
    }
  }
}
