package dev.freshet.learning.algorithms.onpolicy;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.DataType;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.algorithms.math.ReturnEstimators;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.torch.DeviceToHost;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/**
 * Schulman et al., "Proximal Policy Optimization Algorithms", 2017. One update runs all epochs over
 * one batch. Importance ratios are relative to the behavior policy, whatever its lag.
 */
final class Ppo extends ActorCritic {
  /** An update stops at this multiple of {@code target_kl}, as in Stable-Baselines3. */
  private static final double KL_TOLERANCE = 1.5;

  /**
   * With normalized rewards, this epsilon prevents standardization from amplifying advantages that
   * are only noise.
   */
  private static final float NORMALIZED_STD_EPSILON = 0.01f;

  private ActorCriticSettings.PpoSettings settings;
  private final Trainer trainer;
  private final NDArray minRatio;
  private final NDArray maxRatio;
  private final NDArray stdEpsilon;
  private final NDArray clipRange;

  /** Row {@code i} is {@code i + 1}, so that an epoch count is recorded without an upload. */
  private final NDArray epochCounts;

  /** The means over the minibatches of the latest epoch. */
  private final Metric epochMetric;

  private final Metric updateMetric;

  /** The concatenated permutations of the loss rows for one update. */
  private NDArray permutations;

  private boolean hasPreparedInputs;

  Ppo(ActorCriticSettings common, ActorCriticSettings.PpoSettings settings, Trainer trainer) {
    super(common, trainer);
    this.settings = settings;
    this.trainer = trainer;
    minRatio = trainer.constant(0);
    maxRatio = trainer.constant(0);
    clipRange = trainer.constant(0);
    epochCounts = trainer.constant(new float[ActorCriticSettings.MAX_EPOCHS]).addi(one).cumSum(0);
    List<String> names = new ArrayList<>(ActorCriticStatistics.LOSS_NAMES);
    names.add(MetricNames.CLIP_FRACTION);
    epochMetric = trainer.registerMetric(names, Integer.MAX_VALUE);
    updateMetric =
        trainer.registerMetric(
            List.of(MetricNames.EXPLAINED_VARIANCE, MetricNames.CLIP_RANGE, MetricNames.EPOCHS), 1);
    stdEpsilon = trainer.constant(common.normalizeRewards() ? NORMALIZED_STD_EPSILON : 1e-8f);
    permutations = allocatePermutations();
  }

  /** With one minibatch for each epoch, the order of rows is irrelevant, so epochs share one. */
  private int getPermutationCount() {
    return settings.minibatchSize() < getSettings().common().batchSize() ? settings.epochs() : 1;
  }

  private NDArray allocatePermutations() {
    return trainer.constant(new float[getPermutationCount() * getSettings().common().batchSize()]);
  }

  @Override
  public boolean reconfigure(Algorithm algorithm) {
    if (!super.reconfigure(algorithm)) {
      return false;
    }
    settings = getSettings().ppo().orElseThrow();
    permutations.close();
    permutations = allocatePermutations();
    return true;
  }

  @Override
  public void prepareInputs(Batch batch) {
    FloatBuffer indices = FloatBuffer.allocate((int) permutations.size());
    for (int i = 0; i < getPermutationCount(); i++) {
      indices.put(shuffleIndices(batch.getSequences().lossIndices(), batch.random()));
    }
    Parameters.copyInPlace(permutations, indices.array());
    double range = settings.clip().getClipRange(batch.version());
    Parameters.copyInPlace(clipRange, (float) range);
    Parameters.copyInPlace(minRatio, (float) (1 - range));
    Parameters.copyInPlace(maxRatio, (float) (1 + range));
    hasPreparedInputs = true;
  }

  @Override
  public Supplier<NDArray> update(Batch batch) {
    // An agent that delegates to this one may call only update.
    if (!hasPreparedInputs) {
      prepareInputs(batch);
    }
    hasPreparedInputs = false;
    NDArray actions = distribution.packActions(batch);
    NDArray features = encoder.infer(batch.observations());
    computeLogRatios(
        distribution.evaluateActions(actor.infer(features), actions, batch.actionMask()), batch);
    NDArray values = critic.infer(features);
    NDArray advantages = ReturnEstimators.computeGae(batch, values, lambda);
    NDArray returns = advantages.add(values);
    List<NDArray> columns =
        new ArrayList<>(
            List.of(
                actions,
                batch.getSequences().logProbs(),
                standardizeAdvantages(advantages, batch),
                returns));
    batch.actionMask().ifPresent(columns::add);
    columns.addAll(batch.observations().parts());

    int epochCount = trainEpochs(columns, batch.actionMask().isPresent());
    updateMetric.clear();
    updateMetric.recordMeans(
        List.of(
            statistics.computeExplainedVariance(
                returns, advantages, statistics.createMaskedMean(batch)),
            trainer.toMatrix(clipRange),
            trainer.toMatrix(RowOps.sliceRows(epochCounts, epochCount - 1L, epochCount))));
    return () -> advantages;
  }

