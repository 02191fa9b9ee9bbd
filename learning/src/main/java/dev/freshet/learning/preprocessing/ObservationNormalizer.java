package dev.freshet.learning.preprocessing;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.EncoderConfig;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.InputTransfer;
import dev.freshet.learning.compute.cpu.ScratchAllocator;
import dev.freshet.learning.compute.nn.LayerCompiler;
import dev.freshet.learning.compute.nn.TensorNames;
import dev.freshet.learning.outliers.OutlierConfig;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Standardizes one observation leaf with the running statistics of admitted observations. */
public final class ObservationNormalizer implements Saveable {
  /**
   * The sample count assigned to an initial policy's statistics, so that new steps change them
   * slowly.
   */
  private static final long INITIAL_POLICY_STEP_COUNT = 100_000;

  // Suffixes of tensor names, persisted in policy files.
  private static final String MEAN_SUFFIX = TensorNames.MEAN_SUFFIX;
  private static final String SCALE_SUFFIX = TensorNames.SCALE_SUFFIX;

  private final String name;
  private final Column column;
  private final int dimension;
  private final OutlierConfig config;

  /** One for each element. Replaced on restore, which invalidates their cached results. */
  private final RobustMeanStd[] statistics;

  private final ByteBuffer shift;
  private final ByteBuffer scale;
  private final NDArray clipMin;
  private final NDArray clipMax;

  ObservationNormalizer(String name, Column column, OutlierConfig config, Trainer trainer) {
    this.config = config;
    this.name = name;
    this.column = column;
    dimension = column.getElementCount();
    // NDArray.clip would copy its bounds to the device and back on every call.
    clipMin = trainer.constant(-EncoderConfig.NORMALIZED_CLIP);
    clipMax = trainer.constant(EncoderConfig.NORMALIZED_CLIP);
    statistics = new RobustMeanStd[dimension];
    Arrays.setAll(statistics, i -> new RobustMeanStd());
    shift = ScratchAllocator.allocateDirect(dimension);
    scale = ScratchAllocator.allocateDirect(dimension);
    publishStatistics();
  }

  public void initializeFrom(Map<String, Tensor> tensors) {
    float[] means = Tensor.requireValues(tensors, name + MEAN_SUFFIX, List.of(dimension));
    float[] scales = Tensor.requireValues(tensors, name + SCALE_SUFFIX, List.of(dimension));
    for (int i = 0; i < dimension; i++) {
      statistics[i].interior.initializeFrom(
          INITIAL_POLICY_STEP_COUNT, means[i], scales[i], config.normalizerEpsilon());
    }
    shift.asFloatBuffer().put(means);
    scale.asFloatBuffer().put(scales);
  }

  public void updateStatistics(Chunk chunk) {
    ByteBuffer observations = chunk.getColumnBuffer(column);
    for (int step = 0; step < chunk.steps(); step++) {
      for (RobustMeanStd elementStatistics : statistics) {
        float value = column.readElement(observations);
        if (config.clipOutliers()) {
          elementStatistics.addSample(value);
        } else {
          elementStatistics.interior.addSample(value);
        }
      }
    }
  }

  /**
   * Copies the running statistics to {@code shift} and {@code scale}. Only an update calls this, so
   * that each version corresponds to exactly one policy. A constant element gets a scale of 0,
   * because its weights are untrained.
   */
  public void publishStatistics() {
    for (int i = 0; i < dimension; i++) {
      RunningMeanStd current = statistics[i].computeStatistics();
      shift.putFloat(i * Float.BYTES, current.getMean());
      scale.putFloat(i * Float.BYTES, current.getInverseStd(config.normalizerEpsilon()));
    }
  }

  Stream<InputTransfer.Block> getStatisticsBlocks() {
    return Stream.of(new InputTransfer.Block(shift, 1), new InputTransfer.Block(scale, 1));
  }

  /** {@code shifts} and {@code scales} are the device copies of {@link #getStatisticsBlocks}. */
  NDArray normalizeObservations(NDArray observations, NDArray shifts, NDArray scales) {
    return LayerCompiler.normalizeAndClip(observations, shifts, scales, clipMin, clipMax);
  }

  public void exportTensors(Map<String, Tensor> tensors) {
    tensors.put(name + MEAN_SUFFIX, Tensor.ofVector(toFloatArray(shift)));
    tensors.put(name + SCALE_SUFFIX, Tensor.ofVector(toFloatArray(scale)));
  }

  private float[] toFloatArray(ByteBuffer block) {
    float[] values = new float[dimension];
    block.asFloatBuffer().get(values);
    return values;
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        name,
        2,
        out -> {
          out.writeLong(statistics[0].interior.getCount());
          for (RobustMeanStd elementStatistics : statistics) {
            elementStatistics.interior.writeMoments(out);
            elementStatistics.extremes.writeTo(out);
          }
          Snapshot.writeFloats(out, toFloatArray(shift));
          Snapshot.writeFloats(out, toFloatArray(scale));
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        name,
        2,
        in -> {
          long count = in.readLong();
          for (int i = 0; i < dimension; i++) {
            statistics[i] = new RobustMeanStd();
            statistics[i].interior.readMoments(count, in);
            if (in.getFormatVersion() >= 2) {
              statistics[i].extremes.readFrom(in);
            }
          }
          shift.asFloatBuffer().put(Snapshot.readFloats(in));
          scale.asFloatBuffer().put(Snapshot.readFloats(in));
        });
  }
}
