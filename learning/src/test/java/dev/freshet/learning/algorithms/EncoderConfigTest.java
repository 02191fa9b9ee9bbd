package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EncoderConfigTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          {shape: [16, 16], dtype: uint8}    | 0
          {shape: [19, 19, 3], dtype: uint8} | 0
          {shape: [64, 64, 3], dtype: uint8} | 4
          {shape: [4, 84, 84], dtype: uint8} | 4
          {camera: {shape: [84, 84, 3], dtype: uint8}, map: {shape: [32, 32], dtype: uint8}} | 0
          """)
  void shiftsOnlyCameraSizedImagesByDefault(String observation, int expectedShift) {
    Algorithm algorithm =
        InputFixtures.createConfig("bc", "observation=" + observation).algorithm();

    assertThat(algorithm.common().encoding().maxShift()).isEqualTo(expectedShift);
    assertThat(algorithm.common().encoding().describeAugmentation().isPresent())
        .isEqualTo(expectedShift > 0);
  }
}
