package dev.freshet.runtime;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.cluster.CheckpointFinder;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.storage.PolicyLocation;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.transfer.StepImporter;
import dev.freshet.testkit.Await;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LogTrimmingITCase {
  private static final String CONFIG =
      """
      policy: p
      observation: {shape: [1000]}
      action: {discrete: 2}
      device: cpu
      algorithm: {name: dqn, batch_size: 4, network: {hidden: [1]}}
      replay: {capacity: 100, min_size: 10, samples_per_insert: 0.1}
      weights: {publish_interval: 10s}
      checkpoints: {interval: 200ms}
      log: {max_size: 1MB}
      """;
  private static final int STEPS_PER_FILE = 100;

  @TempDir Path directory;

  private final List<String> messages = new CopyOnWriteArrayList<>();

  private RunOptions createOptions(Path outputDirectory) {
    return RunOptions.builder()
        .outputDirectory(outputDirectory)
        .listener(
            new RunListener() {
              @Override
              public void onMessage(String message) {
                messages.add(message);
              }
            })
        .build();
  }

  /** Imports 800 kB of incompressible steps, and returns the number that were not stored yet. */
  private long importSteps(RunDirectory run, int seed) throws Exception {
    Random random = new Random(seed);
    StringBuilder rows = new StringBuilder();
    for (int episode = 0; episode < STEPS_PER_FILE; episode++) {
      String observation = Arrays.toString(random.ints(1000, 0, 1 << 23).toArray());
      rows.append(
          "{\"episode\": %s, \"obs\": %s, \"action\": 0, \"reward\": 1, \"next_obs\": %2$s, \"terminated\": true, \"truncated\": false}\n"
              .formatted(episode, observation));
    }
    Path file = Files.writeString(directory.resolve("steps.jsonl"), rows);
    PolicyLocation location =
        new PolicyLocation(
            "p",
            Optional.empty(),
            Optional.of(run),
            () -> run.resolveLiveTopics(new KafkaOptions()));
    return StepImporter.importFile(file, UTF_8, location, new StepImporter.Listener() {})
        .storedSteps();
  }

  private static boolean isTrimmed(Path run, String topic) {
    return !Files.exists(run.resolve("kafka/freshet." + topic + "-0/" + "0".repeat(20) + ".log"));
  }

  private static List<Path> listCheckpoints(Path run) throws IOException {
    return CheckpointFinder.listLatestFirst(run.resolve("checkpoints")).stream()
        .filter(checkpoint -> Files.exists(checkpoint.resolve("_metadata")))
        .toList();
  }

  @Test
  void freesDiskSpaceAndRecoversFromDamagedCheckpoint() throws Exception {
    RunDirectory run = new RunDirectory(directory.resolve("run"));
    Path root = run.root();
    RunSummary summary;
    try (TrainingRun training =
        TrainingRun.start(ConfigLoader.parse(CONFIG), createOptions(root))) {
      Await.withDefaults()
          .until(() -> messages.stream().anyMatch(message -> message.startsWith("Kafka is at")));
      AtomicInteger fileCount = new AtomicInteger();
      Await.withDefaults()
          .until(() ->
              importSteps(run, fileCount.getAndIncrement()) == STEPS_PER_FILE
                  && isTrimmed(root, "transitions"));
      assertThat(importSteps(run, 0))
          .as("steps of a trimmed import that are stored again")
          .isZero();
      training.cancel();
      summary = training.awaitCompletion();
      assertThat(summary.progress().getLedger().getAdmitted())
          .isEqualTo((long) STEPS_PER_FILE * fileCount.get());
    }
    byte[] expectedPolicy = Files.readAllBytes(run.getPolicyFile());
    LearnerConfig finished = ConfigLoader.parse(CONFIG, "stop.env_steps=1");

    Files.writeString(listCheckpoints(root).getFirst().resolve("_metadata"), "damaged");
    RunSummary recovered = TrainingRun.start(finished, createOptions(root)).awaitCompletion();
    assertThat(messages).anyMatch(message -> message.startsWith("recovering "));
    assertThat(recovered.progress().getLedger()).isEqualTo(summary.progress().getLedger());
    assertThat(run.getPolicyFile()).hasBinaryContent(expectedPolicy);

    for (Path checkpoint : listCheckpoints(root)) {
      Files.writeString(checkpoint.resolve("_metadata"), "damaged");
    }
    assertThatThrownBy(() -> TrainingRun.start(finished, createOptions(root)).awaitCompletion())
        .hasMessageContaining("no checkpoint is intact and the earlier steps were trimmed");
  }
}
