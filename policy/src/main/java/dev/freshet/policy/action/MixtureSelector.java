package dev.freshet.policy.action;

import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import java.util.Arrays;
import java.util.List;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Selects one component of a mixture of action chunks, and then that chunk's first action. The
 * outputs are each component's chunk, followed by one logit for each component. A step of a chunk
 * has the outputs of a deterministic {@link FactoredSelector}. Chunks are never averaged, because
 * the mean of two modes may be a bad action.
 *
 * @param components the number of components
 * @param steps the number of actions in a chunk
 */
public record MixtureSelector(int components, int steps) implements ActionSelector {
  public static final int MAX_COMPONENTS = 64;

  /**
   * A component's likelihood is {@code exp(-distance / DISTANCE_SCALE)}, where the distance is its
   * imitation loss in training, and its mean absolute difference from the previous chunk in acting.
   */
  public static final float DISTANCE_SCALE = 0.05f;

  /**
   * A component whose logit is further below the highest is never selected, because it has had
   * little training at the observation.
   */
  private static final float MAX_LOGIT_GAP = 3;

  private static final FactoredSelector STEP_SELECTOR =
      new FactoredSelector(
          FactoredSelector.Continuous.DETERMINISTIC,
          /* uniform= */ false,
          Ensemble.Settings.SINGLE);

  public MixtureSelector {
    if (components < 2 || components > MAX_COMPONENTS || steps < 1 || steps > Ensemble.MAX_STEPS) {
      throw new InputException(
          "invalid mixture: components=%d, steps=%d; expected 2 to %d components and 1 to %d steps"
              .formatted(components, steps, MAX_COMPONENTS, Ensemble.MAX_STEPS));
    }
  }

  @Override
  public List<Head> getOutputHeads(Space space) {
    if (new ActionFactors(space).getElements().isEmpty()) {
      throw new InputException("its action selector needs a box in the action space, not " + space);
    }
    return List.of(
        new Head("chunks", components * steps * space.outputs()),
        new Head("component_logits", components));
  }

  /**
   * Returns the chunk of the component with the highest posterior probability, given the previous
   * chunk. The episode therefore stays in one mode for as long as that mode is probable.
   *
   * @param outputs the network's outputs
   * @param previousChunk the result for the previous step, or an empty array if there is none
   * @param space the action space
   * @param random if not null, the component is sampled from the posterior with it
   */
  public float[] selectChunk(
      float[] outputs, float[] previousChunk, Space space, @Nullable RandomGenerator random) {
    int chunkSize = outputs.length / components - 1;
    float[] scores = Arrays.copyOfRange(outputs, components * chunkSize, outputs.length);
    float minLogit = scores[ActionSelector.selectArgmax(scores).index()] - MAX_LOGIT_GAP;
    List<BoxElement> elements = new ActionFactors(space).getElements();
    for (int i = 0; i < components; i++) {
      if (scores[i] < minLogit) {
        scores[i] = Float.NEGATIVE_INFINITY;
      } else if (steps > 1 && previousChunk.length == chunkSize) {
        scores[i] -=
            computeDistance(outputs, i * chunkSize, previousChunk, elements) / DISTANCE_SCALE;
      }
    }
    Action component =
        random == null
            ? ActionSelector.selectArgmax(scores)
            : ActionSelector.sampleCategorical(new Layer.Softmax(components).apply(scores), random);
    int offset = component.index() * chunkSize;
    return Arrays.copyOfRange(outputs, offset, offset + chunkSize);
  }

  /** Compares the chunk at {@code offset} with {@code previousChunk}, on the steps of both. */
  private float computeDistance(
      float[] outputs, int offset, float[] previousChunk, List<BoxElement> elements) {
    int stepSize = previousChunk.length / steps;
    double sum = 0;
    for (int step = 0; step < steps - 1; step++) {
      for (int i = 0; i < elements.size(); i++) {
        BoxElement.Transform transform = elements.get(i).transform();
        sum +=
            Math.abs(
                transform.applyTo(outputs[offset + step * stepSize + i])
                    - transform.applyTo(previousChunk[(step + 1) * stepSize + i]));
      }
    }
    return (float) (sum / ((steps - 1) * elements.size()));
  }

  @Override
  public float[] getFirstStepOutputs(
      float[] outputs, Space space, @Nullable RandomGenerator random) {
    return Arrays.copyOf(selectChunk(outputs, new float[0], space, random), space.outputs());
  }

  @Override
  public Action selectGreedyAction(float[] outputs, Space space) {
    return STEP_SELECTOR.selectGreedyAction(outputs, space);
  }

  @Override
  public Action sampleAction(float[] outputs, Space space, RandomGenerator random) {
    return STEP_SELECTOR.sampleAction(outputs, space, random);
  }
}
