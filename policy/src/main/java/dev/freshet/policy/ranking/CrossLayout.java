package dev.freshet.policy.ranking;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;

/**
 * The terms of a candidate's logit: the product of each context factor with each candidate factor.
 * A term has a weight for each pair of buckets. Term 0 is the intercept, whose context bucket is
 * the position.
 */
public final class CrossLayout {
  private static final int MAX_TERMS = 1 << 15;
  private static final int BUCKET_BITS = 24;

  public final Space candidateSpace;
  public final FeatureLayout context;
  public final FeatureLayout candidate;

  /**
   * Throws {@link InputException} unless {@code spaces} has candidates with few enough elements.
   */
  public CrossLayout(Spaces spaces) {
    candidateSpace =
        CandidateSpace.fromActionSpace(spaces.action())
            .orElseThrow(
                () -> new InputException("the action " + spaces.action() + " has no candidates"))
            .features();
    context = new FeatureLayout(spaces.observation());
    candidate = new FeatureLayout(candidateSpace);
    if ((long) context.getFactorCount() * candidate.getFactorCount() > MAX_TERMS) {
      throw new InputException(
          "the observation has %d elements and a candidate has %d; expected (1 + one) * (1 + the other) to be at most %d"
              .formatted(spaces.observation().width(), candidateSpace.width(), MAX_TERMS));
    }
  }

  public int getTermCount() {
    return context.getFactorCount() * candidate.getFactorCount();
  }

  /** Returns the index of the pair of leaves that {@code term} multiplies. */
  public int getGroup(int term) {
    int factorCount = candidate.getFactorCount();
    return context.getLeafNumber(term / factorCount)
            * (1 + candidate.getLeafNumber(factorCount - 1))
        + candidate.getLeafNumber(term % factorCount);
  }

  /** Returns the key of one weight. */
  public static long toKey(int term, int contextBucket, int candidateBucket) {
    return ((((long) term << BUCKET_BITS) | contextBucket) << BUCKET_BITS) | candidateBucket;
  }

  public static int getTerm(long key) {
    return (int) (key >>> (2 * BUCKET_BITS));
  }

  /** Returns the arguments of {@link #toKey}, each of which a float represents exactly. */
  static float[] splitKey(long key) {
    long mask = Space.MAX_BUCKETS - 1L;
    return new float[] {
      (float) getTerm(key), (float) ((key >>> BUCKET_BITS) & mask), (float) (key & mask)
    };
  }
}
