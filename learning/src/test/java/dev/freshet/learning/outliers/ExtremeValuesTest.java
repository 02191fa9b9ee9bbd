package dev.freshet.learning.outliers;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ExtremeValuesTest {
  @ParameterizedTest
  @CsvSource({"11, 1", "12, 3", "1000, 4", "-1000, 4", "1e5, 6", "1e38, 16"})
  void acceptsLargerValueAfterMoreOccurrences(float value, int requiredOccurrences) {
    ExtremeValues extremes = new ExtremeValues();
    for (int i = 0; i < 1000; i++) {
      extremes.addValue(i % 2);
    }

    for (int occurrences = 1; occurrences <= requiredOccurrences; occurrences++) {
      extremes.addValue(value);
      assertThat(extremes.countOutliers())
          .isEqualTo(occurrences < requiredOccurrences ? occurrences : 0);
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 1e-20", "0, 1", "1e6, 1", "-1e30, 1e28"})
  void findsOnlyTheOutlierAtAnyOffsetAndScale(double offset, double scale) {
    SplittableRandom random = new SplittableRandom(0);
    ExtremeValues extremes = new ExtremeValues();
    float outlier = (float) (offset + 200 * scale);
    extremes.addValue(outlier);
    for (int i = 0; i < 10_000; i++) {
      extremes.addValue((float) (offset + scale * random.nextGaussian()));
    }

    assertThat(extremes.isOutlier(outlier)).isTrue();
    assertThat(extremes.countOutliers()).isOne();
  }

  @Test
  void boundsDoNotDependOnOrder() {
    SplittableRandom random = new SplittableRandom(0);
    List<Float> values = new ArrayList<>(List.of(1e9f, -1e20f, 500f, 600f));
    random.doubles(200).forEach(value -> values.add((float) value));
    List<List<Float>> ranges = new ArrayList<>();
    for (int i = 0; i < 20; i++) {
      Collections.shuffle(values, random);
      ExtremeValues extremes = new ExtremeValues();
      values.forEach(extremes::addValue);
      ranges.add(List.of(extremes.getLow(), extremes.getHigh()));
    }

    assertThat(ranges).containsOnly(ranges.getFirst());
  }
}
