package dev.freshet.cli;

import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Topics;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.UUID;
import org.junit.jupiter.api.Test;

class LargeStateITCase {

  /** The replay buffer holds 340 MB, and the heap is 256 MB. */
  @Test
  void diskReplayLargerThanHeapSurvivesProcessKill() throws Exception {
    LearnerConfig config =
        TestRecords.createConfig(
            "observation.shape=[84, 84]",
            "replay.capacity=12000",
            "replay.samples_per_insert=0.1",
            "algorithm.n_step=2",
            "checkpoints.interval=1s");
    List<Chunk> chunks = TestRecords.generateChunks(config, "s", 14_000, OptionalLong.empty());
    Path file = Files.writeString(createTempDirectory().resolve("c.yaml"), config.yaml());
    Path runDirectory = createTempDirectory();

    List<String> heapOptions =
        List.of("-Xmx256m", "-XX:+ExitOnOutOfMemoryError", CliProcess.ENABLE_C2);
    try (CliProcess rejected = new CliProcess(heapOptions, "train", file, "--out", runDirectory)) {
      assertThat(rejected.awaitExitCode()).isEqualTo(2);
      assertThat(rejected.readStderr()).contains("set replay.storage to disk");
    }

    Object[] train = {
      "train",
      file,
      "--out",
      runDirectory,
      "--set",
      "replay.storage=disk",
      "--set",
      "stop.env_steps=14000"
    };
    Topics topics;
    try (CliProcess killed = new CliProcess(heapOptions, train)) {
      killed.awaitStderr("waiting for actors");
      topics = new RunDirectory(runDirectory).resolveLiveTopics(new KafkaOptions());
      TestRecords.sendChunks(topics, chunks.subList(0, 1600));
      Await.withDefaults()
          .pollInterval(Duration.ofMillis(500))
          .until(() ->
              LearnerStatus.readOnce(topics, "p")
                  .vitals()
                  .filter(vitals -> vitals.getCheckpointed().equals(List.of(1600L)))
                  .isPresent());
    }
    Path orphan =
        Files.writeString(
            runDirectory.resolve("checkpoints/shared/" + UUID.randomUUID()),
            "left by an incomplete checkpoint");
    try (CliProcess resumed = new CliProcess(heapOptions, train)) {
      resumed.awaitStderr("waiting for actors");
      TestRecords.sendChunks(topics, chunks.subList(1600, chunks.size()));
      assertThat(resumed.awaitJson().at("/ledger/admitted").asInt()).isEqualTo(14_000);
    }
    assertThat(orphan).doesNotExist();
    assertThat(runDirectory.resolve(RunDirectory.POLICY_FILE_NAME))
        .hasBinaryContent(
            TestRecords.trainReferencePolicy(
                LearnerConfig.parse(config.yaml(), "replay.storage=disk"), chunks));
  }
}
