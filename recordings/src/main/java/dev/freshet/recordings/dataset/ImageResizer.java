package dev.freshet.recordings.dataset;

import dev.freshet.schemas.ImageShape;
import java.util.Arrays;

/**
 * Resizes images by area averaging: an output pixel is the mean of the input area that it covers.
 * Not thread-safe.
 */
final class ImageResizer {
  private final ImageShape input;
  private final Span[] rowSpans;
  private final Span[] columnSpans;
  private final float[] rowSums;

  /** The input pixels from {@code start} that one output pixel covers along an axis. */
  private record Span(int start, float[] weights) {}

  ImageResizer(ImageShape input, int height, int width) {
    this.input = input;
    rowSpans = computeSpans(input.height(), height);
    columnSpans = computeSpans(input.width(), width);
    rowSums = new float[input.width() * input.depth()];
  }

  private static Span[] computeSpans(int inputSize, int outputSize) {
    Span[] spans = new Span[outputSize];
    for (int i = 0; i < outputSize; i++) {
      // In units of 1 / outputSize input pixels, so that the bounds are exact.
      long from = (long) i * inputSize;
      long to = from + inputSize;
      int start = (int) (from / outputSize);
      float[] weights = new float[(int) Math.ceilDiv(to, outputSize) - start];
      for (int j = 0; j < weights.length; j++) {
        long pixelFrom = (long) (start + j) * outputSize;
        weights[j] =
            (float) (Math.min(to, pixelFrom + outputSize) - Math.max(from, pixelFrom)) / inputSize;
      }
      spans[i] = new Span(start, weights);
    }
    return spans;
  }

  /**
   * Writes the resized {@code pixels}, rounded to integers, to {@code output} from {@code offset}.
   */
  void resizeImage(float[] pixels, float[] output, int offset) {
    int depth = input.depth();
    int outputIndex = offset;
    for (int plane = 0; plane < input.planes(); plane++) {
      for (Span rows : rowSpans) {
        sumRows(pixels, plane * input.height() + rows.start(), rows.weights());
        for (Span columns : columnSpans) {
          for (int channel = 0; channel < depth; channel++) {
            float sum = 0;
            for (int j = 0; j < columns.weights().length; j++) {
              sum += columns.weights()[j] * rowSums[(columns.start() + j) * depth + channel];
            }
            output[outputIndex++] = Math.round(sum);
          }
        }
      }
    }
  }

  private void sumRows(float[] pixels, int firstRow, float[] weights) {
    Arrays.fill(rowSums, 0);
    for (int j = 0; j < weights.length; j++) {
      int rowOffset = (firstRow + j) * rowSums.length;
      for (int i = 0; i < rowSums.length; i++) {
        rowSums[i] += weights[j] * pixels[rowOffset + i];
      }
    }
  }
}
