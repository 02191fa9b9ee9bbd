package dev.freshet.policy.ranking;

import dev.freshet.schemas.Space;
import java.util.Arrays;
import java.util.List;

/**
 * Turns a context or a candidate into factors. Factor 0 is the constant 1, and each element of the
 * space is a further factor. A discrete element has its value as the bucket, and the magnitude 1.
 * Any other has bucket 0, and its standardized value as the magnitude.
 */
public final class FeatureLayout {
  /** The limit on a standardized value. */
  public static final float MAX_MAGNITUDE = 5;

  /** For each factor, 1 plus the index of its leaf, or 0 for the constant. */
  private final int[] leafNumbers;

  private final boolean[] discrete;

  /** Reusable arrays with an element for each factor. */
  public record Factors(int[] buckets, float[] magnitudes) {}

  /** For each element, the mean to subtract and the scale to multiply by. */
  public record Standardization(float[] means, float[] scales) {}

  FeatureLayout(Space space) {
    leafNumbers = new int[1 + space.width()];
    discrete = new boolean[space.width()];
    List<Space.Leaf> leaves = space.leaves("");
    for (int i = 0; i < leaves.size(); i++) {
      Space.Leaf leaf = leaves.get(i);
      int end = leaf.offset() + leaf.space().width();
      Arrays.fill(leafNumbers, 1 + leaf.offset(), 1 + end, 1 + i);
      Arrays.fill(discrete, leaf.offset(), end, leaf.space() instanceof Space.Discrete);
    }
  }

  public int getFactorCount() {
    return leafNumbers.length;
  }

  int getLeafNumber(int factor) {
    return leafNumbers[factor];
  }

  public Factors createFactors() {
    Factors factors = new Factors(new int[getFactorCount()], new float[getFactorCount()]);
    Arrays.fill(factors.magnitudes(), 1);
    return factors;
  }

  /** Writes the factors of the valid flat {@code value} to {@code target}. */
  public void computeFactors(float[] value, Standardization standardization, Factors target) {
    for (int i = 0; i < discrete.length; i++) {
      if (discrete[i]) {
        target.buckets()[1 + i] = (int) value[i];
      } else {
        double standardized =
            ((double) value[i] - standardization.means()[i]) * standardization.scales()[i];
        target.magnitudes()[1 + i] =
            (float) Math.clamp(standardized, -MAX_MAGNITUDE, MAX_MAGNITUDE);
      }
    }
  }
}
