package dev.freshet.recordings.video;

import dev.freshet.schemas.InputException;
import java.awt.image.BufferedImage;
import java.awt.image.IndexColorModel;
import java.awt.image.Raster;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import javax.imageio.ImageIO;
import javax.imageio.ImageReader;
import javax.imageio.stream.ImageInputStream;
import javax.imageio.stream.MemoryCacheImageInputStream;

/** Decodes still images, such as PNG and JPEG, with eight bits per channel. */
public final class ImageDecoder {
  private ImageDecoder() {}

  /**
   * Writes an image to {@code pixels}, by row, column and channel. Gray fills every channel.
   *
   * @param shape the expected height and width, and the number of channels to write
   * @throws InputException if {@code encoded} is not a valid image of that height and width
   */
  public static void decodeImage(byte[] encoded, List<Integer> shape, float[] pixels) {
    BufferedImage image = readImage(encoded, shape.get(0), shape.get(1));
    if (image.getColorModel() instanceof IndexColorModel palette) {
      image = palette.convertToIntDiscrete(image.getRaster(), /* forceARGB= */ false);
    }
    // Unlike getRGB, a raster applies no gamma conversion to gray.
    Raster raster = image.getRaster();
    int sampleBits = raster.getSampleModel().getSampleSize(0);
    if (sampleBits != Byte.SIZE) {
      throw new InputException("the image has " + sampleBits + " bits per channel; expected 8");
    }
    int channelCount = shape.get(2);
    int[] samples = new int[pixels.length / channelCount];
    for (int channel = 0; channel < channelCount; channel++) {
      int band = raster.getNumBands() < 3 ? 0 : Math.min(channel, raster.getNumBands() - 1);
      raster.getSamples(0, 0, raster.getWidth(), raster.getHeight(), band, samples);
      for (int i = 0; i < samples.length; i++) {
        pixels[i * channelCount + channel] = (float) samples[i];
      }
    }
  }

  private static BufferedImage readImage(byte[] encoded, int height, int width) {
    try (ImageInputStream in = new MemoryCacheImageInputStream(new ByteArrayInputStream(encoded))) {
      Iterator<ImageReader> readers = ImageIO.getImageReaders(in);
      if (!readers.hasNext()) {
        throw new InputException("the image has an unknown format; expected PNG or JPEG");
      }
      ImageReader reader = readers.next();
      try {
        reader.setInput(in);
        if (reader.getHeight(0) != height || reader.getWidth(0) != width) {
          throw new InputException(
              "the image has the height %d and width %d; expected %d and %d"
                  .formatted(reader.getHeight(0), reader.getWidth(0), height, width));
        }
        // The JPEG reader fills a truncated or corrupt image with gray, and only warns.
        if (reader.getFormatName().equalsIgnoreCase("jpeg")) {
          reader.addIIOReadWarningListener((source, warning) -> {
            throw new InputException("the image is damaged: " + warning);
          });
        }
        return reader.read(0);
      } finally {
        reader.dispose();
      }
    } catch (IOException e) {
      throw new InputException("the image is damaged: " + e.getMessage(), e);
    }
  }
}
