package dev.freshet.learning.compute.nn;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Network.GradientScope;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.learning.compute.backend.SequenceLayer;
import dev.freshet.policy.format.Tensor;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Applies an LSTM to another encoder's features. The LSTM runs on the first device. */
public final class RecurrentEncoder implements Encoder {
  private final Encoder inputEncoder;
  private final LstmSpec lstm;
  private final Parameters weights;
  private final GradientTape tape;

  private final SequenceLayer layer;

  public RecurrentEncoder(
      Encoder inputEncoder,
      LstmSpec lstm,
      Parameters weights,
      SequenceLayer layer,
      GradientTape tape) {
    this.inputEncoder = inputEncoder;
    this.lstm = lstm;
    this.weights = weights;
    this.layer = layer;
    this.tape = tape;
  }

  @Override
  public NDArray infer(Observations observations) {
    return applyLstm(inputEncoder.infer(observations), GradientScope.NONE, observations);
  }

  @Override
  public NDArray train(Observations observations) {
    return tape.accumulateGradientAt(
        applyLstm(
            inputEncoder.train(observations),
            GradientScope.forTraining(inputEncoder),
            observations));
  }

  private NDArray applyLstm(NDArray features, GradientScope scope, Observations observations) {
    Observations.Sequences sequences = observations.sequences().orElseThrow();
    long sequenceCount = sequences.states().getShape().get(0);
    NDArray timeMajorInputs =
        RowOps.scatterRows(
                features, sequences.timeMajorIndices(), sequences.maxLength() * sequenceCount)
            .reshape(sequences.maxLength(), sequenceCount, -1);
    return RowOps.gatherRows(
        layer.forward(timeMajorInputs, sequences.states(), scope), sequences.timeMajorIndices());
  }

  @Override
  public List<Parameters> parameters() {
    return Stream.concat(inputEncoder.parameters().stream(), Stream.of(weights)).toList();
  }

  @Override
  public void export(Map<String, Tensor> tensors) {
    inputEncoder.export(tensors);
    lstm.exportTensors(weights, tensors);
  }

  @Override
  public void load(Map<String, Tensor> tensors) {
    inputEncoder.load(tensors);
    lstm.loadTensors(weights, tensors);
  }
}
