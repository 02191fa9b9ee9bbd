package dev.freshet.learning.ranking;

import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.ranking.CrossLayout;
import dev.freshet.policy.ranking.FeatureLayout.Factors;
import dev.freshet.policy.ranking.RankingParameters;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.Spaces;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Online Bayesian logistic regression on the terms of a {@link CrossLayout}, with an independent
 * Gaussian for each weight (Graepel et al., "Web-Scale Bayesian Click-Through Rate Prediction",
 * 2010). The weights that multiply one pair of leaves form a group. Each group learns its prior
 * variance (MacKay, "Bayesian Interpolation", 1992), and has a CUSUM test (Page, 1954) that
 * discounts its evidence when half of its weights would predict better than the whole.
 */
public final class RankingRegression {
  private static final double INTERCEPT_VARIANCE = 4;

  /** The prior variance of a logit without its intercept, before any learning. */
  private static final double INITIAL_LOGIT_VARIANCE = 1;

  /** The number of well-determined weights that a group's initial variance counts as. */
  private static final double HYPERPRIOR_WEIGHT = 2;

  /** Limits a weight's evidence, so that it can follow a change of its own. */
  private static final double MAX_PRECISION = 1000;

  /** The log-likelihood ratio at which a group counts as changed. */
  private static final double CHANGE_THRESHOLD = 8;

  private static final double CHANGE_DISCOUNT = 0.1;

  /** A weight is published if its mean or its variance is this far from its prior's. */
  private static final double MIN_PUBLISHED_EFFECT = 0.01;

  /** A revision reads the whole table, so their interval also grows with its size. */
  private static final int MIN_REVISION_STEPS = 500;

  private static final int REVISED_ENTRIES_PER_STEP = 64;

  private final CrossLayout layout;
  private final int[] groupsByTerm;
  private final double initialVariance;

  private final EvidenceTable table = new EvidenceTable();
  private final RewardStatistics rewards = new RewardStatistics();
  private final FeatureStatistics contextStatistics;
  private final FeatureStatistics candidateStatistics;
  private final double[] priorVariances;
  private final double[] changeScores;
  private long unrevisedSteps;
  private long detectedChangeCount;

  // Scratch space for one step. All but the last have an element for each factor or term.
  private final Factors contextFactors;
  private final Factors candidateFactors;
  private final int[] entries;
  private final double[] magnitudes;
  private final double[] groupMeans;

  public RankingRegression(Spaces spaces) {
    layout = new CrossLayout(spaces);
    int termCount = layout.getTermCount();
    groupsByTerm = IntStream.range(0, termCount).map(layout::getGroup).toArray();
    int groupCount = groupsByTerm[termCount - 1] + 1;
    initialVariance = INITIAL_LOGIT_VARIANCE / termCount;
    priorVariances = new double[groupCount];
    Arrays.setAll(priorVariances, group -> group == 0 ? INTERCEPT_VARIANCE : initialVariance);
    changeScores = new double[groupCount];
    contextStatistics = new FeatureStatistics(spaces.observation().width());
    candidateStatistics = new FeatureStatistics(layout.candidateSpace.width());
    contextFactors = layout.context.createFactors();
    candidateFactors = layout.candidate.createFactors();
    entries = new int[termCount];
    magnitudes = new double[termCount];
    groupMeans = new double[groupCount];
  }

  /** Learns from one position, whose {@code action} is its candidate's features and its index. */
  public void learnStep(float[] context, float[] action, float reward) {
    rewards.includeReward(reward);
    findEntries(context, action);
    Arrays.fill(groupMeans, 0);
    double mean = 0;
    double variance = 0;
    for (int term = 0; term < entries.length; term++) {
      double weightVariance =
          table.computeVariance(entries[term], priorVariances[groupsByTerm[term]]);
      double termMean = magnitudes[term] * table.computeMean(entries[term], weightVariance);
      groupMeans[groupsByTerm[term]] += termMean;
      mean += termMean;
      variance += magnitudes[term] * magnitudes[term] * weightVariance;
    }
    double observed = rewards.link.toFraction(reward);
    double predicted = rewards.link.computeFraction(mean, variance);
    rewards.recordPrediction(predicted, observed);
    updateChangeScores(mean, variance, observed);
    // The gradient and negative curvature of the log marginal likelihood with respect to the mean.
    double information = predicted * (1 - predicted);
    double denominator = rewards.getDispersion() + information * variance;
    updateEvidence((observed - predicted) / denominator, information / denominator);
    unrevisedSteps++;
  }

