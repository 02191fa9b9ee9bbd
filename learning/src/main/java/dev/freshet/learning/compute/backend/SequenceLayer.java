package dev.freshet.learning.compute.backend;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Network.GradientScope;

/** A recurrent layer, bound to its parameters. */
@FunctionalInterface
public interface SequenceLayer {
  /**
   * Returns the outputs, with one row for each time step of each sequence, in time-major order.
   *
   * @param timeMajorInputs a tensor of shape {@code [time, sequences, inputs]}
   * @param states the initial recurrent state, with one row for each sequence
   * @param scope what the next loss backpropagates to
   */
  NDArray forward(NDArray timeMajorInputs, NDArray states, GradientScope scope);
}
