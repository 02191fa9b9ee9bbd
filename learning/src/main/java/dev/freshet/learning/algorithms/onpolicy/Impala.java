package dev.freshet.learning.algorithms.onpolicy;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.algorithms.math.ReturnEstimators;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Adam;
import dev.freshet.learning.compute.backend.Matrix;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * Espeholt et al., "IMPALA: Scalable Distributed Deep-RL with Importance Weighted Actor-Learner
 * Architectures", 2018.
 */
final class Impala extends ActorCritic {
  private final Metric metric;

  Impala(ActorCriticSettings settings, Trainer trainer) {
    super(settings, trainer);
    List<String> names = new ArrayList<>(ActorCriticStatistics.LOSS_NAMES);
    names.add(MetricNames.EXPLAINED_VARIANCE);
    metric = trainer.registerMetric(names, Adam.SMOOTHING_WINDOW);
  }

  @Override
  public Supplier<NDArray> update(Batch batch) {
    NDArray features = encoder.train(batch.observations());
    NDArray values = critic.train(features, encoder);
    ActionDistribution.Evaluation evaluation =
        distribution.evaluateActions(
            actor.train(features, encoder), distribution.packActions(batch), batch.actionMask());
    NDArray logRatios = computeLogRatios(evaluation, batch).minimum(maxLogRatio);
    NDArray ratios = logRatios.exp().minimum(one);
    ReturnEstimators.VTrace vTrace =
        ReturnEstimators.computeVTrace(batch, values.stopGradient(), ratios, lambda);
    NDArray errors = values.sub(vTrace.values());
    NDArray objectives = evaluation.logProbs().mul(vTrace.advantages());
    NDArray entropies = evaluation.entropies().get();
    UnaryOperator<Matrix> mean = statistics.createMaskedMean(batch);
    List<Matrix> samples =
        new ArrayList<>(
            statistics.computeLossStatistics(objectives, errors, entropies, logRatios, mean));
    samples.add(statistics.computeExplainedVariance(vTrace.values(), errors, mean));
    metric.recordMeans(samples);
    minimizeLoss(
        objectives, errors, evaluation, () -> entropies, rows -> computeMaskedMean(rows, batch));
    return errors::stopGradient;
  }
}
