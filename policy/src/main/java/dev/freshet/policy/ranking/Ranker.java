package dev.freshet.policy.ranking;

import dev.freshet.policy.Ranking;
import dev.freshet.policy.action.RankingSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.ranking.FeatureLayout.Factors;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.decision.FeatureEncoder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** One version of a policy that ranks candidates. Immutable and thread-safe. */
public final class Ranker {
  /** Keeps the temperature positive when no candidate has any variance. */
  private static final double MIN_DEVIATION = 1e-6;

  private final long version;
  private final RankingSelector selector;
  private final CrossLayout layout;
  private final RankingParameters parameters;
  private final KeyIndex index;
  private final FeatureEncoder contextEncoder;
  private final FeatureEncoder candidateEncoder;
  private final ValueValidator contextValidator;
  private final ValueValidator candidateValidator;

  /** The mean and variance of a sum of terms. */
  private static final class Logit {
    double mean;
    double variance;
  }

  /** Binds {@code file}; throws {@link InputException} if its tensors do not match its spaces. */
  public Ranker(PolicyFile file, RankingSelector selector) {
    Spaces spaces = file.description().spaces();
    this.selector = selector;
    version = file.description().version();
    layout = new CrossLayout(spaces);
    parameters = RankingParameters.fromTensors(file.tensors(), layout);
    index = new KeyIndex(parameters.keys().length);
    Arrays.stream(parameters.keys()).forEach(index::addKey);
    contextEncoder = new FeatureEncoder(Column.OBSERVATION, spaces.observation());
    candidateEncoder = new FeatureEncoder(CandidateSpace.NAME, layout.candidateSpace);
    contextValidator = ValueValidator.forObservations(spaces);
    candidateValidator = new ValueValidator(CandidateSpace.NAME, layout.candidateSpace);
  }

  /**
   * Ranks candidates.
   *
   * @param context the observation's features, by name
   * @param candidates each candidate's features, by name
   * @param k the number of positions; a shorter list is ranked whole
   * @param random the generator for exploration, or null to order by mean logit
   * @throws InputException if a feature is missing or invalid
   */
  public Ranking rank(
      Map<String, ?> context,
      List<? extends Map<String, ?>> candidates,
      int k,
      @Nullable RandomGenerator random) {
    return scoreCandidates(context, candidates, k).selectTop(k, random);
  }

  /** Scores named features, as {@link #rank} does before it selects. */
  public Scores scoreCandidates(
      Map<String, ?> context, List<? extends Map<String, ?>> candidates, int k) {
    CandidateSpace.validateCounts(candidates.size(), candidateValidator.getElementCount(), k);
    float[] flatContext = contextEncoder.encodeFeatures(context);
    contextValidator.validateValue(flatContext);
    float[][] flatCandidates = new float[candidates.size()][];
    int count = 0;
    for (Map<String, ?> candidate : candidates) {
      try {
        flatCandidates[count] = candidateEncoder.encodeFeatures(candidate);
        candidateValidator.validateValue(flatCandidates[count]);
      } catch (InputException e) {
        throw new InputException("candidate " + count + ": " + e.getMessage(), e);
      }
      count++;
    }
    return scoreCandidates(flatContext, flatCandidates);
  }

  /** Scores flat values, which must be valid. */
  public Scores scoreCandidates(float[] context, float[][] candidates) {
    return new Scores(context, candidates);
  }

  private void addTerm(
      Logit logit, int term, int contextBucket, int candidateBucket, double magnitude) {
    int found = index.findIndex(CrossLayout.toKey(term, contextBucket, candidateBucket));
    float[] moments = parameters.moments();
    logit.mean += found < 0 ? 0 : magnitude * moments[2 * found];
    logit.variance +=
        magnitude
            * magnitude
            * (found < 0 ? parameters.priorVariances()[term] : moments[2 * found + 1]);
  }

  /** The scored candidates of one decision, from which positions are filled in order. */
  public final class Scores {
    private final float[] context;
    private final float[][] candidates;
    private final Factors contextFactors = layout.context.createFactors();

    /** The terms that depend on the candidate. */
    private final Logit[] logits;

    /** The arguments of the softmax. */
    private final double[] preferences;

    private final boolean[] placed;
    private int placedCount;

