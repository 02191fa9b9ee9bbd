package dev.freshet.learning.algorithms;

import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.policy.action.ActionSelector.SquashedGaussian;
import dev.freshet.schemas.config.Setting;

/** Applies {@code log_std_init} to a new policy network. */
public final class LogStdInitializer {
  public static final String KEY = "log_std_init";
  public static final Setting<Double> SETTING =
      Setting.number(SquashedGaussian.MIN_LOG_STD, SquashedGaussian.MAX_LOG_STD);

  /** Demonstrations or an initial policy replace random exploration, which can damage a robot. */
  public static final double NARROW_LOG_STD = -2;

  private LogStdInitializer() {}

  /**
   * Adds {@code logStd} to the output biases of the log standard deviations, which follow the
   * {@code continuousSize} means.
   */
  public static void initializeLogStd(Network actor, int continuousSize, double logStd) {
    float[] weights = DeviceToHost.readFloats(actor.parameters().values());
    int offset = weights.length - actor.getSpec().outputs() + continuousSize;
    for (int i = offset; i < offset + continuousSize; i++) {
      weights[i] += (float) logStd;
    }
    actor.parameters().load(weights);
  }
}
