package dev.freshet.learning.algorithms;

/**
 * The names under which the built-in algorithms register parameters and optimizers.
 *
 * <p>These strings are persisted and must not change. They name checkpoint sections and reported
 * losses, and a network's name also seeds its initial weights.
 */
public final class ParameterNames {
  public static final String ENCODER = "encoder";
  public static final String Q_NETWORK = "q";
  public static final String ACTOR = "actor";
  public static final String CRITIC = "critic";
  public static final String VALUE = "value";
  public static final String POLICY = "policy";
  public static final String LOG_TEMPERATURE = "log_temperature";

  /** Appended to the name of a network or encoder to name its target copy. */
  public static final String TARGET_SUFFIX = "_target";

  public static final String TOTAL_LOSS_OPTIMIZER = "total";
  public static final String TEMPERATURE_OPTIMIZER = "temperature";

  private ParameterNames() {}
}
