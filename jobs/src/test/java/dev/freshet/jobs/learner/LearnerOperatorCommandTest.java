package dev.freshet.jobs.learner;

import static dev.freshet.jobs.learner.LearnerOperatorHarness.createOperatorConfig;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.connectors.sink.OutputRecord.Destination;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LearnerOperatorCommandTest {
  @TempDir Path savesDirectory;

  private LearnerOperatorHarness openHarness(boolean offline) throws Exception {
    LearnerOperatorHarness harness =
        new LearnerOperatorHarness(
            createOperatorConfig(savesDirectory, offline, "p"), (policy, mayReplace) -> {});
    harness.open();
    return harness;
  }

  @Test
  void emitsWeightsAndReportBeforeResponse() throws Exception {
    try (LearnerOperatorHarness harness = openHarness(false)) {
      harness.getOutput().clear();
      harness.sendCommand("pause", Verb.PAUSE, "");

      assertThat(harness.getDestinations())
          .containsSubsequence("JOURNAL", "WEIGHTS", "EVENTS", "EVENTS");
      assertThat(harness.getRecords("p", Destination.EVENTS, AvroCodec.PROGRESS))
          .extracting(Progress::getMode)
          .containsExactly(Mode.PAUSED);
      assertThat(AvroCodec.ANSWER.decode(harness.extractOutputValues().getLast().f2).getId())
          .isEqualTo("pause");
    }
  }

  @Test
  void holdsCommandsInOrderUntilOffsetsAreReached() throws Exception {
    try (LearnerOperatorHarness harness = openHarness(false)) {
      harness.sendCommand("first", Verb.PAUSE, "", 2L);
      harness.sendCommand("second", Verb.RESUME, "");
      harness.sendChunks("p", 0, 1);
      assertThat(harness.getResponseIds()).isEmpty();

      harness.sendChunks("p", 1, 2);
      assertThat(harness.getResponseIds()).containsExactly("first", "second");
    }
  }

  @Test
  void appliesCommandAfterIdleTimeoutWhenOffsetsAreNeverReached() throws Exception {
    try (LearnerOperatorHarness harness = openHarness(false)) {
      harness.sendCommand("pause", Verb.PAUSE, "", 100L);
      harness.advanceClock(Duration.ofSeconds(4));
      // Input restarts the timeout.
      harness.sendChunks("p", 0, 1);
      harness.advanceClock(Duration.ofSeconds(5));
      assertThat(harness.getResponseIds()).isEmpty();

      harness.advanceClock(Duration.ofMillis(20));
      assertThat(harness.getResponseIds()).containsExactly("pause");
    }
  }

  @Test
  void ignoresOffsetsWhileRequestedUpdatesArePending() throws Exception {
    try (LearnerOperatorHarness harness = openHarness(false)) {
      harness.sendChunks("p", 0, 2);
      harness.sendCommand("train", Verb.TRAIN, "1000");
      harness.sendCommand("pause", Verb.PAUSE, "", 100L);

      assertThat(harness.getResponseIds()).containsExactly("pause");
    }
  }

  @Test
  void ignoresOffsetsAfterRunHasEnded() throws Exception {
    try (LearnerOperatorHarness harness = openHarness(false)) {
      harness.sendCommand("end", Verb.END, "");
      harness.sendCommand("resume", Verb.RESUME, "", 100L);

      assertThat(harness.getResponseIds()).containsExactly("resume");
    }
  }

  @Test
  void rejectsCommandsInOfflineTraining() throws Exception {
    try (LearnerOperatorHarness harness = openHarness(true)) {
      harness.sendCommand("pause", Verb.PAUSE, "");

      assertThat(harness.getResponses())
          .extracting(Answer::getOutcome)
          .containsExactly(Outcome.REFUSED);
      assertThat(harness.getResponses().getFirst().getMessage()).contains("accepts no commands");
      assertThat(harness.reportProgress("p").getMode()).isEqualTo(Mode.RUNNING);
      assertThat(harness.getDestinations()).doesNotContain("JOURNAL");
    }
  }
}
