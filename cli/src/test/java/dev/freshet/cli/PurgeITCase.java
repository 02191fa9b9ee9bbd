package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.client.Decider;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.client.admin.PurgeCriteria;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import org.junit.jupiter.api.Test;

class PurgeITCase {
  private static final String BANDIT_CONFIG =
      """
      policy: p
      observation: {user: {hashed: 8}}
      action: {discrete: 3}
      join: {window: 1s, grace: 1s}
      algorithm: {name: bandit, batch_size: 8, network: {hidden: [8]}}
      checkpoints: {interval: 200ms}
      topics: {partitions: 3}
      """;

  private static void sendSteps(Topics topics, String actor) {
    TestRecords.sendChunks(topics, TestRecords.generateChunks(actor, 80));
  }

  private static void awaitReceivedSteps(Topics topics, long expectedTotal) {
    Await.withDefaults()
        .pollInterval(Duration.ofMillis(500))
        .until(() ->
            LearnerStatus.readOnce(topics, "p").progress().getLedger().getReceived()
                == expectedTotal);
  }

  @Test
  void exportAndOfflineTrainingOmitPurgedStepsAndReproductionIsIdentical() throws Exception {
    Path directory = createTempDirectory();
    Path run = directory.resolve("run");
    Path config =
        Files.writeString(
            directory.resolve("c.yaml"), TestRecords.createConfig("topics.partitions=3").yaml());
    try (CliProcess train = CliProcess.startWithTestKernels("train", config, "--out", run)) {
      train.awaitStderr("Kafka is at");
      Topics topics = new RunDirectory(run).resolveLiveTopics(new KafkaOptions());
      sendSteps(topics, "good");
      sendSteps(topics, "bad");
      awaitReceivedSteps(topics, 160);
      assertThat(
              runForJson("control", "purge", "--actor", "bad", "--out", run)
                  .get("message")
                  .asText())
          .isEqualTo("purged 80 stored steps");
      Instant since = Instant.now();
      sendSteps(topics, "recent");
      runForJson("control", "purge", "--since", since, "--out", run);
      runForJson("control", "save", "before", "--out", run);
      sendSteps(topics, "poisoned");
      runForJson("control", "rollback", "before", "--purge", "--out", run);
      // The chunks of a purged actor that are sent again stay omitted.
      sendSteps(topics, "bad");
      sendSteps(topics, "new");
      awaitReceivedSteps(topics, 480);
      runForJson("control", "stop", "--out", run);
      assertThat(train.awaitJson().get("purged_steps").asLong()).isEqualTo(240);
    }

    JsonNode export = runForJson("export", "--from", run, "--to", directory.resolve("steps.csv"));
    assertThat(export.get("steps").asLong()).isEqualTo(160);
    assertThat(export.get("purged").asLong()).isEqualTo(240);

    Path reproduction = directory.resolve("reproduction");
    runForJson("replay", config, "--from", run, "--out", reproduction);
    assertThat(reproduction.resolve(RunDirectory.POLICY_FILE_NAME))
        .hasSameBinaryContentAs(run.resolve(RunDirectory.POLICY_FILE_NAME));

    CliInvocation offline =
        runInProcess(
            "replay",
            config,
            "--from",
            run,
            "--offsets",
            "0..",
            "--out",
            directory.resolve("offline"));
    assertThat(offline.parseJson().at("/ledger/received").asLong()).isEqualTo(160);
    assertThat(offline.err()).contains("omitting 240 purged steps");
  }

  @Test
  void purgeCoversPendingDecisionsAndNewShadowJob() throws Exception {
    try (JobHarness source = new JobHarness(LearnerConfig.parse(BANDIT_CONFIG));
        Decider decider = new Decider(source.topics, "p");
        ControlClient control = new ControlClient(source.topics, "p")) {
      decider.awaitPolicy();
      for (int id = 0; id < 5; id++) {
        decider.decide("order-" + id, Map.of("user", "u"), null);
      }
      source.awaitJoinCounts(counts -> counts.getPending() == 5);
      control.purgeSteps(PurgeCriteria.forId("order-1"), Await.DEFAULT_TIMEOUT);
      assertThat(source.awaitIdle(5).getReplaySize()).isEqualTo(4);

      // This job has no checkpoint, so it reads the whole log and the earlier rule.
      LearnerConfig shadowConfig = LearnerConfig.parse(BANDIT_CONFIG, "policy=q", "shadow_of=p");
      try (JobHarness shadow = JobHarness.builder(shadowConfig).topics(source.topics).start()) {
        assertThat(shadow.awaitIdle(5).getPurged()).isEqualTo(1);
        control.purgeSteps(PurgeCriteria.forId("order-2"), Await.DEFAULT_TIMEOUT);
        shadow.await(progress -> progress.getReplaySize() == 3);
      }

      Path config = Files.writeString(createTempDirectory().resolve("c.yaml"), BANDIT_CONFIG);
      String topic = "kafka://" + source.topics.servers() + "/" + source.topics.transitions();
      JsonNode estimate = runForJson("estimate", "uniform", "--config", config, "--from", topic);
      assertThat(estimate.get("decisions").asLong()).isEqualTo(3);
      assertThat(estimate.get("purged").asLong()).isEqualTo(2);
    }
  }

  @Test
  void rejectsMissingOrMisplacedCriteria() {
    assertThat(runInProcess("control", "purge").getValidationError()).contains("at least one of");
    assertThat(runInProcess("control", "pause", "--id", "a").getValidationError())
        .contains("only with purge");
    assertThat(runInProcess("control", "stop", "--purge").getValidationError())
        .contains("only with rollback");
    assertThat(
            runInProcess("control", "purge", "--since", "2027-01-02", "--until", "2027-01-01")
                .getValidationError())
        .contains("must be before --until");
  }
}
