package dev.freshet.learning.preprocessing;

import dev.freshet.schemas.ImageShape;
import java.nio.ByteBuffer;
import java.util.random.RandomGenerator;

/**
 * Translates each image of a batch by a few pixels, with edge padding (Yarats et al., "Image
 * Augmentation Is All You Need", 2021).
 */
public final class RandomShiftAugmentation {
  private final ImageShape image;
  private final int maxShift;
  private final byte[] plane;
  private final byte[] shiftedPlane;

  /** Creates an instance for float32 images, whose pixels it moves as groups of bytes. */
  static RandomShiftAugmentation forFloatImages(ImageShape image, int maxShift) {
    return new RandomShiftAugmentation(
        new ImageShape(image.planes(), image.height(), image.width(), image.depth() * Float.BYTES),
        maxShift);
  }

  public RandomShiftAugmentation(ImageShape image, int maxShift) {
    this.image = image;
    this.maxShift = maxShift;
    plane = new byte[image.elementCount() / image.planes()];
    shiftedPlane = new byte[plane.length];
  }

  public void shiftImages(ByteBuffer images, int imageCount, RandomGenerator random) {
    for (int start = 0; start < imageCount * image.elementCount(); start += image.elementCount()) {
      int down = random.nextInt(-maxShift, maxShift + 1);
      int right = random.nextInt(-maxShift, maxShift + 1);
      for (int offset = start; offset < start + image.elementCount(); offset += plane.length) {
        images.get(offset, plane);
        shiftPlane(down, right * image.depth());
        images.put(offset, shiftedPlane);
      }
    }
  }

  private void shiftPlane(int down, int rightBytes) {
    int rowBytes = image.width() * image.depth();
    int paddingBytes = Math.abs(rightBytes);
    for (int row = 0; row < image.height(); row++) {
      int sourceOffset = Math.clamp((long) row - down, 0, image.height() - 1) * rowBytes;
      int targetOffset = row * rowBytes;
      System.arraycopy(
          plane,
          sourceOffset + Math.max(0, -rightBytes),
          shiftedPlane,
          targetOffset + Math.max(0, rightBytes),
          rowBytes - paddingBytes);
      int edgeOffset = sourceOffset + (rightBytes > 0 ? 0 : rowBytes - image.depth());
      int paddingOffset = targetOffset + (rightBytes > 0 ? 0 : rowBytes - paddingBytes);
      for (int pixel = 0; pixel < paddingBytes; pixel += image.depth()) {
        System.arraycopy(plane, edgeOffset, shiftedPlane, paddingOffset + pixel, image.depth());
      }
    }
  }
}
