package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.SharedClusterExtension.createJobTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assumptions.assumeThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.SourceManifest;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Verb;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ReplayITCase {
  private static Path getPolicyFile(Path runDirectory) {
    return runDirectory.resolve(RunDirectory.POLICY_FILE_NAME);
  }

  private static void applyCommands(Path runDirectory, String... commands)
      throws InterruptedException {
    try (ControlClient control =
        new ControlClient(
            new RunDirectory(runDirectory).resolveLiveTopics(new KafkaOptions()), "cartpole")) {
      for (String command : commands) {
        String[] tokens = (command + " ").split(" ", 2);
        assertThat(
                control
                    .executeCommand(
                        Verb.valueOf(tokens[0]), tokens[1].strip(), Await.DEFAULT_TIMEOUT)
                    .getOutcome())
            .isEqualTo(Outcome.APPLIED);
      }
    }
  }

  /** The run has stale steps and an initial policy, and is resumed with a changed config. */
  @Test
  void reproducesLiveRunWithCommandsAndProcessKill() throws Exception {
    Path runDirectory = createTempDirectory();
    Path config =
        Files.writeString(
            createTempDirectory().resolve("c.yaml"),
            """
            policy: cartpole
            env: CartPole-v1
            algorithm: {name: dqn, batch_size: 32, n_step: 3, network: {hidden: [8]}}
            replay: {selector: prioritized, min_size: 100, samples_per_insert: 8}
            staleness: {max_lag: 100}
            actors: {count: 3}
            topics: {partitions: 3}
            """);
    Path initial =
        Files.write(
            config.resolveSibling("i.safetensors"),
            TestRecords.trainReferencePolicy(
                TestRecords.createConfig(), TestRecords.generateChunks("s", 80)));
    try (CliProcess killed =
        CliProcess.startWithTestKernels(
            "train", config, "--out", runDirectory, "--init", initial)) {
      killed.awaitSteps(runDirectory, 2000);
      TestRecords.sendChunks(
          new RunDirectory(runDirectory).resolveLiveTopics(new KafkaOptions()),
          TestRecords.generateChunks("cartpole", "old", 80, OptionalLong.of(0)));
      applyCommands(runDirectory, "SAVE early", "PAUSE", "TRAIN 50", "RESUME");
      killed.awaitSteps(runDirectory, 6000);
      applyCommands(runDirectory, "SET algorithm.gamma=0.9", "ROLLBACK early");
      killed.awaitSteps(runDirectory, CliProcess.getReceivedSteps(runDirectory) + 3000);
    }
    JsonNode live;
    try (CliProcess resumed =
        CliProcess.startWithTestKernels(
            "train", config, "--out", runDirectory, "--set", "algorithm.learning_rate=0.002")) {
      resumed.awaitSteps(runDirectory, 0);
      resumed.awaitSteps(runDirectory, CliProcess.getReceivedSteps(runDirectory) + 4000);
      resumed.process.destroy();
      live = resumed.awaitJson();
    }
    Map<Path, FileTime> before = TestFiles.listModificationTimes(runDirectory);
    Path replayDirectory = createTempDirectory();

    JsonNode replayed =
        runForJson(
            "replay",
            runDirectory.resolve("config.yaml"),
            "--from",
            runDirectory,
            "--out",
            replayDirectory);

    assertThat(getPolicyFile(replayDirectory)).hasSameBinaryContentAs(getPolicyFile(runDirectory));
    assertThat(replayed.get("reproduced").asBoolean()).isTrue();
    assertThat(replayed.get("ledger")).isEqualTo(live.get("ledger"));
    assertThat(live.at("/ledger/stale").asLong()).isPositive();
    assertThat(TestFiles.listModificationTimes(runDirectory)).isEqualTo(before);
  }

  /** The source topic grows between the kill and the resume. */
  @Test
  void resumedTopicReplayMatchesReferenceLearner() throws Exception {
    LearnerConfig config =
        TestRecords.createConfig(
            "checkpoints.interval=200ms",
            "replay.samples_per_insert=12",
            "staleness.max_lag=10",
            "replay.extra_updates=500");
    List<Chunk> fresh = TestRecords.generateChunks("other", "s", 24_000, OptionalLong.of(100));
    Topics topics = createJobTopics();
    TestRecords.sendChunks(
        topics,
        Stream.of(
                fresh,
                TestRecords.generateChunks("other", "old", 80, OptionalLong.of(89)),
                TestRecords.generateChunks("p", 80))
            .flatMap(List::stream)
            .toList());
    Path runDirectory = createTempDirectory();
    Object[] replay = {
      "replay",
      Files.writeString(createTempDirectory().resolve("c.yaml"), config.yaml()),
      "--from",
      "kafka://" + topics.servers() + "/" + topics.transitions(),
      "--policy",
      "other",
      "--out",
      runDirectory
    };
    try (CliProcess killed = CliProcess.startWithTestKernels(replay)) {
      killed.awaitStderr("ETA");
      try (ControlClient control =
          new ControlClient(
              new RunDirectory(runDirectory).resolveLiveTopics(new KafkaOptions()), "p")) {
        assertThat(control.executeCommand(Verb.PAUSE, "", Await.DEFAULT_TIMEOUT).getOutcome())
            .isEqualTo(Outcome.REFUSED);
        waitUntil(() ->
            control
                .getProgressTracker()
                .getLatestProgress()
                .filter(progress -> progress.getUpdates() > 4000)
                .isPresent());
      }
      waitUntil(() -> new RunDirectory(runDirectory).hasCheckpoint());
    }
    assertThat(getPolicyFile(runDirectory)).doesNotExist();

    TestRecords.sendChunks(
        topics, TestRecords.generateChunks("other", "late", 80, OptionalLong.empty()));

    JsonNode summary = runForJson(replay);

    assertThat(summary.get("ledger").toString())
        .isEqualTo(
            "{\"received\":24080,\"admitted\":24000,\"stale\":80,\"duplicate\":0,\"invalid\":0}");
    assertThat(getPolicyFile(runDirectory))
        .hasBinaryContent(
            TestRecords.trainReferencePolicy(config, TestRecords.generateChunks("s", 24_000)));
    assertThat(SourceManifest.readFrom(new RunDirectory(runDirectory)).orElseThrow().offsets())
        .containsExactly(new OffsetRange(0, 0, 3020));
    assertThat(TestRecords.readRecords(topics, topics.weights())).isEmpty();
    assertThat(
            runInProcess(Stream.concat(Stream.of(replay), Stream.of("--seed", "1")).toArray())
                .getValidationError())
        .contains("that replay began with another seed");
  }

  @Test
  void reproducesAndPartiallyReplaysRunOnExternalBrokers() throws Exception {
    Topics topics = allocateTopics();
    Path runDirectory = createTempDirectory();
    LearnerConfig config =
        TestRecords.createConfig(
            "env=CartPole-v1",
            "actors.count=1",
            "stop.env_steps=400",
            "topics.prefix=" + topics.prefix());
    Path file = Files.writeString(createTempDirectory().resolve("c.yaml"), config.yaml());
    runForJson("train", file, "--kafka", topics.servers(), "--out", runDirectory);
    assertThat(
            runForJson("replay", file, "--from", runDirectory, "--out", createTempDirectory())
                .get("reproduced")
                .asBoolean())
        .isTrue();

    Path partialDirectory = createTempDirectory();
    int first =
        Chunk.decode(TestRecords.readRecords(topics, topics.transitions()).get(0).value()).steps();
    assertThat(
            runForJson(
                    "replay",
                    file,
                    "--from",
                    runDirectory,
                    "--offsets",
                    "1..",
                    "--out",
                    partialDirectory)
                .get("env_steps")
                .asInt())
        .isEqualTo(400 - first);

    Path source = new RunDirectory(partialDirectory).getManifestFile();
    Files.writeString(source, Files.readString(source).replace("\"format\" : 1", "\"format\" : 2"));
    assertThat(
            runInProcess("replay", file, "--from", runDirectory, "--out", partialDirectory)
                .getValidationError())
        .contains("that this Freshet can read");
  }

  @Test
  void behaviorCloningOfExpertRecordingIsDeterministic() throws Exception {
    String data = System.getProperty("freshet.data");
    assumeThat(data).as("-Dfreshet.data names the directory of cartpole-expert.csv").isNotNull();
    List<Path> runs = List.of(createTempDirectory(), createTempDirectory());
    for (Path runDirectory : runs) {
      assertThat(
              runForJson(
                      "replay",
                      "../examples/cartpole-bc.yaml",
                      "--from",
                      Path.of(data, "cartpole-expert.csv"),
                      "--out",
                      runDirectory)
                  .at("/ledger/admitted")
                  .asLong())
          .isEqualTo(26_964);
    }

    assertThat(getPolicyFile(runs.get(0))).hasSameBinaryContentAs(getPolicyFile(runs.get(1)));
    assertThat(
            runForJson("evaluate", runs.get(0), "--env", "CartPole-v1", "--episodes", 20)
                .get("mean_return")
                .asDouble())
        .isGreaterThanOrEqualTo(450);
  }
}
