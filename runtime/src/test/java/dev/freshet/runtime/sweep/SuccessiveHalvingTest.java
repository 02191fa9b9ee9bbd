package dev.freshet.runtime.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SuccessiveHalvingTest {
  @Test
  void multipliesStepsByTheFactorThatDividesSettings() {
    SuccessiveHalving halving = new SuccessiveHalving(3, 10);

    assertThat(halving.getRoundSizes()).containsExactly(10, 4, 2, 1);
    assertThat(IntStream.range(0, 4).mapToLong(round -> halving.getStepLimit(round, 2700)))
        .containsExactly(100L, 300L, 900L, 2700L);
  }

  @Test
  void hasOneFullRoundWithoutHalving() {
    assertThat(new SuccessiveHalving(1, 10).getRoundSizes()).containsExactly(10);
    assertThat(new SuccessiveHalving(1, 10).getStepLimit(0, 2700)).isEqualTo(2700);
  }
}
