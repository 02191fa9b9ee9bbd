package dev.freshet.jobs.learner;

import static dev.freshet.jobs.learner.LearnerOperatorHarness.createOperatorConfig;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.client.admin.OutlierFormatter;
import dev.freshet.connectors.sink.OutputRecord.Destination;
import dev.freshet.jobs.JobFixtures;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.ChunkRecord;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.RoutedKind;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LearnerOperatorOutlierTest {
  @TempDir Path savesDirectory;

  private final Chunk chunk = JobFixtures.createChunks("other", 1).getFirst();

  private LearnerOperatorHarness openHarness() throws Exception {
    LearnerOperatorHarness harness =
        new LearnerOperatorHarness(
            createOperatorConfig(savesDirectory, false, "p"), (policy, mayReplace) -> {});
    harness.open();
    return harness;
  }

  @Test
  void writesDeadLetterOnlyForChunkThatDecoderAccepted() throws Exception {
    ChunkRecord record = chunk.toAvro();
    record.setVersion(1_000_000_000L);
    byte[] bytes = AvroCodec.CHUNK.encode(record);
    try (LearnerOperatorHarness harness = openHarness()) {
      harness.sendRecord("p", RoutedKind.INVALID, 6, bytes);
      harness.sendRecord("p", RoutedKind.VALID, 7, bytes);

      assertThat(harness.reportProgress("p").getLedger().getInvalid())
          .isEqualTo(2L * chunk.steps());
      assertThat(
              harness.getRecords(
                  "test.transitions", Destination.DEAD_LETTERS, AvroCodec.DEAD_LETTER))
          .singleElement()
          .satisfies(deadLetter -> {
            assertThat(deadLetter.getOffset()).isEqualTo(7);
            assertThat(deadLetter.getReason()).contains("1000000000", "staleness.max_lead");
            assertThat(deadLetter.getHead().array()).isEqualTo(bytes);
          });
    }
  }

  @Test
  void reportsOutlierWithItsSource() throws Exception {
    chunk.getColumnBuffer(Column.REWARD).putFloat(2 * Float.BYTES, 1e30f);
    try (LearnerOperatorHarness harness = openHarness()) {
      harness.sendRecord("p", RoutedKind.VALID, 0, chunk.encode());
      Progress progress = harness.reportProgress("p");

      assertThat(OutlierFormatter.formatWarning(progress).orElseThrow())
          .startsWith("1 outlier was held back: reward=1.0E30 in episode \"0\" from \"actor\"");
      JsonNode json = OutlierFormatter.toJson(progress);
      assertThat(json.get("count").asLong()).isOne();
      assertThat(json.at("/examples/0/step").asLong()).isEqualTo(2);
    }
  }
}
