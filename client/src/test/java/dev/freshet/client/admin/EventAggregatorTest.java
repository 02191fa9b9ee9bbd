package dev.freshet.client.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Episode;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Progress;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class EventAggregatorTest {
  private final EventAggregator aggregator = new EventAggregator();

  private void reportProgress(long millis, long receivedSteps, long staleSteps, long updates) {
    Progress progress = new Progress();
    progress.setPolicy("p");
    progress.setDevice("cpu");
    progress.setMode(Mode.RUNNING);
    progress.setTime(millis);
    progress.setUpdates(updates);
    progress.setLedger(
        new LedgerCounts(
            receivedSteps, receivedSteps - staleSteps, staleSteps, 0L, 0L, 0L, 0L, 0L, 0L));
    progress.setLosses(Map.of());
    progress.setMetrics(Map.of());
    progress.setOffsets(List.of());
    assertThat(aggregator.applyEvent(AvroCodec.PROGRESS.encode(progress))).contains(progress);
  }

  @Test
  void computesRatesOverTheLastTwoSeconds() {
    reportProgress(0, 0, 0, 0);
    reportProgress(1_000, 5_000, 0, 900);
    reportProgress(2_000, 5_100, 0, 910);
    reportProgress(3_000, 5_400, 100, 940);

    assertThat(aggregator.getRates()).isEqualTo(new EventAggregator.Rates(200, 20, 0.25));
  }

  @Test
  void excludesRolledBackReportsFromRates() {
    reportProgress(0, 1_000, 0, 100);
    reportProgress(500, 400, 0, 40);
    reportProgress(1_500, 450, 0, 45);

    assertThat(aggregator.getRates()).isEqualTo(new EventAggregator.Rates(50, 5, 0));
    assertThat(aggregator.getLatestProgress().map(Progress::getUpdates)).contains(45L);
  }

  @Test
  void ignoresOtherEventTypes() {
    byte[] episode = AvroCodec.EPISODE.encode(new Episode("p", 1L, "a", 1.0, 1L, 1.0, 1L));

    assertThat(aggregator.applyEvent(episode)).isEmpty();
    assertThat(aggregator.applyEvent(new byte[3])).isEmpty();
    assertThat(aggregator.getLatestProgress()).isEmpty();
  }
}
