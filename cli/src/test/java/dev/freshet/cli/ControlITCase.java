package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.Await.waitUntilAsserted;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.SharedClusterExtension.createJobTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.environments.Simulators;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ControlITCase {

  private static JsonNode runCliCommand(Topics topics, String... arguments) throws IOException {
    return runForJson(
        Stream.concat(
                Stream.of(arguments),
                Stream.of(
                    "--kafka", topics.servers(), "--prefix", topics.prefix(), "--policy", "p"))
            .toArray());
  }

  @Test
  void commandWithoutJobTimesOutAndIsIgnoredByNewJob() throws Exception {
    Topics topics = createJobTopics();
    try (ControlClient control = new ControlClient(topics, "p")) {
      assertThatThrownBy(() -> control.executeCommand(Verb.PAUSE, "", Duration.ofMillis(500)))
          .hasMessageContaining("no job is reporting it");
    }
    waitUntil(() -> TestRecords.readRecords(topics, topics.control()).size() == 1);

    try (JobHarness harness =
        JobHarness.builder(TestRecords.createConfig()).topics(topics).start()) {
      harness.await(_ -> true);
      harness.applyCommand(Verb.UNPIN, "");
      assertThat(runCliCommand(topics, "status").get("mode").asText()).isEqualTo("running");
    }
  }

  @Test
  void respondsToSaveOnlyAfterCheckpointAndFileAreWritten() throws Exception {
    try (JobHarness harness =
            new JobHarness(TestRecords.createConfig("checkpoints.interval=1000h"));
        ControlClient control = new ControlClient(harness.topics, "p")) {
      TestRecords.sendChunks(harness.topics, TestRecords.generateChunks("first", 80));
      harness.awaitIdle(80);
      byte[] saved = harness.fetchLatestWeights("p");

      String save = control.submitCommand(Verb.SAVE, "best");
      control.executeCommand(Verb.UNPIN, "", Await.DEFAULT_TIMEOUT);
      assertThat(control.getProgressTracker().findResponse(save)).isEmpty();
      assertThat(runCliCommand(harness.topics, "saves")).isEmpty();

      TestRecords.sendChunks(harness.topics, TestRecords.generateChunks("second", 80));
      String pin = control.submitCommand(Verb.PIN, "best");
      harness.await(p -> p.getPinned() != null);
      assertThat(harness.awaitIdle(160).getVersion()).isEqualTo(36);
      assertThat(harness.fetchLatestWeights("p")).isEqualTo(saved);
      waitUntil(() ->
          control.getProgressTracker().findResponse(save).isPresent()
              && control.getProgressTracker().findResponse(pin).isPresent());
      assertThat(Path.of(runCliCommand(harness.topics, "saves").at("/0/path").asText()))
          .hasBinaryContent(saved);
    }
  }

  @Test
  void appliesCommandOnceDespiteResendAndFailover() throws Exception {
    try (JobHarness harness =
        new JobHarness(TestRecords.createConfig("checkpoints.interval=1000h"))) {
      TestRecords.sendChunks(harness.topics, TestRecords.generateChunks("s", 80));
      harness.awaitIdle(80);
      harness.takeCheckpoint();
      byte[] train =
          AvroCodec.COMMAND.encode(new Command("p", "once", Verb.TRAIN, "100", List.of(10L)));
      TestRecords.writeRecords(
          harness.topics, harness.topics.control(), "p", List.of(train, train));
      long started = harness.await(p -> p.getVersion() == 116).getStarted();

      harness.restartTaskManager();
      harness.await(p -> p.getStarted() > started && p.getVersion() == 116);
      TestRecords.writeRecords(harness.topics, harness.topics.control(), "p", List.of(train));

      assertThat(harness.applyCommand(Verb.UNPIN, "").getVersion()).isEqualTo(116);
      assertThat(runCliCommand(harness.topics, "status").get("updates").asLong()).isEqualTo(116);
    }
  }

  @Test
  void processesCheckpointsAndCommandsDuringLongTrainCommand() throws Exception {
    Topics topics = allocateTopics();
    Path checkpoints = createTempDirectory();
    List<LearnerConfig> configs = List.of(TestRecords.createConfig());
    try (JobHarness harness =
            JobHarness.builder(configs).topics(topics).checkpointDirectory(checkpoints).start();
        ControlClient control = new ControlClient(topics, "p")) {
      TestRecords.sendChunks(topics, TestRecords.generateChunks("first", 80));
      harness.awaitIdle(80);
      control.submitCommand(Verb.TRAIN, "1000000000");
      harness.await(p -> p.getOrdered() > 0);
      TestRecords.sendChunks(topics, TestRecords.generateChunks("second", 800));
      long sent = System.currentTimeMillis();
      harness.await(p -> p.getTime() > sent + 1000);
      harness.takeCheckpoint();
      assertThat(runCliCommand(topics, "status").get("consumer_lag").asLong()).isEqualTo(100);
    }
    try (JobHarness harness =
        JobHarness.builder(configs).topics(topics).checkpointDirectory(checkpoints).start()) {
      long version = harness.applyCommand(Verb.PAUSE, "").getVersion();

      assertThat(harness.awaitIdle(880))
          .returns(version, Progress::getVersion)
          .returns(880L, Progress::getReplaySize);
    }
  }

  @Test
  void pauseBlocksSimulatorsUnlessCollecting() throws Exception {
    LearnerConfig config =
        TestRecords.createConfig("env=CartPole-v1", "checkpoints.interval=200ms");
    try (JobHarness harness = new JobHarness(config);
        Simulators actors =
            new Simulators(config.general(), harness.topics, 2, 0, Long.MAX_VALUE)) {
      harness.await(p -> p.getUpdates() > 100);
      long version = runCliCommand(harness.topics, "control", "pause").get("version").asLong();
      // The wait exceeds the interval after which an idle learner grants an extra step.
      Await.withDefaults()
          .during(Duration.ofMillis(2500))
          .until(actors::getStepCount, new Unchanged());
      assertThat(actors.getPolicy().orElseThrow().version()).isEqualTo(version);

      long paused = actors.getStepCount();
      runCliCommand(harness.topics, "control", "pause", "--collect");
      assertThat(harness.await(p -> p.getLedger().getAdmitted() > paused + 20_000).getVersion())
          .isEqualTo(version);

      runCliCommand(harness.topics, "control", "resume");
      harness.await(p -> p.getVersion() > version + 100);
      assertThat(runCliCommand(harness.topics, "status").get("actors"))
          .hasSize(2)
          .allMatch(actor -> actor.get("steps_per_second").asDouble() > 0);
      runCliCommand(harness.topics, "control", "stop");
      waitUntil(() -> !actors.running());
      assertThat(harness.awaitIdle(actors.getStepCount()).getLedger().getAdmitted())
          .isEqualTo(actors.getStepCount());
    }
  }

  private static final class Unchanged implements Predicate<Long> {
    private long previous = -1;

    @Override
    public boolean test(Long current) {
      long before = previous;
      previous = current;
      return before == current;
    }
  }

  @Test
  void statusReportsCauseOfStaleSteps() throws Exception {
    try (JobHarness harness = new JobHarness(TestRecords.createConfig("staleness.max_lag=300"))) {
      TestRecords.sendChunks(harness.topics, TestRecords.generateChunks("fresh", 1600));
      harness.awaitIdle(1600);
      TestRecords.sendChunks(
          harness.topics, TestRecords.generateChunks("p", "stuck", 4000, OptionalLong.of(0)));

      waitUntilAsserted(() ->
          assertThat(runCliCommand(harness.topics, "status").at("/warnings/0").asText())
              .contains("actor \"stuck\" acts on weights 396 versions old"));
    }
  }
}