  private void findEntries(float[] context, float[] action) {
    contextStatistics.addSample(context);
    candidateStatistics.addSample(action);
    layout.context.computeFactors(context, contextStatistics.standardization, contextFactors);
    layout.candidate.computeFactors(action, candidateStatistics.standardization, candidateFactors);
    int position = Math.clamp((int) action[action.length - 1], 0, CandidateSpace.MAX_POSITIONS - 1);
    int columnCount = layout.candidate.getFactorCount();
    for (int term = 0; term < entries.length; term++) {
      int row = term / columnCount;
      int column = term % columnCount;
      entries[term] =
          table.addKey(
              CrossLayout.toKey(
                  term,
                  term == 0 ? position : contextFactors.buckets()[row],
                  candidateFactors.buckets()[column]));
      magnitudes[term] =
          (double) contextFactors.magnitudes()[row] * candidateFactors.magnitudes()[column];
    }
  }

  /** Adds each weight's message of assumed density filtering. */
  private void updateEvidence(double gradient, double curvature) {
    for (int term = 0; term < entries.length; term++) {
      int entry = entries[term];
      double variance = table.computeVariance(entry, priorVariances[groupsByTerm[term]]);
      double weightCurvature = curvature * magnitudes[term] * magnitudes[term];
      double shrinkage = 1 - weightCurvature * variance;
      table.addEvidence(
          entry,
          weightCurvature / shrinkage,
          (weightCurvature * table.computeMean(entry, variance) + gradient * magnitudes[term])
              / shrinkage);
      if (table.getPrecision(entry) > MAX_PRECISION) {
        table.discountEvidence(entry, MAX_PRECISION / table.getPrecision(entry));
      }
    }
  }

  private void updateChangeScores(double mean, double variance, double observed) {
    double logLikelihood = computeLogLikelihood(mean, variance, observed);
    for (int group = 1; group < changeScores.length; group++) {
      double alternative = computeLogLikelihood(mean - groupMeans[group] / 2, variance, observed);
      changeScores[group] =
          Math.max(
              0, changeScores[group] + (alternative - logLikelihood) / rewards.getDispersion());
    }
  }

  private double computeLogLikelihood(double mean, double variance, double observed) {
    double predicted = Math.clamp(rewards.link.computeFraction(mean, variance), 1e-9, 1 - 1e-9);
    return (observed == 0 ? 0 : observed * StrictMath.log(predicted))
        + (observed == 1 ? 0 : (1 - observed) * StrictMath.log1p(-predicted));
  }

  /**
   * Discounts evidence, limits the table's size and estimates the prior variances, if that is due.
   */
  public void reviseIfDue(RankingSettings settings) {
    if (unrevisedSteps < Math.max(MIN_REVISION_STEPS, table.size() / REVISED_ENTRIES_PER_STEP)
        && table.size() <= settings.maxWeights()) {
      return;
    }
    double decay = StrictMath.pow(0.5, (double) unrevisedSteps / (double) settings.halfLife());
    double[] squaredMeans = new double[priorVariances.length];
    double[] determinedCounts = new double[priorVariances.length];
    for (int entry = 0; entry < table.size(); entry++) {
      int group = getGroup(entry);
      double variance = table.computeVariance(entry, priorVariances[group]);
      double mean = table.computeMean(entry, variance);
      squaredMeans[group] += mean * mean;
      determinedCounts[group] += 1 - variance / priorVariances[group];
      table.discountEvidence(
          entry, changeScores[group] > CHANGE_THRESHOLD ? CHANGE_DISCOUNT : decay);
    }
    for (int group = 1; group < priorVariances.length; group++) {
      priorVariances[group] =
          (squaredMeans[group] + HYPERPRIOR_WEIGHT * initialVariance)
              / (determinedCounts[group] + HYPERPRIOR_WEIGHT);
      if (changeScores[group] > CHANGE_THRESHOLD) {
        changeScores[group] = 0;
        detectedChangeCount++;
      }
    }
    if (table.size() > settings.maxWeights()) {
      evictWeights(settings.maxWeights() * 3 / 4);
    }
    unrevisedSteps = 0;
  }

