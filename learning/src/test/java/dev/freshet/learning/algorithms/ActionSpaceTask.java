package dev.freshet.learning.algorithms;

import dev.freshet.schemas.Space;
import java.util.ArrayList;
import java.util.List;

/** A one-step task in which the optimal value of every action element depends on the context. */
final class ActionSpaceTask {
  static final int CONTEXT_COUNT = 3;

  private final List<Element> elements = new ArrayList<>();

  /** An element's optimal value in each context, and the distance that counts as an error of 1. */
  private record Element(float[] optimalValues, float unit, boolean isDiscrete) {}

  ActionSpaceTask(Space space) {
    for (Space.Leaf leaf : space.leaves("")) {
      for (int i = 0; i < leaf.space().width(); i++) {
        elements.add(
            switch (leaf.space()) {
              case Space.Box box -> createBoxElement(box.low().get(i), box.high().get(i));
              case Space.MultiDiscrete multi -> createDiscreteElement(multi.counts().get(i));
              default -> createDiscreteElement(leaf.space().outputs());
            });
      }
    }
  }

  private static Element createDiscreteElement(int count) {
    return new Element(new float[] {0, (float) (1 % count), (float) (2 % count)}, 1, true);
  }

  private static Element createBoxElement(float low, float high) {
    boolean isBounded = Float.isFinite(high - low);
    float unit = isBounded ? (high - low) / 4 : 1.5f;
    float center =
        isBounded
            ? (low + high) / 2
            : Float.isFinite(low) ? low + 2 : Float.isFinite(high) ? high - 2 : 0;
    return new Element(
        new float[] {center - unit, center, center + unit},
        Math.max(unit, Float.MIN_NORMAL),
        false);
  }

  float[] getOptimalAction(int context) {
    float[] action = new float[elements.size()];
    for (int i = 0; i < action.length; i++) {
      action[i] = elements.get(i).optimalValues()[(context + i) % CONTEXT_COUNT];
    }
    return action;
  }

  /** Returns each element's error. An action that ignores the context has one of at least 1. */
  double[] computeErrors(int context, float[] action) {
    float[] optimal = getOptimalAction(context);
    double[] errors = new double[optimal.length];
    for (int i = 0; i < errors.length; i++) {
      double distance = Math.abs(action[i] - optimal[i]) / elements.get(i).unit();
      errors[i] = elements.get(i).isDiscrete() ? Math.min(distance, 1) : distance;
    }
    return errors;
  }
}
