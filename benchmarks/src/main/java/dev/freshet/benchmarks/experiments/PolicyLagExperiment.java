package dev.freshet.benchmarks.experiments;

import static java.util.Objects.requireNonNull;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.SvgLineChart;
import dev.freshet.environments.Environment;
import dev.freshet.environments.Environments;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.policy.Action;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.config.ConfigFile;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/**
 * Measures the effect of policy lag on the return, for several values of {@code staleness.max_lag}.
 * Four of eight environments use weights that lag by a fixed number of versions. The learner runs
 * without Kafka or Flink, so the lag is exact and runs are reproducible.
 */
public final class PolicyLagExperiment {
  private static final List<Integer> POLICY_LAGS = List.of(0, 2, 8, 32, 128, 512);
  private static final List<String> MAX_LAG_VALUES = List.of("none", "1", "16", "64");
  private static final int SEED_COUNT = 8;
  private static final int ENVIRONMENT_COUNT = 8;

  private PolicyLagExperiment() {}

  public static void run(BenchmarkContext context) throws IOException {
    Map<String, Map<String, List<Double>>> panels = new LinkedHashMap<>();
    panels.put("PPO", measureReturnsByLimit(context, "cartpole-ppo", 50_000));
    panels.put("IMPALA", measureReturnsByLimit(context, "cartpole-impala", 200_000));
    Files.writeString(
        context.projectRoot().resolve("docs/delays.svg"),
        SvgLineChart.renderSvg(panels, POLICY_LAGS, "delay of half the actors, in versions", 500));
  }

  private static Map<String, List<Double>> measureReturnsByLimit(
      BenchmarkContext context, String example, int steps) {
    Map<String, List<Double>> returnsByLimit = new LinkedHashMap<>();
    for (String limit : MAX_LAG_VALUES) {
      List<Double> returns = new ArrayList<>();
      for (int lag : POLICY_LAGS) {
        // A limit above the lag drops no steps, so the result equals that of max_lag=none.
        boolean dropsNothing = !limit.equals("none") && lag + 1 <= Integer.parseInt(limit);
        returns.add(
            dropsNothing
                ? requireNonNull(returnsByLimit.get("max_lag none")).get(returns.size())
                : IntStream.range(0, SEED_COUNT)
                    .mapToDouble(seed ->
                        trainWithLag(createConfig(context, example, seed, limit), steps, lag))
                    .average()
                    .orElseThrow());
      }
      returnsByLimit.put("max_lag " + limit, returns);
      for (int index = 0; index < returns.size(); index++) {
        context
            .results()
            .recordValue(
                example + ", max_lag " + limit,
                "Delay " + POLICY_LAGS.get(index),
                "",
                returns.get(index));
      }
    }
    return returnsByLimit;
  }

  private static LearnerConfig createConfig(
      BenchmarkContext context, String example, int seed, String limit) {
    return LearnerConfig.read(
        ConfigFile.read(
            context.projectRoot().resolve("examples/" + example + ".yaml"),
            List.of("seed=" + seed, "staleness.max_lag=" + limit)),
        Environments.spaces());
  }

  /**
   * Returns the mean episode return of the environments without lag, over the last quarter of all
   * steps, including dropped steps.
   */
  private static double trainWithLag(LearnerConfig config, int steps, int lag) {
    RandomGenerator random = new SplittableRandom(config.general().seed());
    DoubleSummaryStatistics returns = new DoubleSummaryStatistics();
    try (Learner learner = new Learner(config)) {
      List<Policy> versions = new ArrayList<>();
      List<SimulatedActor> actors =
          IntStream.range(0, ENVIRONMENT_COUNT)
              .mapToObj(i -> new SimulatedActor(config, "s" + i, learner, random))
              .toList();
      for (int step = 0; step < steps; step++) {
        while (learner.hasPendingUpdates()) {
          learner.runUpdate();
        }
        if (versions.isEmpty() || versions.getLast().version() < learner.getVersion()) {
          versions.add(new Policy(learner.exportPolicy()));
        }
        boolean lagging = step % ENVIRONMENT_COUNT < ENVIRONMENT_COUNT / 2;
        OptionalDouble episodeReturn =
            actors
                .get(step % ENVIRONMENT_COUNT)
                .stepEnvironment(
                    versions.get(Math.max(0, versions.size() - 1 - (lagging ? lag : 0))));
        if (!lagging && step >= steps * 3 / 4) {
          episodeReturn.ifPresent(returns);
        }
      }
    }
    return returns.getAverage();
  }

  private static final class SimulatedActor {
    private final Environment environment;
    private final ChunkBuilder builder;
    private final RandomGenerator random;
    private float[] observation;
    private double accumulatedReward;

    SimulatedActor(LearnerConfig config, String session, Learner learner, RandomGenerator random) {
      this.random = random;
      environment = Environments.create(config.general().env().orElseThrow());
      builder =
          new ChunkBuilder(
              new Chunk.Origin("bench", session, session),
              environment.spaces(),
              ChunkBuilder.DEFAULT_STEPS,
              chunk ->
                  learner.processInput(
                      new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true)));
      observation = environment.reset(random);
    }

    /** Executes one step, and returns the episode's return if the episode ended. */
    OptionalDouble stepEnvironment(Policy policy) {
      Action action = policy.explore(observation, random);
      Environment.Step step = environment.step(action.values());
      builder.addStep(
          new ChunkBuilder.Step(
              observation,
              action.values(),
              action.logProb(),
              step.reward(),
              step.observation(),
              step.terminated(),
              step.truncated()),
          OptionalLong.of(policy.version()));
      double sum = accumulatedReward + step.reward();
      accumulatedReward = step.endsEpisode() ? 0 : sum;
      observation = step.endsEpisode() ? environment.reset(random) : step.observation();
      return step.endsEpisode() ? OptionalDouble.of(sum) : OptionalDouble.empty();
    }
  }
}
