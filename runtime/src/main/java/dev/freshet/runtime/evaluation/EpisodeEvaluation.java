package dev.freshet.runtime.evaluation;

import dev.freshet.environments.PolicyEvaluator;
import dev.freshet.policy.Policy;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.StepRecorder;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.util.AtomicFileWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * Runs a policy for a number of episodes.
 *
 * @param policy the policy to evaluate
 * @param env the environment
 * @param episodeCount the number of episodes
 * @param maxSteps the step count at which an episode is truncated
 * @param seed determines the initial states, which differ from those of training
 * @param explore whether the policy uses its exploration instead of acting greedily
 */
public record EpisodeEvaluation(
    Policy policy, Config.Env env, int episodeCount, int maxSteps, long seed, boolean explore) {
  /**
   * The outcome of each episode.
   *
   * @param returns the episode returns
   * @param lengths the episode lengths, in steps
   */
  public record ReturnStats(List<Double> returns, List<Integer> lengths) {
    public double mean() {
      return returns.stream().mapToDouble(value -> value).average().orElseThrow();
    }

    /** Returns the population standard deviation. */
    public double standardDeviation() {
      double mean = mean();
      return Math.sqrt(
          returns.stream().mapToDouble(value -> (value - mean) * (value - mean)).sum()
              / returns.size());
    }

    public double min() {
      return Collections.min(returns);
    }

    public double max() {
      return Collections.max(returns);
    }
  }

  /** Runs the episodes. */
  public ReturnStats runEpisodes() {
    return runEpisodes(_ -> {});
  }

  private ReturnStats runEpisodes(Consumer<ChunkBuilder.Step> stepHandler) {
    List<Integer> lengths = new ArrayList<>();
    AtomicInteger stepCount = new AtomicInteger();
    double[] returns =
        PolicyEvaluator.evaluateReturns(
            policy,
            env,
            episodeCount,
            maxSteps,
            seed,
            explore,
            stepHandler.andThen(step -> {
              stepCount.incrementAndGet();
              if (step.terminated() || step.truncated()) {
                lengths.add(stepCount.getAndSet(0));
              }
            }));
    return new ReturnStats(Arrays.stream(returns).boxed().toList(), lengths);
  }

  /**
   * Runs the episodes, and records their steps.
   *
   * @param file a {@code .csv}, {@code .jsonl}, {@code .avro} or {@code .parquet} file that does
   *     not exist yet
   */
  public ReturnStats recordEpisodes(Path file) {
    RecordingFormat format = RecordingFormat.fromFileName(file);
    if (Files.exists(file)) {
      throw new InputException(
          file
              + " exists, and a recording is never overwritten; delete it, or --record to another file");
    }
    return AtomicFileWriter.write(
        file,
        out -> {
          StepRecorder recorder = new StepRecorder(out, format, policy.spaces(), true);
          ReturnStats stats = runEpisodes(recorder::addStep);
          recorder.flush();
          return stats;
        });
  }
}