  /** Retains at most {@code count} weights, which are those that differ most from their prior. */
  private void evictWeights(int count) {
    double[] effects = IntStream.range(0, table.size()).mapToDouble(this::computeEffect).toArray();
    double[] sorted = effects.clone();
    Arrays.sort(sorted);
    double threshold = sorted[sorted.length - count - 1];
    table.retainEntries(entry -> effects[entry] > threshold);
  }

  private int getGroup(int entry) {
    return groupsByTerm[CrossLayout.getTerm(table.getKey(entry))];
  }

  private double computeEffect(int entry) {
    double priorVariance = priorVariances[getGroup(entry)];
    double variance = table.computeVariance(entry, priorVariance);
    // The weights of numbers are few, and all apply to every candidate, so small ones add up.
    boolean isDense =
        table.getKey(entry) == CrossLayout.toKey(CrossLayout.getTerm(table.getKey(entry)), 0, 0);
    return (isDense || variance < priorVariance / 2 ? MIN_PUBLISHED_EFFECT : 0)
        + Math.max(Math.abs(table.computeMean(entry, variance)), priorVariance - variance);
  }

  /** Returns the parameters, without the weights that hardly differ from their prior. */
  public RankingParameters exportParameters() {
    int[] published =
        IntStream.range(0, table.size())
            .filter(entry -> computeEffect(entry) >= MIN_PUBLISHED_EFFECT)
            .toArray();
    float[] moments = new float[2 * published.length];
    for (int i = 0; i < published.length; i++) {
      double variance = table.computeVariance(published[i], priorVariances[getGroup(published[i])]);
      moments[2 * i] = (float) table.computeMean(published[i], variance);
      moments[2 * i + 1] = (float) variance;
    }
    float[] termVariances = new float[groupsByTerm.length];
    for (int term = 0; term < termVariances.length; term++) {
      termVariances[term] = (float) priorVariances[groupsByTerm[term]];
    }
    return new RankingParameters(
        Arrays.stream(published).mapToLong(table::getKey).toArray(),
        moments,
        termVariances,
        contextStatistics.copyStandardization(),
        candidateStatistics.copyStandardization(),
        rewards.link);
  }

  /** Starts a new regression from the {@code tensors} of a policy file. */
  public void loadTensors(Map<String, Tensor> tensors) {
    RankingParameters parameters = RankingParameters.fromTensors(tensors, layout);
    for (int term = 0; term < groupsByTerm.length; term++) {
      priorVariances[groupsByTerm[term]] = parameters.priorVariances()[term];
    }
    for (int i = 0; i < parameters.keys().length; i++) {
      int entry = table.addKey(parameters.keys()[i]);
      double variance = parameters.moments()[2 * i + 1];
      table.addEvidence(
          entry,
          Math.max(0, 1 / variance - 1 / priorVariances[getGroup(entry)]),
          parameters.moments()[2 * i] / variance);
    }
    contextStatistics.initializeFrom(parameters.context());
    candidateStatistics.initializeFrom(parameters.candidate());
    rewards.initializeFrom(parameters.link());
  }

  public int getWeightCount() {
    return table.size();
  }

  public long getDetectedChangeCount() {
    return detectedChangeCount;
  }

  public float getMeanSquaredError() {
    return (float) Math.min(rewards.getMeanSquaredError(), Float.MAX_VALUE);
  }

  public void writeTo(DataOutput out) throws IOException {
    table.writeTo(out);
    rewards.writeTo(out);
    contextStatistics.writeTo(out);
    candidateStatistics.writeTo(out);
    for (int group = 0; group < priorVariances.length; group++) {
      out.writeDouble(priorVariances[group]);
      out.writeDouble(changeScores[group]);
    }
    out.writeLong(unrevisedSteps);
    out.writeLong(detectedChangeCount);
  }

  /** Restores a new regression. */
  public void readFrom(DataInput in) throws IOException {
    table.readFrom(in);
    rewards.readFrom(in);
    contextStatistics.readFrom(in);
    candidateStatistics.readFrom(in);
    for (int group = 0; group < priorVariances.length; group++) {
      priorVariances[group] = in.readDouble();
      changeScores[group] = in.readDouble();
    }
    unrevisedSteps = in.readLong();
    detectedChangeCount = in.readLong();
  }
}
