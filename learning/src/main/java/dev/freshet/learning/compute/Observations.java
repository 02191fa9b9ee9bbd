package dev.freshet.learning.compute;

import ai.djl.ndarray.NDArray;
import java.util.List;
import java.util.Optional;

/**
 * The input of an {@link Encoder}.
 *
 * @param parts a {@code [rows, size]} tensor for each leaf of the observation space
 * @param sequences the arrangement of the rows, if the encoder is recurrent
 */
public record Observations(List<NDArray> parts, Optional<Sequences> sequences) {
  /**
   * The arrangement of rows into sequences, for an LSTM.
   *
   * @param timeMajorIndices for each row, {@code time * sequenceCount + sequenceIndex}
   * @param states the initial recurrent state, with one row for each sequence
   * @param maxLength the number of rows in the longest sequence
   */
  public record Sequences(NDArray timeMajorIndices, NDArray states, int maxLength) {}

  /** Creates observations whose rows are independent. */
  public Observations(List<NDArray> parts) {
    this(parts, Optional.empty());
  }
}
