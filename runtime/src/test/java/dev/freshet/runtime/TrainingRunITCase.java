package dev.freshet.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrainingRunITCase {
  private static final Duration TIMEOUT = Duration.ofMinutes(3);
  private static final String CONFIG =
      """
      policy: cartpole
      env: CartPole-v1
      device: cpu
      algorithm: {name: dqn, batch_size: 16, network: {hidden: [16]}}
      replay: {min_size: 100, samples_per_insert: 4}
      """;

  @TempDir Path directory;

  /** Records messages, and completes {@link #firstUpdate} when the learner has made an update. */
  private static final class RecordingListener implements RunListener {
    final List<String> messages = new CopyOnWriteArrayList<>();
    final CompletableFuture<Long> firstUpdate = new CompletableFuture<>();

    @Override
    public void onMessage(String message) {
      messages.add(message);
    }

    @Override
    public void onProgress(RunProgress progress) {
      if (progress.getUpdates() > 0) {
        firstUpdate.complete(progress.getUpdates());
      }
    }
  }

  private static RunOptions createOptions(Path outputDirectory, RunListener listener) {
    return RunOptions.builder().outputDirectory(outputDirectory).listener(listener).build();
  }

  @Test
  void writesCompletePolicyAfterFrozenModuleIsDeleted() throws Exception {
    Path module =
        Files.copy(
            Path.of("../policy/src/test/resources/golden/eye.pt"), directory.resolve("eye.pt"));
    LearnerConfig config =
        ConfigLoader.parse(
"""
policy: camera
device: cpu
observation: {camera: {shape: [8, 10, 3], dtype: uint8}, state: {shape: [2]}}
action: {discrete: 2}
algorithm: {name: dqn, network: {module: {file: %s, features: 5, frozen: [backbone]}}}
"""
                .formatted(module));
    CompletableFuture<RunProgress> firstReport = new CompletableFuture<>();
    RunListener listener =
        new RunListener() {
          @Override
          public void onProgress(RunProgress progress) {
            firstReport.complete(progress);
          }
        };

    try (TrainingRun run =
        TrainingRun.start(config, createOptions(directory.resolve("run"), listener))) {
      firstReport.get(TIMEOUT.toSeconds(), TimeUnit.SECONDS);
      Files.delete(module);
      run.cancel();
      run.awaitCompletion(TIMEOUT);
    }

    PolicyFile policy =
        PolicyFile.decode(Files.readAllBytes(directory.resolve("run/policy.safetensors")));
    assertThat(policy.tensors().get("backbone.0.weight").values()).isNotEmpty();
  }

  @Test
  void cancelsResumesAndReproducesRunWithoutLeakingThreads() throws Exception {
    Set<Thread> initialThreads = Thread.getAllStackTraces().keySet();
    Path runDirectory = directory.resolve("run");
    RecordingListener listener = new RecordingListener();
    RunOptions options = createOptions(runDirectory, listener);
    LearnerConfig endlessConfig = ConfigLoader.parse(CONFIG);

    RunSummary cancelled;
    try (TrainingRun run = TrainingRun.start(endlessConfig, options)) {
      listener.firstUpdate.get(TIMEOUT.toSeconds(), TimeUnit.SECONDS);
      assertThatThrownBy(() -> TrainingRun.start(endlessConfig, options))
          .isInstanceOf(InputException.class)
          .hasMessageContaining("is in use by another run");
      assertThatThrownBy(() -> run.awaitCompletion(Duration.ofMillis(1)))
          .isInstanceOf(TimeoutException.class);
      run.cancel();
      cancelled = run.awaitCompletion(TIMEOUT);
    }
    assertThat(cancelled.getUpdates()).isPositive();
    assertThat(new RunDirectory(runDirectory).readConfig().threadCount()).isPresent();

    // The margin covers steps that the cancelled run left unread in the log.
    long totalSteps = cancelled.getEnvSteps() + 3000;
    LearnerConfig config = ConfigLoader.parse(CONFIG, "stop.env_steps=" + totalSteps);
    try (TrainingRun run = TrainingRun.start(config, options)) {
      RunSummary resumed = run.awaitCompletion(TIMEOUT);
      assertThat(resumed.getEnvSteps()).isGreaterThanOrEqualTo(totalSteps);
      assertThat(resumed.getUpdates()).isGreaterThan(cancelled.getUpdates());
      assertThat(Policy.load(run.getPolicyFile()).version()).isEqualTo(resumed.getVersion());
    }
    assertThat(listener.messages)
        .containsSubsequence("starting " + runDirectory, "resuming " + runDirectory);

    try (OfflineRun run =
        OfflineRun.start(
            config,
            OfflineSource.of(runDirectory),
            createOptions(directory.resolve("replay"), RunListener.NONE))) {
      assertThat(run.awaitCompletion(TIMEOUT).reproduced()).contains(true);
      assertThat(run.getPolicyFile())
          .hasSameBinaryContentAs(new RunDirectory(runDirectory).getPolicyFile());
    }

    // Kafka and Flink keep a few daemon threads for the life of the JVM, which all runs share.
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (!initialThreads.contains(thread)
          && (!thread.isDaemon() || thread.getName().matches("freshet-.*|kafka-.*|flink-.*"))) {
        assertThat(thread.join(Duration.ofSeconds(10))).as("%s has ended", thread).isTrue();
      }
    }
  }
}
