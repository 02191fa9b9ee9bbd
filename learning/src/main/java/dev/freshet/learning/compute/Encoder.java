package dev.freshet.learning.compute;

import ai.djl.ndarray.NDArray;
import dev.freshet.policy.format.Tensor;
import java.util.List;
import java.util.Map;

/** Maps a batch of observations to one {@code [rows, features]} tensor. */
public interface Encoder {
  /** Computes features without recording gradients. */
  NDArray infer(Observations observations);

  /** Computes features through which the next loss backpropagates to the {@link #parameters}. */
  NDArray train(Observations observations);

  /** Returns the parameters that are not frozen. */
  List<Parameters> parameters();

  /** Adds the encoder's parameters to {@code tensors}, under their names in a policy file. */
  void export(Map<String, Tensor> tensors);

  /** Loads the encoder's parameters from the {@code tensors} of a policy file. */
  void load(Map<String, Tensor> tensors);

  default void copy(Encoder source) {
    for (int i = 0; i < parameters().size(); i++) {
      parameters().get(i).copy(source.parameters().get(i));
    }
  }
}
