package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.junit.jupiter.api.Test;

class ImportITCase {
  private static final LearnerConfig CONFIG =
      TestRecords.createConfig("topics.partitions=3", "checkpoints.interval=200ms");

  private static Path writeRecording(int steps) throws IOException {
    StringBuilder text =
        new StringBuilder(
            "episode,obs_0,obs_1,obs_2,obs_3,action,reward,next_obs_0,next_obs_1,next_obs_2,next_obs_3,terminated,truncated\n");
    for (int step = 0; step < steps; step++) {
      text.append(
          "%d,%d.0,0.0,0.0,0.5,%d,500.0,%d.0,0.0,0.0,0.5,%b,false\n"
              .formatted(step / 10, step, step % 2, step + 1, step % 10 == 9));
    }
    return Files.writeString(createTempDirectory().resolve("steps.csv"), text);
  }

  private static CliInvocation runOnTopics(Topics topics, Object... arguments) {
    return runInProcess(
        Stream.concat(
                Stream.of(arguments),
                Stream.of(
                    "--kafka", topics.servers(), "--prefix", topics.prefix(), "--policy", "p"))
            .toArray());
  }

  @Test
  void importsFileOnceIntoLiveJobAndExportsStepsAndWeights() throws Exception {
    Path file = writeRecording(200);
    Path copy =
        Files.writeString(
            file.resolveSibling("copy.csv"), Files.readString(file).replace(',', ';'));
    Path invalidFile =
        Files.writeString(file.resolveSibling("wrong.csv"), Files.readString(file) + "20,x\n");
    Path exportedFile = file.resolveSibling("back.csv");
    Path weights = file.resolveSibling("w.safetensors");
    try (JobHarness harness = new JobHarness(CONFIG);
        ControlClient control = new ControlClient(harness.topics, "p")) {
      byte[] first = harness.fetchLatestWeights("p");
      control.executeCommand(Verb.SAVE, "first", Await.DEFAULT_TIMEOUT);

      assertThat(runOnTopics(harness.topics, "import", invalidFile).getValidationError())
          .endsWith("wrong.csv:202: column obs_0 is \"x\", which is not a finite number");
      assertThat(runOnTopics(harness.topics, "import", file).parseJson().get("stored").asInt())
          .isEqualTo(200);
      assertThat(runOnTopics(harness.topics, "import", copy).parseJson().get("stored").asInt())
          .isZero();

      assertThat(TestRecords.countSteps(harness.topics)).isEqualTo(200);
      assertThat(harness.awaitIdle(200))
          .returns(46L, Progress::getUpdates)
          .as("imported episodes do not count toward the mean return")
          .returns(null, Progress::getMeanReturn);
      runOnTopics(harness.topics, "export", "--to", exportedFile).parseJson();
      assertThat(exportedFile).hasSameBinaryContentAs(file);
      Path table = file.resolveSibling("back.parquet");
      runOnTopics(harness.topics, "export", "--to", table).parseJson();
      assertThat(runOnTopics(harness.topics, "import", table).parseJson().get("stored").asInt())
          .as("a Parquet export holds the same steps")
          .isZero();
      Path dataset = file.resolveSibling("lerobot");
      runOnTopics(harness.topics, "export", "--to", dataset, "--format", "lerobot", "--fps", "10")
          .parseJson();
      assertThat(dataset.resolve("meta/info.json"))
          .content()
          .contains("\"total_episodes\" : 20", "\"total_frames\" : 200", "\"fps\" : 10");
      String source = "kafka://" + harness.topics.servers() + "/" + harness.topics.transitions();
      assertThat(
              runForJson(
                      "export",
                      "--from",
                      source,
                      "--policy",
                      "p",
                      "--offsets",
                      "2..5",
                      "--force",
                      "--to",
                      exportedFile)
                  .get("steps")
                  .asInt())
          .isEqualTo(30);

      byte[] last = harness.fetchLatestWeights("p");
      runOnTopics(harness.topics, "export", "--weights", "--to", weights).parseJson();
      assertThat(weights).hasBinaryContent(last);
      assertThat(
              runOnTopics(harness.topics, "export", "--weights", "0", "--to", weights)
                  .getValidationError())
          .contains(weights + " exists", "--force");
      assertThat(weights).hasBinaryContent(last);
      assertThat(runOnTopics(harness.topics, "export", "--to", exportedFile).getValidationError())
          .contains(exportedFile + " exists", "--force");
      runOnTopics(harness.topics, "export", "--weights", "0", "--to", weights, "--force")
          .parseJson();
      assertThat(weights).hasBinaryContent(first);
      assertThat(
              runOnTopics(harness.topics, "export", "--weights", "5", "--to", weights)
                  .getValidationError())
          .contains("nor one of the saves, [first]");
    }
  }

  @Test
  void importedRunDirectoryAcceptsAnyNetworkAndRejectsOtherSpaces() throws Exception {
    Path file = writeRecording(200);
    RunDirectory runDirectory = new RunDirectory(createTempDirectory());
    runForJson(
        "import",
        file,
        "--config",
        Files.writeString(file.resolveSibling("c.yaml"), CONFIG.yaml()),
        "--out",
        runDirectory);

    assertThatThrownBy(() ->
            new LockedRunDirectory(runDirectory, TestRecords.createConfig("action.discrete=3")))
        .hasMessageContaining("action is {discrete: 3}");
    try (LockedRunDirectory lockedDirectory =
        new LockedRunDirectory(runDirectory, TestRecords.createConfig("algorithm.name=bc"))) {
      assertThatThrownBy(lockedDirectory::checkExternalBrokersAllowed)
          .hasMessageContaining("has a log of its own");
      assertThat(
              runInProcess(
                      "import",
                      file,
                      "--config",
                      "../examples/cartpole-dqn.yaml",
                      "--out",
                      runDirectory)
                  .getValidationError())
          .contains("takes steps for policy p with");
    }
    assertThat(
            runForJson("export", "--from", runDirectory, "--to", file.resolveSibling("back.csv"))
                .get("steps")
                .asInt())
        .isEqualTo(200);
  }

  @Test
  void importsFileAgainAfterTopicIsRecreated() throws Exception {
    Topics topics = allocateTopics();
    Path file = writeRecording(200);
    Path config =
        Files.writeString(file.resolveSibling("c.yaml"), TestRecords.createConfig().yaml());
    runOnTopics(topics, "import", file, "--config", config).parseJson();
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", topics.servers()));
        TopicInspector inspector = new TopicInspector(topics)) {
      admin.deleteTopics(List.of(topics.transitions())).all().get();
      waitUntil(() -> !admin.listTopics().names().get().contains(topics.transitions()));
      new TopicProvisioner(inspector).provisionJobTopics(1, 1);
    }
    TestRecords.sendChunks(topics, TestRecords.generateChunks("live", 800));

    assertThat(
            runOnTopics(topics, "import", file, "--config", config)
                .parseJson()
                .get("stored")
                .asInt())
        .isEqualTo(200);
  }
}
