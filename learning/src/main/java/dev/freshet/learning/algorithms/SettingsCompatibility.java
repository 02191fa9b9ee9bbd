package dev.freshet.learning.algorithms;

import dev.freshet.learning.replay.SampleSpec;

/** The precondition that all built-in implementations of {@link Agent#reconfigure} share. */
public final class SettingsCompatibility {
  private SettingsCompatibility() {}

  /**
   * Returns whether {@code current} and {@code next} have the same parameters and batch layout. The
   * discount factor may differ, because agents receive it only through {@link Batch#discounts}.
   */
  public static boolean hasSameStructure(Algorithm current, Algorithm next) {
    CommonSettings currentCommon = current.common();
    CommonSettings nextCommon = next.common();
    return current.shape().equals(next.shape())
        && current.policyNetwork().equals(next.policyNetwork())
        && currentCommon.batchSize() == nextCommon.batchSize()
        && currentCommon.encoding().equals(nextCommon.encoding())
        && hasSameLayout(currentCommon.window(), nextCommon.window());
  }

  private static boolean hasSameLayout(SampleSpec current, SampleSpec next) {
    return current.nSteps() == next.nSteps()
        && current.actionCount() == next.actionCount()
        && current.sequenceSpec().equals(next.sequenceSpec());
  }
}
