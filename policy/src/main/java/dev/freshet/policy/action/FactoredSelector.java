package dev.freshet.policy.action;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.random.RandomGenerator;

/**
 * Selects each of the {@link ActionFactors} independently. One step's outputs are the mean of each
 * box element, then its log standard deviation unless it is deterministic, and then the logits of
 * each categorical variable.
 *
 * @param uniform whether sampling ignores the outputs. It is then uniform where tanh or a softmax
 *     applies, and otherwise transforms a standard normal sample.
 */
public record FactoredSelector(Continuous continuous, boolean uniform, Ensemble.Settings ensemble)
    implements ActionSelector {
  public static final String LOG_STD_HEAD = "log_std";

  /** The distribution of box elements. The names are persisted in policy files, in lower case. */
  public enum Continuous {
    /** A Gaussian sample passes through the element's {@link BoxElement.Transform}. */
    SQUASHED_GAUSSIAN,
    /** A Gaussian sample is clipped. Its log-probability is the density before clipping. */
    CLIPPED_GAUSSIAN,
    /** The mean passes through the element's {@link BoxElement.Transform}. */
    DETERMINISTIC;

    @JsonValue
    String toName() {
      return name().toLowerCase(Locale.ROOT);
    }

    @JsonCreator
    public static Continuous parseName(String name) throws IOException {
      for (Continuous value : values()) {
        if (value.toName().equals(name)) {
          return value;
        }
      }
      throw new IOException("unknown continuous distribution " + name);
    }
  }

  private ActionFactors createFactors(Space space) {
    return new ActionFactors(space, continuous != Continuous.CLIPPED_GAUSSIAN);
  }

  private int getLogitOffset(ActionFactors factors) {
    return factors.getElements().size() * (continuous == Continuous.DETERMINISTIC ? 1 : 2);
  }

  @Override
  public List<Head> getOutputHeads(Space space) {
    ActionFactors factors = createFactors(space);
    if (ensemble.steps() > 1) {
      int stepSize = getLogitOffset(factors) + factors.getLogitCount();
      return List.of(new Head("steps", ensemble.steps() * stepSize));
    }
    int elementCount = factors.getElements().size();
    return List.of(
        new Head("mean", elementCount),
        new Head(LOG_STD_HEAD, getLogitOffset(factors) - elementCount),
        new Head("logits", factors.getLogitCount()));
  }

  @Override
  public Action selectGreedyAction(float[] outputs, Space space) {
    ActionFactors factors = createFactors(space);
    float[][] logits = splitLogits(outputs, factors);
    return new Action(
        factors.buildAction(
            i -> factors.getElements().get(i).transform().applyTo(outputs[i]),
            i -> ActionSelector.selectArgmax(logits[i]).index()),
        0);
  }

  @Override
  public Action sampleAction(float[] outputs, Space space, RandomGenerator random) {
    ActionFactors factors = createFactors(space);
    float[] parameters = uniform ? new float[outputs.length] : outputs;
    double[] normalized = new double[factors.getElements().size()];
    float logProb = (float) sampleElements(parameters, factors.getElements(), random, normalized);
    float[][] logits = splitLogits(parameters, factors);
    int[] indices = new int[logits.length];
    for (int i = 0; i < indices.length; i++) {
      float[] probabilities = new Layer.Softmax(logits[i].length).apply(logits[i]);
      Action sample = ActionSelector.sampleCategorical(probabilities, random);
      indices[i] = sample.index();
      logProb += sample.logProb();
    }
    return new Action(factors.buildAction(i -> normalized[i], i -> indices[i]), logProb);
  }

  /** Fills {@code normalized}, and returns the log-density of the box elements. */
  private double sampleElements(
      float[] outputs, List<BoxElement> elements, RandomGenerator random, double[] normalized) {
    double logProb = 0;
    for (int i = 0; i < normalized.length; i++) {
      BoxElement.Transform transform = elements.get(i).transform();
      if (continuous == Continuous.DETERMINISTIC) {
        normalized[i] = transform.applyTo(outputs[i]);
        continue;
      }
      if (uniform && transform == BoxElement.Transform.TANH) {
        normalized[i] = random.nextDouble(-1, 1);
        logProb -= Math.log(2);
      } else {
        double logStd =
            Math.clamp(
                outputs[normalized.length + i],
                SquashedGaussian.MIN_LOG_STD,
                SquashedGaussian.MAX_LOG_STD);
        double noise = random.nextGaussian();
        normalized[i] = transform.applyTo(outputs[i] + Math.exp(logStd) * noise);
        if (transform != BoxElement.Transform.LOCKED) {
          logProb -=
              noise * noise / 2
                  + logStd
                  + SquashedGaussian.HALF_LOG_TWO_PI
                  + Math.log(
                      transform.computeDerivative(normalized[i])
                          + SquashedGaussian.JACOBIAN_EPSILON);
        }
      }
      logProb -= Math.log(Math.abs(elements.get(i).scale()));
    }
    return logProb;
  }

  private float[][] splitLogits(float[] outputs, ActionFactors factors) {
    float[][] logits = new float[factors.getCounts().size()][];
    int offset = getLogitOffset(factors);
    for (int i = 0; i < logits.length; i++) {
      logits[i] = Arrays.copyOfRange(outputs, offset, offset + factors.getCounts().get(i));
      offset += logits[i].length;
    }
    return logits;
  }
}
