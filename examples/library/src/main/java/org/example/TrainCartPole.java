package org.example;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.runtime.ConfigLoader;
import dev.freshet.runtime.RunOptions;
import dev.freshet.runtime.RunSummary;
import dev.freshet.runtime.TrainingRun;
import java.nio.file.Path;
import java.util.Arrays;

/** Trains a config, and acts with the resulting policy. Usage: {@code CONFIG [KEY=VALUE...]}. */
public final class TrainCartPole {
  private TrainCartPole() {}

  public static void main(String[] args) throws Exception {
    LearnerConfig config =
        ConfigLoader.load(Path.of(args[0]), Arrays.copyOfRange(args, 1, args.length));
    RunOptions options = RunOptions.builder().outputDirectory(Path.of("runs/cartpole")).build();
    try (TrainingRun run = TrainingRun.start(config, options)) {
      RunSummary summary = run.awaitCompletion();
      System.out.println(summary.toJson());

      float[] poleLeaningRight = {0, 0, 0.1f, 0.5f};
      System.out.println(
          "action: " + Policy.load(run.getPolicyFile()).act(poleLeaningRight).index());
    }
  }
}
