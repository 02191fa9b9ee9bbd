package dev.freshet.benchmarks.harness;

import dev.freshet.environments.Environment;
import dev.freshet.policy.Action;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/** The steps of an exploring policy in an environment, like those of a live run's actor. */
public final class PolicySteps implements StepSource {
  private static final int STEPS_PER_VERSION = 1024;

  private final Environment environment;
  private final Supplier<Policy> latestPolicy;
  private final RandomGenerator random = new SplittableRandom(0);
  private Policy policy;
  private float[] observation;
  private long stepCount;

  public PolicySteps(Environment environment, Supplier<Policy> latestPolicy) {
    this.environment = environment;
    this.latestPolicy = latestPolicy;
    policy = latestPolicy.get();
    observation = environment.reset(random);
  }

  @Override
  public ChunkBuilder.Step nextStep() {
    if (++stepCount % STEPS_PER_VERSION == 0) {
      policy = latestPolicy.get();
    }
    Action action = policy.explore(observation, random);
    Environment.Step result = environment.step(action.values());
    ChunkBuilder.Step step =
        new ChunkBuilder.Step(
            observation,
            action.values(),
            action.logProb(),
            result.reward(),
            result.observation(),
            result.terminated(),
            result.truncated());
    observation = result.endsEpisode() ? environment.reset(random) : result.observation();
    return step;
  }
}
