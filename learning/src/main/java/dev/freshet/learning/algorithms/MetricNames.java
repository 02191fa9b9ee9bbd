package dev.freshet.learning.algorithms;

/**
 * The names of the built-in algorithms' metrics, which {@code docs/metrics.md} defines. They are
 * persisted in checkpoints, and users' dashboards depend on them.
 */
public final class MetricNames {
  public static final String POLICY_LOSS = "policy_loss";
  public static final String VALUE_LOSS = "value_loss";
  public static final String ENTROPY = "entropy";
  public static final String APPROX_KL = "approx_kl";
  public static final String CLIP_FRACTION = "clip_fraction";
  public static final String CLIP_RANGE = "clip_range";
  public static final String EPOCHS = "epochs";
  public static final String EXPLAINED_VARIANCE = "explained_variance";
  public static final String DRIFT = "drift";
  public static final String Q_VALUE = "q_value";
  public static final String TEMPERATURE = "temperature";
  public static final String DISCRETE_TEMPERATURE = "discrete_temperature";
  public static final String VALUE_ERROR = "value_error";

  private MetricNames() {}
}
