package dev.freshet.recordings.minari;

import dev.freshet.recordings.video.ImageDecoder;
import dev.freshet.schemas.InputException;
import io.jhdf.api.Dataset;
import java.util.List;

/** Decodes an HDF5 array that has one JPEG image in each row. */
final class JpegFrameReader {
  private static final int BLOCK_FRAMES = 16;

  private final String path;
  private final Dataset array;
  private final List<Integer> shape;
  private Object[] block = {};
  private int frameIndex;

  /** Creates a reader of images whose {@code shape} is the height, the width and any channels. */
  JpegFrameReader(String path, Dataset array, List<Integer> shape) {
    this.path = path;
    this.array = array;
    this.shape = shape;
  }

  void readFrame(float[] pixels) {
    byte[] encoded = readBytes();
    try {
      ImageDecoder.decodeImage(
          encoded,
          List.of(shape.get(0), shape.get(1), shape.size() > 2 ? shape.get(2) : 1),
          pixels);
    } catch (InputException e) {
      throw createError("is corrupt: " + e.getMessage());
    }
    frameIndex++;
  }

  private byte[] readBytes() {
    if (frameIndex % BLOCK_FRAMES == 0) {
      int[] blockShape = array.getDimensions().clone();
      long[] offset = new long[blockShape.length];
      blockShape[0] = Math.min(BLOCK_FRAMES, blockShape[0] - frameIndex);
      offset[0] = frameIndex;
      block = array.getData(offset, blockShape) instanceof Object[] rows ? rows : new Object[1];
    }
    // jHDF widens unsigned bytes.
    if (!(block[frameIndex % BLOCK_FRAMES] instanceof int[] values)) {
      throw createError("is neither a JPEG image nor an array of the shape " + shape);
    }
    byte[] bytes = new byte[values.length];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) values[i];
    }
    return bytes;
  }

  private InputException createError(String problem) {
    return EpisodeGroup.createError(
        path, "has a row, at index " + frameIndex + ", that " + problem);
  }
}
