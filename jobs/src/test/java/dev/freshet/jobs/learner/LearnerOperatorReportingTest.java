package dev.freshet.jobs.learner;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.connectors.sink.OutputRecord.Destination;
import dev.freshet.jobs.JobFixtures;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.codec.AvroCodec;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LearnerOperatorReportingTest {
  @TempDir Path savesDirectory;

  private LearnerOperatorHarness openHarness() throws Exception {
    LearnerOperatorHarness harness =
        new LearnerOperatorHarness(
            LearnerOperatorHarness.createOperatorConfig(savesDirectory, /* offline= */ false, "p"),
            (policy, mayReplaceWeights) -> {});
    harness.open();
    return harness;
  }

  @Test
  void emitsEpisodesWithNextReportOrBeforeCheckpointBarrier() throws Exception {
    try (LearnerOperatorHarness harness = openHarness()) {
      harness.sendChunks("p", 0, 2);
      harness.drainMailbox();
      assertThat(harness.getRecords("p", Destination.EVENTS, AvroCodec.EPISODE)).isEmpty();
      harness.reportProgress("p");
      assertThat(harness.getRecords("p", Destination.EVENTS, AvroCodec.EPISODE)).hasSize(2);
      harness.sendChunks("p", 2, 3);
      harness.drainMailbox();
      harness.prepareSnapshotPreBarrier(1);
      assertThat(harness.getRecords("p", Destination.EVENTS, AvroCodec.EPISODE)).hasSize(3);
    }
  }

  @Test
  void journalsThreadCountOfTaskManager() throws Exception {
    try (LearnerOperatorHarness harness = openHarness()) {
      String yaml =
          harness
              .getRecords("p", Destination.JOURNAL, AvroCodec.JOURNAL_PAGE)
              .getFirst()
              .getOpening()
              .getConfig();
      assertThat(LearnerConfig.parseStored(yaml).general().threadCount())
          .contains(
              JobFixtures.createConfig()
                  .resolveThreadCount(Runtime.getRuntime().availableProcessors())
                  .general()
                  .threads());
    }
  }
}
