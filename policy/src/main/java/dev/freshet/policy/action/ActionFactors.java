package dev.freshet.policy.action;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntUnaryOperator;

/**
 * The independent factors of an action space: its box elements and its categorical variables, each
 * in the order of a flat action. Immutable.
 */
public final class ActionFactors {
  private final List<Space.Leaf> leaves;
  private final List<BoxElement> elements = new ArrayList<>();
  private final List<Integer> counts = new ArrayList<>();

  /** Throws {@link InputException} if {@code space} has a leaf that only observations may have. */
  public ActionFactors(Space space) {
    this(space, true);
  }

  /** If {@code squash} is false, outputs are only clipped to the bounds. */
  ActionFactors(Space space, boolean squash) {
    leaves = space.leaves("");
    for (Space.Leaf leaf : leaves) {
      switch (leaf.space()) {
        case Space.Box box -> {
          for (int i = 0; i < box.width(); i++) {
            elements.add(BoxElement.fromBox(box, i, squash));
          }
        }
        case Space.Discrete discrete -> counts.add(discrete.count());
        case Space.MultiDiscrete multiDiscrete -> counts.addAll(multiDiscrete.counts());
        default ->
            throw new InputException(
                "the action space is "
                    + space
                    + "; expected discrete, multi-discrete or box leaves");
      }
    }
  }

  public List<BoxElement> getElements() {
    return Collections.unmodifiableList(elements);
  }

  /** Returns the number of values of each categorical variable. */
  public List<Integer> getCounts() {
    return Collections.unmodifiableList(counts);
  }

  /** Returns the sum of {@link #getCounts}. */
  public int getLogitCount() {
    return counts.stream().mapToInt(count -> count).sum();
  }

  /** Returns the number of box elements that are not locked. */
  public int getFreeElementCount() {
    return elements.size() - countElements(BoxElement.Transform.LOCKED);
  }

  private int countElements(BoxElement.Transform transform) {
    return (int) elements.stream().filter(element -> element.transform() == transform).count();
  }

  /**
   * Returns whether the space is one box with finite, distinct bounds, and at most one discrete
   * leaf. Every release has selectors for such a space.
   */
  public boolean isBoundedBoxWithOptionalDiscrete() {
    List<Space.Leaf> otherLeaves =
        leaves.stream().filter(leaf -> !(leaf.space() instanceof Space.Discrete)).toList();
    return leaves.size() <= 2
        && otherLeaves.size() == 1
        && otherLeaves.getFirst().space() instanceof Space.Box
        && countElements(BoxElement.Transform.TANH) == elements.size();
  }

  /** Builds a flat action from each box element's normalized value and each variable's index. */
  float[] buildAction(IntToDoubleFunction normalized, IntUnaryOperator indices) {
    float[] action = new float[elements.size() + counts.size()];
    int elementIndex = 0;
    int variableIndex = 0;
    for (Space.Leaf leaf : leaves) {
      for (int i = leaf.offset(), end = i + leaf.space().width(); i < end; i++) {
        if (leaf.space() instanceof Space.Box) {
          action[i] =
              elements.get(elementIndex).toActionValue(normalized.applyAsDouble(elementIndex));
          elementIndex++;
        } else {
          action[i] = (float) indices.applyAsInt(variableIndex++);
        }
      }
    }
    return action;
  }
}
