package dev.freshet.jobs.learner;

import static dev.freshet.jobs.learner.LearnerOperatorHarness.createOperatorConfig;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.Verb;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LearnerOperatorFencingTest {
  @TempDir Path savesDirectory;

  /** Each ownership check blocks until it gets a permit. The first permit is for startup. */
  private final Semaphore permits = new Semaphore(1);

  private final List<String> checks = new CopyOnWriteArrayList<>();
  private volatile boolean superseded;

  private LearnerOperatorHarness createHarness(String... policies) throws Exception {
    return new LearnerOperatorHarness(
        createOperatorConfig(savesDirectory, false, policies),
        (policy, mayReplaceWeights) -> {
          permits.acquire();
          checks.add(policy + " mayReplaceWeights=" + mayReplaceWeights);
          if (superseded) {
            throw new InputException("superseded");
          }
        });
  }

  @Test
  void emitsNothingAndChecksNoFurtherPolicyWhenStartupCheckFails() throws Exception {
    superseded = true;
    permits.release();
    try (LearnerOperatorHarness harness = createHarness("p", "q")) {
      assertThatThrownBy(harness::open)
          .isInstanceOf(SuppressRestartsException.class)
          .hasRootCauseMessage("superseded");

      assertThat(harness.getOutput()).isEmpty();
      assertThat(checks).containsExactly("p mayReplaceWeights=false");
    }
  }

  @Test
  void allowsOnlyRestoredPolicyToReplaceWeights() throws Exception {
    OperatorSubtaskState state;
    try (LearnerOperatorHarness harness = createHarness("p")) {
      harness.open();
      state = harness.takeCheckpoint(1);
    }
    checks.clear();
    permits.release(2);

    try (LearnerOperatorHarness harness = createHarness("p", "q")) {
      harness.initializeState(state);
      harness.open();
      assertThat(checks).containsExactly("p mayReplaceWeights=true", "q mayReplaceWeights=false");
    }
  }

  @Test
  void keepsProcessingButWithholdsOutputDuringCheck() throws Exception {
    try (LearnerOperatorHarness harness = createHarness("p")) {
      harness.open();
      harness.getOutput().clear();

      harness.sendCommand("other-job", Verb.CLAIM, "");
      harness.sendChunks("p", 0, 2);
      harness.sendCommand("pause", Verb.PAUSE, "", 2L);
      harness.advanceClock(Duration.ofSeconds(1));
      assertThat(harness.getOutput()).isEmpty();

      permits.release();
      harness.takeCheckpoint(1);
      assertThat(harness.getResponseIds()).containsExactly("pause");
    }
  }

  @Test
  void neitherEmitsNorCheckpointsNorWritesModelsOnceSuperseded() throws Exception {
    try (LearnerOperatorHarness harness = createHarness("p")) {
      harness.open();
      harness.sendCommand("save", Verb.SAVE, "best");
      harness.takeCheckpoint(1);
      harness.getOutput().clear();

      superseded = true;
      harness.sendCommand("other-job", Verb.CLAIM, "");
      harness.sendCommand("pause", Verb.PAUSE, "");
      permits.release();

      assertThatThrownBy(() -> harness.notifyOfCompletedCheckpoint(1))
          .isInstanceOf(SuppressRestartsException.class);
      assertThatThrownBy(() -> harness.takeCheckpoint(2))
          .isInstanceOf(SuppressRestartsException.class);
      assertThatThrownBy(() -> harness.advanceClock(Duration.ofMillis(20)))
          .hasRootCauseMessage("superseded");
      assertThat(harness.getOutput()).isEmpty();
      assertThat(savesDirectory).isEmptyDirectory();
    }
  }

  @Test
  void ignoresItsOwnOwnershipRecord() throws Exception {
    try (LearnerOperatorHarness harness = createHarness("p")) {
      harness.open();
      harness.sendCommand(LearnerOperatorHarness.JOB_ID, Verb.CLAIM, "");
      harness.sendCommand("pause", Verb.PAUSE, "");

      assertThat(harness.getResponseIds()).containsExactly("pause");
    }
  }
}
