package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class HeapEstimatorTest {
  private static final int STACK_BYTES = 84 * 84 * 4;

  private static long estimateBytesPerStep(String storage) {
    return (estimateBytes(storage, 2000) - estimateBytes(storage, 1000)) / 1000;
  }

  private static long estimateBytes(String storage, int capacity) {
    return HeapEstimator.estimateBytes(
        LearnerConfig.parse(
            """
            policy: p
            observation: {shape: [84, 84, 4], dtype: uint8}
            action: {discrete: 2}
            algorithm: {name: dqn}
            replay: {storage: %s, capacity: %d, expert_capacity: 1}
            """
                .formatted(storage, capacity)));
  }

  @Test
  void countsWholeObservationsBecauseImagesMayNotBeFrameStacks() {
    assertThat(estimateBytesPerStep("heap")).isBetween((long) STACK_BYTES, STACK_BYTES + 100L);
  }

  @Test
  void countsIndexOfOmittedStacksWithDiskStorage() {
    assertThat(estimateBytesPerStep("disk")).isEqualTo(8 + 10 + 64);
  }
}
