package dev.freshet.learning.algorithms.supervised;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import java.util.random.RandomGenerator;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A point moves from the origin to a target that only one part of the observation identifies. A
 * flat observation is that part, followed by the position.
 */
class BcConditioningTest {
  private static final int STEP_COUNT = 12;
  private static final float[][] TASK_TARGETS = {{0.8f, 0}, {-0.5f, 0.6f}, {-0.5f, -0.6f}};

  private static float[] movePoint(float[] observation, float[] action) {
    float[] next = observation.clone();
    next[next.length - 2] += 0.2f * action[0];
    next[next.length - 1] += 0.2f * action[1];
    return next;
  }

  private static float[] computeOffset(float[] observation, float[] target) {
    return new float[] {
      target[0] - observation[observation.length - 2],
      target[1] - observation[observation.length - 1]
    };
  }

  private static Policy trainClone(
      String conditionSpace,
      String componentCount,
      float[][] conditions,
      UnaryOperator<float[]> getTarget) {
    Demonstrations demonstrations =
        new Demonstrations(
            600,
            "observation={condition: " + conditionSpace + ", position: {shape: [2]}}",
            "action={low: [-1, -1], high: [1, 1]}",
            "algorithm.normalize_observations=true",
            "algorithm.action_chunk=3",
            "algorithm.mixture_components=" + componentCount);
    for (float[] condition : conditions) {
      float[] observation = Arrays.copyOf(condition, condition.length + 2);
      for (int step = 0; step < STEP_COUNT; step++) {
        float[] action = computeOffset(observation, getTarget.apply(condition));
        float[] next = movePoint(observation, action);
        demonstrations.addStep(observation, action, next, step == STEP_COUNT - 1);
        observation = next;
      }
    }
    return demonstrations.trainClone();
  }

  private static void assertReachesTarget(Policy policy, float[] condition, float[] target) {
    Ensemble ensemble = new Ensemble();
    float[] observation = Arrays.copyOf(condition, condition.length + 2);
    for (int step = 0; step < STEP_COUNT; step++) {
      observation = movePoint(observation, ensemble.act(policy, observation).values());
    }
    float[] offset = computeOffset(observation, target);
    assertThat(Math.hypot(offset[0], offset[1])).isLessThan(0.15);
  }

  private static float[][] sampleGoals(int count, long seed) {
    RandomGenerator random = new SplittableRandom(seed);
    float[][] goals = new float[count][];
    Arrays.setAll(
        goals, _ -> new float[] {random.nextFloat(-0.8f, 0.8f), random.nextFloat(-0.8f, 0.8f)});
    return goals;
  }

  @ParameterizedTest
  @ValueSource(strings = {"none", "4"})
  void followsTaskId(String componentCount) {
    float[][] taskIds = new float[30][];
    Arrays.setAll(taskIds, episode -> new float[] {episode % TASK_TARGETS.length});

    Policy policy =
        trainClone(
            "{discrete: 3}", componentCount, taskIds, taskId -> TASK_TARGETS[(int) taskId[0]]);

    for (int taskId = 0; taskId < TASK_TARGETS.length; taskId++) {
      assertReachesTarget(policy, new float[] {taskId}, TASK_TARGETS[taskId]);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"none", "4"})
  void reachesGoalsThatWereNotDemonstrated(String componentCount) {
    Policy policy = trainClone("{shape: [2]}", componentCount, sampleGoals(200, 0), goal -> goal);

    for (float[] goal : sampleGoals(20, 1)) {
      assertReachesTarget(policy, goal, goal);
    }
  }
}
