package dev.freshet.learning.compute.nn;

import java.util.Locale;

/** The nonlinearity that follows each hidden layer of an MLP. */
public enum Activation {
  RELU,
  TANH;

  /** Returns the value of {@code algorithm.network.activation}, which checkpoints persist. */
  public String getConfigName() {
    return name().toLowerCase(Locale.ROOT);
  }
}
