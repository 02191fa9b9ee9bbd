package dev.freshet.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.admin.ControlClient;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.wire.Verb;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.io.file.PathUtils;

/**
 * A small finished run, whose copies can be resumed.
 *
 * @param recording the source of an offline run
 */
record StoredRunFixture(
    Path root, LearnerConfig config, Path initialPolicy, Optional<Path> recording) {
  private static final Duration TIMEOUT = Duration.ofMinutes(3);
  private static final String CONFIG =
      """
      policy: p
      env: CartPole-v1
      device: cpu
      # Flink keeps the state of a smaller network inside the checkpoint's metadata file.
      algorithm: {name: dqn, batch_size: 8, network: {hidden: [64, 64]}}
      replay: {min_size: 50, samples_per_insert: 2}
      actors: {count: 3}
      topics: {partitions: 2}
      saves: {every: 40}
      """;

  /** Records the warnings of a run. */
  static class WarningRecorder implements RunListener {
    final List<String> warnings = new CopyOnWriteArrayList<>();

    @Override
    public void onWarning(String warning) {
      warnings.add(warning);
    }
  }

  /**
   * Trains in two sessions, with a config change and commands between their steps, so that only the
   * journal's order gives the same result. {@link #getFirstSession} is a copy made in between.
   */
  static StoredRunFixture createOnlineRun(Path directory, String storage) throws Exception {
    LearnerConfig firstConfig =
        ConfigLoader.parse(CONFIG, "replay.storage=" + storage, "stop.env_steps=200");
    Path root = directory.resolve("run");
    Path initialPolicy = writeInitialPolicy(directory, firstConfig);
    new StoredRunFixture(root, firstConfig, initialPolicy, Optional.empty())
        .runIn(root, RunListener.NONE);
    StoredRunFixture fixture =
        new StoredRunFixture(
            root,
            ConfigLoader.parse(
                CONFIG,
                "replay.storage=" + storage,
                "stop.env_steps=400",
                "algorithm.learning_rate=0.01"),
            initialPolicy,
            Optional.empty());
    fixture.copyTo(fixture.getFirstSession());
    RunSummary summary =
        fixture.runIn(
            root,
            new RunListener() {
              @Override
              public void onMessage(String message) {
                if (message.startsWith("Kafka is at")) {
                  try (ControlClient control =
                      new ControlClient(
                          new RunDirectory(root).resolveLiveTopics(new KafkaOptions()), "p")) {
                    // The response to TRAIN waits for a checkpoint, which this thread would have to
                    // trigger.
                    control.submitCommand(Verb.TRAIN, "7");
                    control.executeCommand(Verb.SET, "algorithm.gamma=0.5", TIMEOUT);
                  } catch (InterruptedException e) {
                    throw new AssertionError(e);
                  }
                }
              }
            });
    assertThat(summary.getUpdates()).isEqualTo((400 - 50) / 4 + 7);
    return fixture;
  }

  static StoredRunFixture createOfflineRun(Path directory, String storage) throws Exception {
    LearnerConfig config =
        ConfigLoader.parse(
            CONFIG,
            "replay.storage=" + storage,
            "replay.extra_updates=2000",
            "saves.every=1000",
            "checkpoints.interval=100ms");
    Random random = new Random(0);
    StringBuilder rows = new StringBuilder();
    for (int episode = 0; episode < 200; episode++) {
      String observation = "[%s, 0, 0, 0]".formatted(random.nextFloat());
      rows.append(
          "{\"episode\": %s, \"obs\": %s, \"action\": %s, \"reward\": 1, \"next_obs\": %s, \"terminated\": true, \"truncated\": false}\n"
              .formatted(episode, observation, random.nextInt(2), observation));
    }
    StoredRunFixture fixture =
        new StoredRunFixture(
            directory.resolve("run"),
            config,
            writeInitialPolicy(directory, config),
            Optional.of(Files.writeString(directory.resolve("steps.jsonl"), rows)));
    fixture.runIn(fixture.root, RunListener.NONE);
    return fixture;
  }

  private static Path writeInitialPolicy(Path directory, LearnerConfig config) throws IOException {
    try (Learner learner = new Learner(LearnerConfig.parse(config.yaml(), "seed=99"))) {
      return Files.write(
          Files.createDirectories(directory).resolve("start.safetensors"),
          learner.exportPolicy().encode());
    }
  }

  Path getFirstSession() {
    return root.resolveSibling("first-session");
  }

  Path copyTo(Path target) throws IOException {
    PathUtils.copyDirectory(root, target);
    return target;
  }

  RunSummary runIn(Path directory, RunListener listener) throws Exception {
    return runIn(directory, config, RunOptions.builder().listener(listener));
  }

  RunSummary runIn(Path directory, LearnerConfig runConfig, RunOptions.Builder builder)
      throws Exception {
    RunOptions options = builder.outputDirectory(directory).initialPolicy(initialPolicy).build();
    try (LocalRun run =
        recording.isPresent()
            ? OfflineRun.start(runConfig, OfflineSource.of(recording.get()), options)
            : TrainingRun.start(runConfig, options)) {
      return run.awaitCompletion(TIMEOUT);
    }
  }

  /** Asserts that {@code directory} has this run's final policy and saved models, byte for byte. */
  void assertSameResults(Path directory) throws IOException {
    assertThat(directory.resolve("policy.safetensors"))
        .hasSameBinaryContentAs(root.resolve("policy.safetensors"));
    assertThat(computeDigests(directory.resolve("saves")))
        .isNotEmpty()
        .isEqualTo(computeDigests(root.resolve("saves")));
  }

  /** Lists the files below {@code directory} by relative path, in sorted order. */
  static List<String> listFiles(Path directory) throws IOException {
    try (Stream<Path> files = Files.walk(directory)) {
      return files
          .filter(Files::isRegularFile)
          .map(file -> directory.relativize(file).toString())
          .sorted()
          .toList();
    }
  }

  static Map<String, String> computeDigests(Path directory) throws IOException {
    Map<String, String> digests = new TreeMap<>();
    for (String name : listFiles(directory)) {
      digests.put(name, DigestUtils.sha256Hex(Files.readAllBytes(directory.resolve(name))));
    }
    return digests;
  }
}
