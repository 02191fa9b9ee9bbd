package dev.freshet.jobs.join;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.wire.Progress;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class PublishedVersionHistoryTest {
  private static final long REPORT_INTERVAL_MILLIS = 250;

  @Test
  void retainsLagOfDecisionForWholeLongHorizon() {
    long horizonMillis = Duration.ofHours(24).toMillis();
    PublishedVersionHistory history = new PublishedVersionHistory(horizonMillis);
    Progress progress = new Progress();
    for (long version = 0; version < horizonMillis / REPORT_INTERVAL_MILLIS; version++) {
      progress.setTime(version * REPORT_INTERVAL_MILLIS);
      progress.setPublished(version);
      history.recordProgress(progress);
    }
    Chunk decision =
        new Chunk(
            new Chunk.Origin("p", "actor", "session"),
            0,
            1000 * REPORT_INTERVAL_MILLIS,
            Optional.of("id"),
            OptionalLong.of(0),
            1,
            new Chunk.Ending(true, false, null),
            Map.of());

    // A sample is taken at every 11th report.
    assertThat(history.getLag(new DecisionRecord(decision))).isBetween(990L, 1000L);
  }
}
