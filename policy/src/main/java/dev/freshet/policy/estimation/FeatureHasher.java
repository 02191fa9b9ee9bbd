package dev.freshet.policy.estimation;

import dev.freshet.schemas.Space;
import java.util.ArrayList;
import java.util.List;

/** Converts the values of a space to features: a category or a number for each element. */
public final class FeatureHasher {
  /** Wider leaves, such as images, are omitted, because they are too slow to cross with actions. */
  private static final int MAX_LEAF_WIDTH = 256;

  private record Element(int offset, int hash, boolean isCategorical) {}

  private final List<Element> elements = new ArrayList<>();

  /**
   * Creates a hasher.
   *
   * @param namespace distinguishes the features from those of other spaces
   * @param space the space of the values
   */
  public FeatureHasher(String namespace, Space space) {
    for (Space.Leaf leaf : space.leaves(namespace)) {
      int width = leaf.space().width();
      boolean isCategorical =
          leaf.space() instanceof Space.Discrete || leaf.space() instanceof Space.MultiDiscrete;
      for (int i = 0; width <= MAX_LEAF_WIDTH && i < width; i++) {
        int hash = SparseFeatures.combineHashes(leaf.column().name().hashCode(), i);
        elements.add(new Element(leaf.offset() + i, hash, isCategorical));
      }
    }
  }

  /** Returns the features of {@code value}, which has the concatenated elements of all leaves. */
  public SparseFeatures hashValue(float... value) {
    int[] hashes = new int[elements.size()];
    float[] values = new float[elements.size()];
    for (int i = 0; i < hashes.length; i++) {
      Element element = elements.get(i);
      float number = value[element.offset()];
      hashes[i] =
          element.isCategorical()
              ? SparseFeatures.combineHashes(element.hash(), (int) number)
              : element.hash();
      values[i] = element.isCategorical() ? 1 : number;
    }
    return new SparseFeatures(hashes, values);
  }
}