    private Scores(float[] context, float[][] candidates) {
      this.context = context;
      this.candidates = candidates;
      logits = new Logit[candidates.length];
      preferences = new double[candidates.length];
      placed = new boolean[candidates.length];
      layout.context.computeFactors(context, parameters.context(), contextFactors);
      Factors factors = layout.candidate.createFactors();
      double deviationSum = 0;
      for (int i = 0; i < candidates.length; i++) {
        layout.candidate.computeFactors(candidates[i], parameters.candidate(), factors);
        logits[i] = sumCandidateTerms(factors);
        double deviation = Math.sqrt(logits[i].variance);
        deviationSum += deviation;
        preferences[i] = logits[i].mean + selector.optimism() * deviation;
      }
      double temperature =
          selector.temperature() * Math.max(MIN_DEVIATION, deviationSum / candidates.length);
      Arrays.setAll(preferences, i -> preferences[i] / temperature);
    }

    private Logit sumCandidateTerms(Factors factors) {
      Logit logit = new Logit();
      int columnCount = factors.buckets().length;
      for (int row = 0; row < contextFactors.buckets().length; row++) {
        for (int column = 1; column < columnCount; column++) {
          addTerm(
              logit,
              row * columnCount + column,
              contextFactors.buckets()[row],
              factors.buckets()[column],
              (double) contextFactors.magnitudes()[row] * factors.magnitudes()[column]);
        }
      }
      return logit;
    }

    public float[] getContext() {
      return context;
    }

    public float[][] getCandidates() {
      return candidates;
    }

    /**
     * Returns each candidate's probability at the next position, which is 0 if it has been placed.
     *
     * @param explores if false, the candidates with the highest mean logit share all probability
     */
    public double[] computeProbabilities(boolean explores) {
      double[] weights = new double[placed.length];
      double max = Double.NEGATIVE_INFINITY;
      for (int i = 0; i < weights.length; i++) {
        weights[i] = explores ? preferences[i] : logits[i].mean;
        max = placed[i] ? max : Math.max(max, weights[i]);
      }
      double sum = 0;
      for (int i = 0; i < weights.length; i++) {
        weights[i] = placed[i] || (!explores && weights[i] < max) ? 0 : Math.exp(weights[i] - max);
        sum += weights[i];
      }
      double floor = explores ? selector.floor() : 0;
      for (int i = 0; i < weights.length; i++) {
        weights[i] =
            placed[i] ? 0 : (1 - floor) * weights[i] / sum + floor / (weights.length - placedCount);
      }
      return weights;
    }

    /** Gives the next position to the candidate at {@code candidateIndex}. */
    public void placeCandidate(int candidateIndex) {
      placed[candidateIndex] = true;
      placedCount++;
    }

    /**
     * Fills up to {@code k} positions. Without {@code random}, a tie goes to the first candidate.
     */
    public Ranking selectTop(int k, @Nullable RandomGenerator random) {
      int[] indices = new int[Math.min(k, placed.length)];
      double[] probabilities = new double[indices.length];
      double[] scores = new double[indices.length];
      for (int position = 0; position < indices.length; position++) {
        double[] distribution = computeProbabilities(random != null);
        int selected = findQuantile(distribution, random == null ? 0 : random.nextDouble());
        indices[position] = selected;
        probabilities[position] = random == null ? 1 : distribution[selected];
        scores[position] = computeExpectedReward(selected, position);
        placeCandidate(selected);
      }
      return new Ranking(indices, probabilities, scores, version, false);
    }

    /** Never returns an index whose probability is 0, even if rounding leaves a remainder. */
    private static int findQuantile(double[] distribution, double quantile) {
      int selected = 0;
      double remainder = quantile;
      for (int i = 0; i < distribution.length && remainder >= 0; i++) {
        selected = distribution[i] > 0 ? i : selected;
        remainder -= distribution[i];
      }
      return selected;
    }

    private double computeExpectedReward(int candidateIndex, int position) {
      Logit shared = new Logit();
      for (int row = 0; row < contextFactors.buckets().length; row++) {
        addTerm(
            shared,
            row * layout.candidate.getFactorCount(),
            row == 0 ? position : contextFactors.buckets()[row],
            0,
            contextFactors.magnitudes()[row]);
      }
      Logit own = logits[candidateIndex];
      RankingParameters.RewardLink link = parameters.link();
      return link.toReward(
          link.computeFraction(shared.mean + own.mean, shared.variance + own.variance));
    }
  }
}