  /** Returns the number of epochs that began. See {@link #trainMinibatch} for the parameters. */
  private int trainEpochs(List<NDArray> columns, boolean masked) {
    int rowCount = getSettings().common().batchSize();
    int minibatchSize = Math.min(settings.minibatchSize(), rowCount);
    List<NDArray> shuffled = List.of();
    for (int epoch = 0; epoch < settings.epochs(); epoch++) {
      if (epoch < getPermutationCount()) {
        shuffled.forEach(NDArray::close);
        NDArray permutation =
            RowOps.sliceRows(permutations, (long) epoch * rowCount, (epoch + 1L) * rowCount)
                .expandDims(1);
        shuffled = columns.stream().map(column -> RowOps.gatherRows(column, permutation)).toList();
      }
      // Only the last epoch is reported, and with target_kl any epoch may be the last.
      boolean recordsMetrics = epoch == settings.epochs() - 1 || settings.targetKl().isPresent();
      if (recordsMetrics) {
        epochMetric.clear();
      }
      for (int from = 0; from < rowCount; from += minibatchSize) {
        int start = from;
        List<NDArray> epochColumns = shuffled;
        // Stale steps can exceed target_kl before the first step, which must still be taken.
        boolean mayStop = settings.targetKl().isPresent() && (epoch > 0 || from > 0);
        boolean[] tookStep = {false};
        trainer.runInMinibatchScope(() ->
            tookStep[0] =
                trainMinibatch(
                    epochColumns.stream()
                        .map(
                            column -> RowOps.sliceRows(column, start, (long) start + minibatchSize))
                        .toList(),
                    masked,
                    recordsMetrics,
                    mayStop));
        if (!tookStep[0]) {
          return epoch + 1;
        }
      }
    }
    return settings.epochs();
  }

  /**
   * Takes one optimizer step. {@code columns} holds the actions, behavior log-probabilities,
   * advantages and returns, then the action mask if {@code masked}, and last the observation
   * leaves.
   *
   * @return false, with no step taken, if {@code mayStop} and the policy has exceeded {@code
   *     target_kl}
   */
  private boolean trainMinibatch(
      List<NDArray> columns, boolean masked, boolean recordsMetrics, boolean mayStop) {
    NDArray features =
        encoder.train(new Observations(columns.subList(masked ? 5 : 4, columns.size())));
    ActionDistribution.Evaluation evaluation =
        distribution.evaluateActions(
            actor.train(features, encoder),
            columns.get(0),
            masked ? Optional.of(columns.get(4)) : Optional.empty());
    NDArray logRatios = evaluation.logProbs().sub(columns.get(1)).minimum(maxLogRatio);
    NDArray ratios = logRatios.exp();
    NDArray advantages = columns.get(2);
    NDArray unclippedObjectives = ratios.mul(advantages);
    NDArray clippedRatios = ratios.minimum(maxRatio).maximum(minRatio);
    NDArray objectives = unclippedObjectives.minimum(clippedRatios.mul(advantages));
    NDArray valueErrors = critic.train(features, encoder).sub(columns.get(3));
    if (recordsMetrics) {
      List<Matrix> samples =
          new ArrayList<>(
              statistics.computeLossStatistics(
                  objectives, valueErrors, evaluation.entropies().get(), logRatios, Matrix::mean));
      samples.add(trainer.toMatrix(ratios.neq(clippedRatios).toType(DataType.FLOAT32, false)));
      epochMetric.recordMeans(samples);
    }
    if (mayStop && exceedsTargetKl(logRatios)) {
      return false;
    }
    minimizeLoss(objectives, valueErrors, evaluation, evaluation.entropies(), NDArray::mean);
    return true;
  }

  /** Waits for the device. */
  private boolean exceedsTargetKl(NDArray logRatios) {
    NDArray divergence = statistics.estimateKlDivergences(logRatios).mean().toTensor();
    return DeviceToHost.readFloats(divergence)[0]
        > KL_TOLERANCE * settings.targetKl().orElseThrow();
  }

  /** Returns {@code advantages} with mean 0 and standard deviation 1 over the loss mask. */
  private NDArray standardizeAdvantages(NDArray advantages, Batch batch) {
    NDArray centered = advantages.sub(computeMaskedMean(advantages, batch));
    return centered.div(computeMaskedMean(centered.square(), batch).sqrt().add(stdEpsilon));
  }

  private static float[] shuffleIndices(int[] rowIndices, RandomGenerator random) {
    float[] permutation = new float[rowIndices.length];
    for (int i = 0; i < rowIndices.length; i++) {
      int swapIndex = random.nextInt(i + 1);
      permutation[i] = permutation[swapIndex];
      permutation[swapIndex] = (float) rowIndices[i];
    }
    return permutation;
  }
}
