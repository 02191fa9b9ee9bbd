package dev.freshet.jobs.learner;

import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Tests when a job applies commands, relative to steps, savepoints and failovers. */
class CommandOrderingITCase {
  @Test
  void appliesPauseAfterPrecedingStepsFollowingFailover() throws Exception {
    try (JobHarness harness =
        new JobHarness(TestRecords.createConfig("checkpoints.interval=1000h"))) {
      harness.takeCheckpoint();
      TestRecords.sendChunks(harness.topics, TestRecords.generateChunks("s", 16_000));
      Progress before = harness.awaitIdle(16_000);
      harness.applyCommand(Verb.PAUSE, "");

      harness.restartTaskManager();
      Progress after =
          harness.await(p -> p.getStarted() > before.getStarted() && p.getMode() == Mode.PAUSED);
      assertThat(after.getLedger()).isEqualTo(before.getLedger());
      harness.applyCommand(Verb.RESUME, "");
      assertThat(harness.await(p -> p.getMode() == Mode.RUNNING && p.getOwed() == 0).getVersion())
          .isEqualTo(before.getVersion());
    }
  }

  @Test
  void appliesCommandAfterIdleTimeoutWhenOffsetsAreNeverReached() throws Exception {
    try (JobHarness harness = new JobHarness(TestRecords.createConfig())) {
      byte[] pause =
          AvroCodec.COMMAND.encode(new Command("p", "far", Verb.PAUSE, "", List.of(1000L)));
      TestRecords.writeRecords(harness.topics, harness.topics.control(), "p", List.of(pause));

      assertThat(harness.await(p -> p.getMode() == Mode.PAUSED).getOffsets()).isEmpty();
    }
  }

  @Test
  void stopsWithSavepointDuringLongTrainCommandAndBacklog() throws Exception {
    Topics topics = allocateTopics();
    Path checkpoints;
    List<LearnerConfig> configs = List.of(TestRecords.createConfig());
    try (JobHarness harness = JobHarness.builder(configs).topics(topics).start();
        ControlClient control = new ControlClient(topics, "p")) {
      TestRecords.sendChunks(topics, TestRecords.generateChunks("first", 80));
      harness.awaitIdle(80);
      control.submitCommand(Verb.TRAIN, "1000000000");
      harness.await(p -> p.getOrdered() > 0);
      TestRecords.sendChunks(topics, TestRecords.generateChunks("second", 40_000));
      harness.takeCheckpoint();
      checkpoints = harness.stopWithSavepoint();
    }
    try (JobHarness harness =
        JobHarness.builder(configs).topics(topics).checkpointDirectory(checkpoints).start()) {
      harness.applyCommand(Verb.PAUSE, "");
      assertThat(harness.awaitIdle(40_080).getLedger().getAdmitted()).isEqualTo(40_080);
    }
  }

  @Test
  void resubmittedJobProcessesEntireBacklogAfterStop() throws Exception {
    Topics topics = allocateTopics();
    Path checkpoints = createTempDirectory();
    List<LearnerConfig> configs = List.of(TestRecords.createConfig("checkpoints.interval=200ms"));
    try (JobHarness harness =
        JobHarness.builder(configs).topics(topics).checkpointDirectory(checkpoints).start()) {
      harness.applyCommand(Verb.STOP, "");
    }
    TestRecords.sendChunks(topics, TestRecords.generateChunks("s", 816));

    try (JobHarness harness =
        JobHarness.builder(configs).topics(topics).checkpointDirectory(checkpoints).start()) {
      assertThat(harness.awaitIdle(816).getVersion()).isEqualTo(200);
      harness.applyCommand(Verb.STOP, "");
      long started = harness.await(_ -> true).getStarted();
      harness.restartTaskManager();
      long restarted = harness.await(p -> p.getStarted() > started).getTime();
      assertThat(harness.await(p -> p.getTime() > restarted + 100).getMode())
          .isEqualTo(Mode.STOPPED);
    }
  }
}
