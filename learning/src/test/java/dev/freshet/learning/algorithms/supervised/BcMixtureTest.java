package dev.freshet.learning.algorithms.supervised;

import static java.util.Collections.frequency;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import ai.djl.Device;
import dev.freshet.learning.InitialPolicy;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.InputException;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiFunction;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * In the obstacle task, a point moves from near (-0.65, 0) to (1, 0), around a disk at the origin.
 * An action is a heading, and the teacher passes above or below the disk with equal probability.
 */
class BcMixtureTest {
  private static final String ACTION_SPACE = "action={low: [-1, -1], high: [1, 1]}";
  private static final int STEP_COUNT = 30;
  private static final int EVALUATION_EPISODES = 100;
  private static final float STEP_LENGTH = 0.1f;
  private static final double OBSTACLE_RADIUS = 0.4;
  private static final double GOAL_RADIUS = 0.2;

  private enum Outcome {
    PASSED_ABOVE,
    PASSED_BELOW,
    FAILED
  }

  private static float[] sampleStart(RandomGenerator random) {
    return new float[] {random.nextFloat(-0.7f, -0.6f), random.nextFloat(-0.05f, 0.05f)};
  }

  private static float[] movePoint(float[] position, float[] action) {
    return new float[] {
      position[0] + STEP_LENGTH * action[0], position[1] + STEP_LENGTH * action[1]
    };
  }

  /** Heads for a waypoint beside the disk, and then for the goal. */
  private static float[] selectTeacherAction(float[] position, int side) {
    float dx = (position[0] < 0 ? 0.1f : 1) - position[0];
    float dy = (position[0] < 0 ? 0.9f * side : 0) - position[1];
    float length = (float) Math.max(Math.hypot(dx, dy), 2 * STEP_LENGTH);
    return new float[] {dx / length, dy / length};
  }

  private static Policy trainClone(String componentCount, int seed) {
    Demonstrations demonstrations =
        new Demonstrations(
            1500,
            "seed=" + seed,
            "observation={shape: [2]}",
            ACTION_SPACE,
            "algorithm.action_chunk=4",
            "algorithm.mixture_components=" + componentCount);
    RandomGenerator random = new SplittableRandom(0);
    for (int episode = 0; episode < 200; episode++) {
      float[] position = sampleStart(random);
      for (int step = 0; step < STEP_COUNT; step++) {
        float[] action = selectTeacherAction(position, episode % 2 == 0 ? 1 : -1);
        float[] nextPosition = movePoint(position, action);
        demonstrations.addStep(position, action, nextPosition, step == STEP_COUNT - 1);
        position = nextPosition;
      }
    }
    return demonstrations.trainClone();
  }

  private static List<Outcome> runEpisodes(BiFunction<Ensemble, float[], Action> selectAction) {
    RandomGenerator random = new SplittableRandom(1);
    return Stream.generate(() -> runEpisode(sampleStart(random), selectAction))
        .limit(EVALUATION_EPISODES)
        .toList();
  }

  private static Outcome runEpisode(
      float[] start, BiFunction<Ensemble, float[], Action> selectAction) {
    Ensemble ensemble = new Ensemble();
    float[] position = start;
    double sumY = 0;
    for (int step = 0; step < STEP_COUNT; step++) {
      position = movePoint(position, selectAction.apply(ensemble, position).values());
      sumY += position[1];
      if (Math.hypot(position[0], position[1]) < OBSTACLE_RADIUS) {
        return Outcome.FAILED;
      }
    }
    if (Math.hypot(position[0] - 1, position[1]) > GOAL_RADIUS) {
      return Outcome.FAILED;
    }
    return sumY > 0 ? Outcome.PASSED_ABOVE : Outcome.PASSED_BELOW;
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2})
  void mixturePassesObstacleThatSingleHeadHits(int seed) {
    Policy single = trainClone("none", seed);
    Policy mixture = trainClone("4", seed);
    RandomGenerator random = new SplittableRandom(2);

    List<Outcome> singleOutcomes =
        runEpisodes((ensemble, position) -> ensemble.act(single, position));
    List<Outcome> greedyOutcomes =
        runEpisodes((ensemble, position) -> ensemble.act(mixture, position));
    List<Outcome> sampledOutcomes =
        runEpisodes((ensemble, position) -> ensemble.explore(mixture, position, random));

    assertThat(frequency(singleOutcomes, Outcome.FAILED)).isGreaterThan(10);
    assertThat(frequency(greedyOutcomes, Outcome.FAILED)).isLessThan(5);
    assertThat(frequency(sampledOutcomes, Outcome.FAILED)).isLessThan(10);
    assertThat(frequency(sampledOutcomes, Outcome.PASSED_ABOVE)).isBetween(10, 90);
  }

  @Test
  void lossMatchesDirectEvaluation() {
    try (Trainer trainer = new Trainer(List.of(Device.cpu()), 1, 0)) {
      MixtureLoss loss = new MixtureLoss(2, trainer);
      // Two chunks of one output, whose errors are their magnitudes, and then two logits.
      Matrix head = trainer.createConstantRow(0.1f, -0.2f, 0.5f, 1.5f);
      float[] actual = new float[1];

      trainer.runUpdate(() ->
          actual[0] = DeviceToHost.readFloats(loss.computeLosses(head, Matrix::abs).toTensor())[0]);

      double firstWeight = 1 / (1 + Math.exp(1));
      double likelihood =
          firstWeight * Math.exp(-0.1 / 0.05) + (1 - firstWeight) * Math.exp(-0.2 / 0.05);
      assertThat((double) actual[0])
          .isCloseTo(-0.95 * 0.05 * Math.log(likelihood) + 0.05 * 0.15, within(1e-6));
    }
  }

  @Test
  void rejectsActionSpaceWithoutContinuousElement() {
    assertThatThrownBy(() ->
            LearnerConfig.parse(
                "{policy: p, observation: {shape: [2]}, action: {discrete: 3}, algorithm: {name: bc, mixture_components: 4}}"))
        .isInstanceOf(InputException.class)
        .hasMessageContainingAll("algorithm.mixture_components", "has no continuous element");
  }

  @Test
  void rejectsInitialPolicyWithAnotherHead() {
    LearnerConfig mixtureConfig =
        InputFixtures.createConfig("bc", ACTION_SPACE, "algorithm.mixture_components=4");
    LearnerConfig singleConfig = InputFixtures.createConfig("bc", ACTION_SPACE);
    try (Learner mixture = new Learner(mixtureConfig);
        Learner single = new Learner(singleConfig)) {
      InitialPolicy initial = new InitialPolicy(mixture.exportPolicy());

      for (LearnerConfig config :
          List.of(singleConfig, InputFixtures.createConfig("sac", ACTION_SPACE))) {
        assertThatThrownBy(() -> initial.checkCompatible(config))
            .isInstanceOf(InputException.class)
            .hasMessageContaining("algorithm.mixture_components=4 and algorithm.action_chunk=1");
      }
      assertThatThrownBy(
              () -> new InitialPolicy(single.exportPolicy()).checkCompatible(mixtureConfig))
          .isInstanceOf(InputException.class)
          .hasMessageContaining("requires algorithm.mixture_components=none");
    }
  }
}
