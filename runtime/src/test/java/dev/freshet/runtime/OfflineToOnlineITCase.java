package dev.freshet.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.FailureException;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.storage.RunDirectory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OfflineToOnlineITCase {
  private static final Duration TIMEOUT = Duration.ofMinutes(3);
  private static final int STEP_COUNT = 300;
  private static final String CONFIG =
      """
      policy: p
      env: Pendulum-v1
      evaluation: none
      algorithm: {batch_size: 16, network: {hidden: [16]}}
      replay: {capacity: 400, min_size: 10, samples_per_insert: 4}
      """;

  @TempDir Path directory;

  /** No episode terminates. Action 0 earns 0, action 0.1 earns 1, and no other action is logged. */
  private Path writeRecording() throws IOException {
    Stream<String> rows =
        IntStream.range(0, STEP_COUNT)
            .mapToObj(i -> "%d,1,0,0,%s,%d,1,0,0,false,true".formatted(i, i % 2 / 10.0, i % 2));
    String header =
        "episode,obs_0,obs_1,obs_2,action,reward,next_obs_0,next_obs_1,next_obs_2,terminated,truncated";
    return Files.write(
        directory.resolve("steps.csv"), Stream.concat(Stream.of(header), rows).toList());
  }

  private RunOptions.Builder createOptions(String name) {
    return RunOptions.builder().outputDirectory(directory.resolve(name));
  }

  private RunSummary trainOffline(LearnerConfig config, Path source, String name) throws Exception {
    try (OfflineRun run =
        OfflineRun.start(config, OfflineSource.of(source), createOptions(name).build())) {
      return run.awaitCompletion(TIMEOUT);
    }
  }

  private static LearnerConfig createSacConfig(int envSteps) {
    return ConfigLoader.parse(CONFIG, "algorithm.name=sac", "stop.env_steps=" + envSteps);
  }

  private static RunSummary trainOnline(int envSteps, RunOptions.Builder options) throws Exception {
    try (TrainingRun run = TrainingRun.start(createSacConfig(envSteps), options.build())) {
      return run.awaitCompletion(TIMEOUT);
    }
  }

  @Test
  void fineTuningKeepsDatasetThroughResumeAndIsReproducible() throws Exception {
    Path recording = writeRecording();
    Path expert =
        Files.write(
            directory.resolve("expert.csv"),
            Files.readAllLines(recording).stream()
                .limit(21)
                .map(row -> row.replace("false,true", "true,false"))
                .toList());
    int stepCount = STEP_COUNT + 20;
    trainOffline(
        ConfigLoader.parse(CONFIG, "algorithm.name=iql", "demonstrations=[" + expert + "]"),
        recording,
        "iql");
    Path initial = directory.resolve("iql");

    RunSummary first = trainOnline(50, createOptions("sac").initialPolicy(initial));
    assertThat(first.progress().getDemonstrations()).isEqualTo(stepCount);

    Files.writeString(recording, Files.readString(recording).replace("0.1", "0.2"));
    int envSteps = (int) first.getEnvSteps() + 50;
    RunSummary resumed = trainOnline(envSteps, createOptions("sac"));
    assertThat(resumed.getUpdates()).isGreaterThan(first.getUpdates());
    assertThat(resumed.progress().getDemonstrations()).isEqualTo(stepCount);
    assertThat(
            new RunDirectory(directory.resolve("sac"))
                .readLearnerConfig()
                .replay()
                .experts()
                .capacity())
        .isEqualTo(100 + stepCount);

    RunSummary reproduction =
        trainOffline(createSacConfig(envSteps), directory.resolve("sac"), "reproduction");
    assertThat(reproduction.toJson().get("reproduced").asBoolean()).isTrue();

    List<String> warnings = new CopyOnWriteArrayList<>();
    RunListener listener =
        new RunListener() {
          @Override
          public void onWarning(String message) {
            warnings.add(message);
          }
        };
    RunSummary withoutDataset =
        trainOnline(20, createOptions("other").initialPolicy(initial).listener(listener));
    assertThat(withoutDataset.progress().getDemonstrations()).isZero();
    assertThat(warnings)
        .anySatisfy(
            warning -> assertThat(warning).contains("steps.csv", "changed since that replay"));
  }

  @Test
  void divergingSacFailsAndNamesIqlWhichStaysInRange() throws Exception {
    Path recording = writeRecording();
    String config =
        CONFIG
            .replace(
                "batch_size: 16",
                "batch_size: 16, critics: 1, tau: 0.5, gamma: 0.9, learning_rate: 0.01")
            .replace("samples_per_insert: 4", "samples_per_insert: 0, extra_updates: 2000");

    assertThatThrownBy(
            () -> trainOffline(ConfigLoader.parse(config, "algorithm.name=sac"), recording, "sac"))
        .isInstanceOf(FailureException.class)
        .hasMessageContainingAll("Q-values have diverged", "algorithm.name=iql");
    assertThat(directory.resolve("sac/policy.safetensors")).doesNotExist();

    RunSummary summary =
        trainOffline(ConfigLoader.parse(config, "algorithm.name=iql"), recording, "iql");
    assertThat(summary.progress().getMetrics().get("q_value")).isBetween(5f, 10f);
  }
}
