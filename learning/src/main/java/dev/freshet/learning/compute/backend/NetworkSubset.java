package dev.freshet.learning.compute.backend;

import java.util.List;

/** Evaluates a fixed number of networks, chosen for each update from an ensemble. */
public interface NetworkSubset {
  /** Chooses the networks of the next update. */
  void selectNetworks(List<Integer> indices);

  /** Returns the outputs of the chosen networks, without recording gradients. */
  List<Matrix> infer(Matrix input);
}
