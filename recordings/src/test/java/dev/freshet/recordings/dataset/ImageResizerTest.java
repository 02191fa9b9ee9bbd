package dev.freshet.recordings.dataset;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.ImageShape;
import org.junit.jupiter.api.Test;

class ImageResizerTest {
  private static float[] resizeImage(ImageShape shape, int height, int width, float... pixels) {
    float[] output = new float[height * width * shape.channelCount()];
    new ImageResizer(shape, height, width).resizeImage(pixels, output, 0);
    return output;
  }

  @Test
  void weightsPixelsByCoveredArea() {
    assertThat(resizeImage(new ImageShape(1, 2, 3, 1), 1, 2, 0, 30, 90, 60, 90, 150))
        .containsExactly(40, 100);
  }

  @Test
  void keepsChannelsAndPlanesSeparate() {
    assertThat(resizeImage(new ImageShape(2, 1, 2, 2), 1, 1, 0, 100, 10, 200, 2, 255, 4, 255))
        .containsExactly(5, 150, 3, 255);
  }

  @Test
  void repeatsPixelsWhenEnlarging() {
    assertThat(resizeImage(new ImageShape(1, 1, 2, 1), 2, 4, 1, 9))
        .containsExactly(1, 1, 9, 9, 1, 1, 9, 9);
  }
}
