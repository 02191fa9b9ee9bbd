package dev.freshet.jobs.learner;

import static dev.freshet.jobs.learner.LearnerOperatorHarness.createOperatorConfig;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.RoutedKind;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LearnerOperatorBackpressureTest {
  @TempDir Path savesDirectory;

  private LearnerOperatorHarness openHarness(String... policies) throws Exception {
    LearnerOperatorHarness harness =
        new LearnerOperatorHarness(
            createOperatorConfig(savesDirectory, false, policies), (policy, mayReplace) -> {});
    harness.open();
    return harness;
  }

  private static long getReceivedSteps(LearnerOperatorHarness harness, String policy)
      throws Exception {
    return harness.reportProgress(policy).getLedger().getReceived();
  }

  @Test
  void processesEachChunkOfOnlyPolicyBeforeAcceptingTheNext() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendChunks("p", 0, 4);

      Progress progress = harness.reportProgress("p");
      assertThat(progress.getLedger().getReceived()).isEqualTo(20);
      assertThat(progress.getUpdates()).as("updates that precede the last chunk").isEqualTo(5);

      harness.drainMailbox();
      assertThat(harness.reportProgress("p").getUpdates()).isEqualTo(10);
    }
  }

  @Test
  void buffersChunksWithoutBackpressureWhenPoliciesShareTheSubtask() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p", "q")) {
      harness.sendChunks("p", 0, 4);
      harness.sendChunks("q", 0, 3);
      assertThat(getReceivedSteps(harness, "p")).isZero();

      harness.drainMailbox();
      assertThat(harness.reportProgress("p").getUpdates()).isEqualTo(10);
      assertThat(harness.reportProgress("q").getUpdates()).isEqualTo(5);
    }
  }

  @Test
  void appliesBackpressureOnSharedSubtaskOnceBufferIsHalfFull() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p", "q")) {
      harness.sendChunks("p", 0, 2);
      harness.sendRecord("p", RoutedKind.UNDECODABLE, 2, new byte[7 << 20]);
      assertThat(getReceivedSteps(harness, "p")).isZero();

      harness.sendRecord("p", RoutedKind.UNDECODABLE, 3, new byte[2 << 20]);
      assertThat(getReceivedSteps(harness, "p")).isEqualTo(10);
    }
  }

  @Test
  void suspendsBackpressureFromBarrierNoticeUntilBarrier() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendBarrierNotice(1);
      harness.sendChunks("p", 0, 3);
      assertThat(getReceivedSteps(harness, "p")).isZero();

      harness.takeCheckpoint(1);
      harness.sendChunks("p", 3, 4);
      assertThat(getReceivedSteps(harness, "p")).isEqualTo(20);
    }
  }

  @Test
  void resumesBackpressureWhenAnnouncedCheckpointIsAborted() throws Exception {
    try (LearnerOperatorHarness harness = openHarness("p")) {
      harness.sendBarrierNotice(1);
      harness.getOperator().notifyCheckpointAborted(1);
      harness.sendChunks("p", 0, 1);

      assertThat(getReceivedSteps(harness, "p")).isEqualTo(5);
    }
  }
}
