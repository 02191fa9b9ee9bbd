package dev.freshet.jobs.learner;

import static dev.freshet.jobs.learner.LearnerOperatorHarness.createOperatorConfig;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.connectors.sink.OutputRecord.Destination;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.JournalPage;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LearnerOperatorCheckpointTest {
  @TempDir Path savesDirectory;

  private LearnerOperatorHarness createHarness(String... policies) throws Exception {
    return new LearnerOperatorHarness(
        createOperatorConfig(savesDirectory, false, policies), (policy, mayReplace) -> {});
  }

  private LearnerOperatorHarness openHarness(String... policies) throws Exception {
    LearnerOperatorHarness harness = createHarness(policies);
    harness.open();
    return harness;
  }

  private LearnerOperatorHarness restoreHarness(OperatorSubtaskState state, String... policies)
      throws Exception {
    LearnerOperatorHarness harness = createHarness(policies);
    harness.initializeState(state);
    harness.open();
    return harness;
  }

  private Path getModelFile(String name) {
    return savesDirectory.resolve("p").resolve(name + ".safetensors");
  }

  @Test
  void holdsResponseAndSavedModelUntilCheckpointCompletes() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendCommand("save", Verb.SAVE, "best");
      harness.takeCheckpoint(1);
      assertThat(harness.reportProgress("p").getAwaitingCheckpoint()).isTrue();
      assertThat(harness.getResponseIds()).isEmpty();
      assertThat(getModelFile("best")).doesNotExist();

      harness.notifyOfCompletedCheckpoint(1);
      assertThat(harness.reportProgress("p").getAwaitingCheckpoint()).isFalse();
      assertThat(harness.getResponseIds()).containsExactly("save");
      assertThat(getModelFile("best")).isNotEmptyFile();
    }
  }

  @Test
  void doesNotCommitCommandThatFollowedTheBarrier() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.takeCheckpoint(1);
      harness.sendCommand("save", Verb.SAVE, "best");
      harness.notifyOfCompletedCheckpoint(1);

      assertThat(harness.getResponseIds()).isEmpty();
      assertThat(getModelFile("best")).doesNotExist();
    }
  }

  @Test
  void commitsCommandOfAbortedCheckpointWithTheNextOne() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendCommand("save", Verb.SAVE, "best");
      harness.takeCheckpoint(1);
      harness.getOperator().notifyCheckpointAborted(1);
      harness.takeCheckpoint(2);
      assertThat(harness.getResponseIds()).isEmpty();

      harness.notifyOfCompletedCheckpoint(2);
      assertThat(harness.getResponseIds()).containsExactly("save");
    }
  }

  @Test
  void ignoresLateNotificationOfSubsumedCheckpoint() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.takeCheckpoint(1);
      harness.sendCommand("save", Verb.SAVE, "best");
      harness.takeCheckpoint(2);
      harness.notifyOfCompletedCheckpoint(2);
      harness.notifyOfCompletedCheckpoint(1);

      assertThat(getModelFile("best")).exists();
    }
  }

  @Test
  void deletesDroppedModelOnlyAfterCheckpointCompletes() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendCommand("save", Verb.SAVE, "best");
      harness.takeCheckpoint(1);
      harness.notifyOfCompletedCheckpoint(1);
      harness.sendCommand("drop", Verb.DROP, "best");
      harness.takeCheckpoint(2);
      assertThat(getModelFile("best")).exists();

      harness.notifyOfCompletedCheckpoint(2);
      assertThat(getModelFile("best")).doesNotExist();
    }
  }

  @Test
  void commitsRestoredCheckpointWhoseNotificationWasLost() throws Exception {
    OperatorSubtaskState state;
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendCommand("save", Verb.SAVE, "best");
      state = harness.takeCheckpoint(1);
      harness.sendCommand("lost", Verb.SAVE, "later");
    }

    try (LearnerOperatorHarness harness = restoreHarness(state, "p")) {
      assertThat(harness.getResponseIds()).containsExactly("save");
      assertThat(getModelFile("best")).isNotEmptyFile();
      assertThat(getModelFile("later")).doesNotExist();
    }
  }

  @Test
  void restoresBufferedChunksAndPendingCommandsWithIdenticalResult() throws Exception {
    OperatorSubtaskState state;
    byte[] expectedWeights;
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendChunks("p", 0, 3);
      harness.sendBarrierNotice(1);
      harness.sendChunks("p", 3, 6);
      harness.sendCommand("pause", Verb.PAUSE, "", 6L);
      state = harness.takeCheckpoint(1);
      assertThat(harness.reportProgress("p").getLedger().getReceived()).isEqualTo(15);
      harness.drainMailbox();
      expectedWeights = getLatestWeights(harness);
    }

    try (LearnerOperatorHarness harness = restoreHarness(state, "p")) {
      harness.drainMailbox();

      Progress progress = harness.reportProgress("p");
      assertThat(progress.getLedger().getReceived()).isEqualTo(30);
      assertThat(progress.getUpdates()).isEqualTo(15);
      assertThat(harness.getResponseIds()).containsExactly("pause");
      assertThat(getLatestWeights(harness)).isEqualTo(expectedWeights);
    }
  }

  private static byte[] getLatestWeights(LearnerOperatorHarness harness) {
    return harness.extractOutputValues().stream()
        .filter(record -> record.f0.equals("WEIGHTS"))
        .toList()
        .getLast()
        .f2;
  }

  @Test
  void flushesJournalBeforeBarrierAndLinksNextAttemptToIt() throws Exception {
    OperatorSubtaskState state;
    List<JournalPage> pages;
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendChunks("p", 0, 2);
      state = harness.takeCheckpoint(1);
      pages = harness.getRecords("p", Destination.JOURNAL, AvroCodec.JOURNAL_PAGE);
      assertThat(pages.getLast().getEntries()).hasSize(2);
    }

    try (LearnerOperatorHarness harness = restoreHarness(state, "p")) {
      JournalPage firstPage =
          harness.getRecords("p", Destination.JOURNAL, AvroCodec.JOURNAL_PAGE).getFirst();
      assertThat(firstPage.getOpening().getParent()).isEqualTo(pages.getLast().getLife());
      assertThat(firstPage.getOpening().getParentPages()).isEqualTo(pages.size());
    }
  }

  @Test
  void clearsStateOfRemovedPolicy() throws Exception {
    OperatorSubtaskState state;
    try (LearnerOperatorHarness harness = openHarness("p", "q")) {
      harness.sendChunks("p", 0, 1);
      harness.sendChunks("q", 0, 1);
      harness.advanceClock(Duration.ofSeconds(1));
      harness.drainMailbox();
      state = harness.takeCheckpoint(1);
    }
    try (LearnerOperatorHarness harness = restoreHarness(state, "p")) {
      state = harness.takeCheckpoint(2);
    }

    try (LearnerOperatorHarness harness = restoreHarness(state, "p", "q")) {
      assertThat(harness.reportProgress("p").getLedger().getReceived()).isEqualTo(5);
      assertThat(harness.reportProgress("q").getLedger().getReceived()).isZero();
    }
  }
}
