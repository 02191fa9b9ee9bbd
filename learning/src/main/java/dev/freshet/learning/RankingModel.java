package dev.freshet.learning;

import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.outliers.OutlierLimiter;
import dev.freshet.learning.ranking.RankingRegression;
import dev.freshet.learning.ranking.RankingSettings;
import dev.freshet.learning.replay.HostBatch;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.util.RandomStreams;
import dev.freshet.schemas.wire.Progress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Map;

/** The learned state of a bandit with candidates. */
final class RankingModel extends TrainableModel {
  /** Persisted in checkpoints. */
  private static final String SECTION = "ranking";

  private final Spaces spaces;
  private final long seed;
  private final List<Column> observationColumns;
  private final List<Column> actionColumns;
  private RankingSettings settings;
  private RankingRegression regression;

  RankingModel(Config config, RankingSettings settings) {
    this.settings = settings;
    spaces = config.spaces();
    seed = config.seed();
    observationColumns = spaces.observationColumns();
    actionColumns = spaces.actionColumns();
    regression = new RankingRegression(spaces);
  }

  @Override
  boolean tryReconfigure(Algorithm newAlgorithm) {
    settings = (RankingSettings) newAlgorithm;
    return true;
  }

  @Override
  String getDevice() {
    return "cpu";
  }

  @Override
  void loadInitialPolicy(InitialPolicy initial) {
    regression.loadTensors(initial.file().tensors());
  }

  @Override
  void runUpdate(ReplayBuffer replay, OutlierLimiter outliers, Runnable onBatchSampled) {
    HostBatch batch =
        sampleLimitedBatch(
            replay,
            outliers,
            RandomStreams.createGenerator(seed, UPDATE_STREAM, getUpdateAttempts()));
    onBatchSampled.run();
    float[][] contexts = readRows(observationColumns, batch.observations(), batch.getRowCount());
    float[][] actions = readRows(actionColumns, batch.actions(), batch.getRowCount());
    for (int row = 0; row < contexts.length; row++) {
      regression.learnStep(
          contexts[row], actions[row], batch.rewards().getFloat(row * Float.BYTES));
    }
    regression.reviseIfDue(settings);
    countUpdate(Trainer.UpdateResult.APPLIED);
  }

  private static float[][] readRows(List<Column> columns, List<ByteBuffer> buffers, int rowCount) {
    float[][] rows = new float[rowCount][columns.stream().mapToInt(Column::getElementCount).sum()];
    int offset = 0;
    for (int leaf = 0; leaf < columns.size(); leaf++) {
      Column column = columns.get(leaf);
      ByteBuffer data = buffers.get(leaf).duplicate().clear().order(ByteOrder.LITTLE_ENDIAN);
      int end = offset + column.getElementCount();
      for (float[] row : rows) {
        for (int i = offset; i < end; i++) {
          row[i] = column.readElement(data);
        }
      }
      offset = end;
    }
    return rows;
  }

  @Override
  PolicyFile exportPartialPolicy() {
    return new PolicyFile(
        new PolicyFile.Description(getVersion(), spaces, List.of(), settings.selector()),
        regression.exportParameters().toTensors());
  }

  @Override
  void saveParameters(Snapshot snapshot) {
    snapshot.writeSection(SECTION, 1, regression::writeTo);
  }

  @Override
  void restoreParameters(Snapshot snapshot) {
    regression = new RankingRegression(spaces);
    snapshot.readSection(SECTION, 1, regression::readFrom);
  }

  @Override
  void fillMetrics(Progress progress) {
    progress.setLosses(Map.of("reward", regression.getMeanSquaredError()));
    progress.setMetrics(
        Map.of(
            "weights",
            (float) regression.getWeightCount(),
            "detected_changes",
            (float) regression.getDetectedChangeCount()));
  }
}
