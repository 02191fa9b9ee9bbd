package dev.freshet.policy.ranking;

import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.ranking.FeatureLayout.Standardization;
import dev.freshet.schemas.InputException;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The tensors of a ranking policy, whose names are persisted. A weight that is absent has its
 * prior: the mean 0, and its term's variance.
 *
 * @param keys the {@link CrossLayout#toKey} of each weight that is present
 * @param moments the mean and the variance of each of them
 * @param priorVariances one for each term
 */
public record RankingParameters(
    long[] keys,
    float[] moments,
    float[] priorVariances,
    Standardization context,
    Standardization candidate,
    RewardLink link) {
  public static final int FLOATS_PER_WEIGHT = 5;

  private static final String KEYS = "weights.keys";
  private static final String MOMENTS = "weights.moments";
  private static final String PRIOR_VARIANCES = "prior_variances";
  private static final String CONTEXT_MEANS = "context.mean";
  private static final String CONTEXT_SCALES = "context.scale";
  private static final String CANDIDATE_MEANS = "candidate.mean";
  private static final String CANDIDATE_SCALES = "candidate.scale";
  private static final String LINK = "link";

  /** An expected reward is {@code low + (high - low) * sigmoid(offset + logit)}. */
  public record RewardLink(float low, float high, float offset) {
    /**
     * Returns the expected reward as a fraction of its range, for a logit with a normal
     * distribution, by MacKay's approximation.
     */
    public double computeFraction(double mean, double variance) {
      return 1 / (1 + StrictMath.exp(-(offset + mean) / Math.sqrt(1 + Math.PI / 8 * variance)));
    }

    /** Maps {@code reward} to a fraction of the range. */
    public double toFraction(double reward) {
      return (reward - low) / ((double) high - low);
    }

    public double toReward(double fraction) {
      return low + fraction * ((double) high - low);
    }
  }

  /** Reads the parameters; throws {@link InputException} if they do not match {@code layout}. */
  public static RankingParameters fromTensors(Map<String, Tensor> tensors, CrossLayout layout) {
    int count = tensors.containsKey(KEYS) ? tensors.get(KEYS).values().length / 3 : 0;
    float[] keyParts = Tensor.requireValues(tensors, KEYS, List.of(count, 3));
    long[] keys = new long[count];
    Arrays.setAll(
        keys,
        i ->
            CrossLayout.toKey(
                (int) keyParts[3 * i], (int) keyParts[3 * i + 1], (int) keyParts[3 * i + 2]));
    float[] moments = Tensor.requireValues(tensors, MOMENTS, List.of(count, 2));
    float[] priorVariances =
        Tensor.requireValues(tensors, PRIOR_VARIANCES, List.of(layout.getTermCount()));
    float[] link = Tensor.requireValues(tensors, LINK, List.of(3));
    if (IntStream.range(0, count)
            .anyMatch(i ->
                moments[2 * i + 1] <= 0 || CrossLayout.getTerm(keys[i]) >= priorVariances.length)
        || IntStream.range(0, priorVariances.length).anyMatch(term -> priorVariances[term] <= 0)
        || link[0] >= link[1]) {
      throw new InputException("it has an invalid key, variance or reward range");
    }
    List<Integer> contextShape = List.of(layout.context.getFactorCount() - 1);
    List<Integer> candidateShape = List.of(layout.candidate.getFactorCount() - 1);
    return new RankingParameters(
        keys,
        moments,
        priorVariances,
        new Standardization(
            Tensor.requireValues(tensors, CONTEXT_MEANS, contextShape),
            Tensor.requireValues(tensors, CONTEXT_SCALES, contextShape)),
        new Standardization(
            Tensor.requireValues(tensors, CANDIDATE_MEANS, candidateShape),
            Tensor.requireValues(tensors, CANDIDATE_SCALES, candidateShape)),
        new RewardLink(link[0], link[1], link[2]));
  }

  public Map<String, Tensor> toTensors() {
    FloatBuffer keyParts = FloatBuffer.allocate(3 * keys.length);
    Arrays.stream(keys).forEach(key -> keyParts.put(CrossLayout.splitKey(key)));
    return Map.of(
        KEYS, new Tensor(List.of(keys.length, 3), keyParts.array()),
        MOMENTS, new Tensor(List.of(keys.length, 2), moments),
        PRIOR_VARIANCES, Tensor.ofVector(priorVariances),
        CONTEXT_MEANS, Tensor.ofVector(context.means()),
        CONTEXT_SCALES, Tensor.ofVector(context.scales()),
        CANDIDATE_MEANS, Tensor.ofVector(candidate.means()),
        CANDIDATE_SCALES, Tensor.ofVector(candidate.scales()),
        LINK, Tensor.ofVector(new float[] {link.low(), link.high(), link.offset()}));
  }
}
