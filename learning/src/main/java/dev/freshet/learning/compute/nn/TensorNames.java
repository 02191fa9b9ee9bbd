package dev.freshet.learning.compute.nn;

/**
 * The components of tensor names in a policy file. These strings are persisted and must not change.
 */
public final class TensorNames {
  public static final String DENSE_LAYER = "dense";
  public static final String CONV_LAYER = "conv";
  public static final String NORM_LAYER = "norm";
  public static final String LSTM_LAYER = "memory";
  public static final String NORMALIZER_LAYER = "normalizer";

  public static final String WEIGHT_SUFFIX = ".weight";
  public static final String BIAS_SUFFIX = ".bias";
  public static final String MEAN_SUFFIX = ".mean";
  public static final String SCALE_SUFFIX = ".scale";
  public static final String INPUT_WEIGHT_SUFFIX = ".input";
  public static final String RECURRENT_WEIGHT_SUFFIX = ".recurrent";

  private TensorNames() {}
}
