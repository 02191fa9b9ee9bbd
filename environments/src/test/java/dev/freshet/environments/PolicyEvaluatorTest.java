package dev.freshet.environments;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

class PolicyEvaluatorTest {
  private final List<ChunkBuilder.Step> steps = new ArrayList<>();

  /** Has two steps, each with reward 1. */
  private static class TwoStepEnvironment implements Environment {
    private final Space actionSpace;
    private final float @Nullable [] intervention;
    int stepCount;

    TwoStepEnvironment(Space actionSpace, float @Nullable [] intervention) {
      this.actionSpace = actionSpace;
      this.intervention = intervention;
    }

    @Override
    public Spaces spaces() {
      return new Spaces(new Space.Array(List.of(1)), actionSpace);
    }

    @Override
    public float[] reset(RandomGenerator random) {
      return new float[1];
    }

    @Override
    public Step step(float[] action) {
      stepCount++;
      return new Step(new float[] {stepCount}, 1, false, stepCount == 2, intervention);
    }
  }

  /** Runs a policy whose constant outputs are {@code outputs}. */
  private double runEpisode(Environment environment, ActionSelector selector, float... outputs) {
    Policy policy =
        new Policy(
            new PolicyFile(
                new PolicyFile.Description(
                    0,
                    environment.spaces(),
                    List.of(new Layer.Dense("a", outputs.length, false)),
                    selector),
                Map.of(
                    "a.weight",
                    new Tensor(List.of(outputs.length, 1), new float[outputs.length]),
                    "a.bias",
                    Tensor.ofVector(outputs))));
    return PolicyEvaluator.runEpisode(
        policy, environment, new SplittableRandom(0), false, steps::add);
  }

  @Test
  void clipsInterventionToActionBounds() {
    Space box = new Space.Box(List.of(-1f, -1f, 0f), List.of(1f, 1f, 2f));
    double episodeReturn =
        runEpisode(
            new TwoStepEnvironment(box, new float[] {1.5f, 0.25f, -3}),
            new ActionSelector.Scaled(Ensemble.Settings.SINGLE),
            0,
            0,
            0);
    assertThat(steps.getFirst().action()).containsExactly(1, 0.25f, 0);
    assertThat(episodeReturn).isEqualTo(2);
  }

  @Test
  void appliesMaskOfEachObservationAndReportsRawReturn() {
    Environment environment =
        new TwoStepEnvironment(new Space.Discrete(4), null) {
          @Override
          public int[] getAllowedActions() {
            return new int[] {stepCount + 1};
          }

          @Override
          public OptionalDouble getEpisodeReturn() {
            return OptionalDouble.of(-70);
          }
        };
    assertThat(runEpisode(environment, new ActionSelector.EpsilonGreedy(0), 9, 0, 0, 0))
        .isEqualTo(-70);
    assertThat(steps).extracting(step -> step.action()[0]).containsExactly(1f, 2f);
    assertThat(steps.getLast().allowed()).containsExactly(2);
    assertThat(steps.getLast().nextAllowed()).containsExactly(3);
  }

  @Test
  void clipsInfiniteInterventionToAsymmetricBoundsOnEveryStep() {
    Space box = new Space.Box(List.of(2f, -5f), List.of(3f, -4f));
    float[] intervention = {Float.NEGATIVE_INFINITY, Float.POSITIVE_INFINITY};

    runEpisode(
        new TwoStepEnvironment(box, intervention),
        new ActionSelector.Scaled(Ensemble.Settings.SINGLE),
        0,
        0);

    assertThat(steps)
        .hasSize(2)
        .allSatisfy(step -> assertThat(step.action()).containsExactly(2, -4));
  }
}
