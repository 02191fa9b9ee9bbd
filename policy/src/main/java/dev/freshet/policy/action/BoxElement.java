package dev.freshet.policy.action;

import dev.freshet.schemas.Space;

/**
 * One element of a box action. A network output {@code u} gives the value {@code offset + scale *
 * transform(u)}, clipped to the bounds. {@code transform(u)} is called the normalized value.
 */
public record BoxElement(float low, float high, Transform transform, float offset, float scale) {
  /** In an element whose range overflows a float, a bound of this magnitude counts as absent. */
  private static final float ABSENT_BOUND = 1e30f;

  /** Maps the real line to the normalized values of an element. */
  public enum Transform {
    /** For two bounds. */
    TANH,
    /** For one bound. */
    SOFTPLUS,
    /** For no bounds. */
    IDENTITY,
    /** For equal bounds. The element ignores its outputs and adds nothing to a log-probability. */
    LOCKED;

    double applyTo(double output) {
      return switch (this) {
        case TANH -> Math.tanh(output);
        case SOFTPLUS -> Math.max(output, 0) + Math.log1p(Math.exp(-Math.abs(output)));
        case IDENTITY -> output;
        case LOCKED -> 0;
      };
    }

    /** Returns the derivative at the point where the transform's value is {@code normalized}. */
    double computeDerivative(double normalized) {
      return switch (this) {
        case TANH -> 1 - normalized * normalized;
        case SOFTPLUS -> -Math.expm1(-normalized);
        case IDENTITY -> 1;
        case LOCKED -> 0;
      };
    }
  }

  /** If {@code squash} is false, outputs are only clipped. */
  static BoxElement fromBox(Space.Box box, int index, boolean squash) {
    float low = box.low().get(index);
    float high = box.high().get(index);
    if (low == high) {
      return new BoxElement(low, high, Transform.LOCKED, low, 1);
    } else if (squash && Float.isFinite(high - low)) {
      return new BoxElement(low, high, Transform.TANH, box.midpoint(index), box.halfRange(index));
    } else if (squash && Math.abs(low) < ABSENT_BOUND) {
      return new BoxElement(low, high, Transform.SOFTPLUS, low, 1);
    } else if (squash && Math.abs(high) < ABSENT_BOUND) {
      return new BoxElement(low, high, Transform.SOFTPLUS, high, -1);
    }
    return new BoxElement(low, high, Transform.IDENTITY, 0, 1);
  }

  float toActionValue(double normalized) {
    return Math.max(low, Math.min(high, (float) (offset + normalized * scale)));
  }
}
