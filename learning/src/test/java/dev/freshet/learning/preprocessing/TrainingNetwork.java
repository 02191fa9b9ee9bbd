package dev.freshet.learning.preprocessing;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.EncoderConfig;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.InputTransfer;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Runs the forward pass that training uses, which an exported policy file must match. */
public final class TrainingNetwork {
  private TrainingNetwork() {}

  /** Returns the outputs of a copy of the learner's agent, with a zero recurrent state. */
  public static float[] computeOutputs(Learner learner, float[] observation) {
    LearnerConfig config = learner.getConfig();
    Config general = config.general();
    EncoderConfig encoding = config.algorithm().common().encoding();
    try (Trainer trainer =
        new Trainer(Devices.resolveDevices(general.device()), general.threads(), general.seed())) {
      Agent agent = config.algorithm().build(trainer);
      ObservationPreprocessor preprocessor =
          new ObservationPreprocessor(encoding, config.outliers(), trainer);
      Snapshot snapshot = learner.snapshotState();
      trainer.restoreState(snapshot);
      preprocessor.restoreState(snapshot);

      List<float[]> outputs = new ArrayList<>();
      trainer.runUpdate(() -> {
        List<NDArray> leaves =
            encoding.leaves().stream()
                .map(leaf ->
                    Arrays.copyOfRange(
                        observation,
                        leaf.offset(),
                        leaf.offset() + leaf.column().getElementCount()))
                .map(values -> createRow(trainer, values))
                .toList();
        List<InputTransfer.Block> blocks = preprocessor.getStatisticsBlocks();
        List<NDArray> statistics =
            blocks.isEmpty() ? List.of() : trainer.createInputTransfer(blocks).sendToDevice();
        NDArray state = createRow(trainer, new float[Math.max(1, 2 * encoding.lstmSize())]);
        Observations input =
            new Observations(
                preprocessor.preprocessObservations(leaves, statistics),
                Optional.of(new Observations.Sequences(createRow(trainer, 0), state, 1)));
        outputs.add(DeviceToHost.readFloats(agent.outputs(input)));
      });
      return outputs.getFirst();
    }
  }

  private static NDArray createRow(Trainer trainer, float... values) {
    return trainer.constant(values).expandDims(0);
  }
}
