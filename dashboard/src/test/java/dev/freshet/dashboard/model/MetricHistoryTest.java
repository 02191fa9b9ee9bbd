package dev.freshet.dashboard.model;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.ActorVitals;
import dev.freshet.schemas.wire.Episode;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Load;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Vitals;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MetricHistoryTest {
  private final MetricHistory history = new MetricHistory(sample -> {});

  private void applyEvent(long millis, byte[] event) {
    history.applyEvent(new StoredRecord(0, 0, millis, "p", event));
  }

  private void reportProgress(long started, long millis, long steps) {
    reportProgress(started, millis, steps, progress -> {});
  }

  private void reportProgress(
      long started, long millis, long steps, Consumer<Progress> customizer) {
    Progress progress = new Progress();
    progress.setPolicy("p");
    progress.setDevice("cpu");
    progress.setMode(Mode.RUNNING);
    progress.setStarted(started);
    progress.setTime(millis);
    progress.setUpdates(steps / 2);
    progress.setLedger(new LedgerCounts(steps, steps, 0L, 0L, 0L, 0L, 0L, 0L, 0L));
    progress.setLosses(Map.of("q", steps == 60 ? Float.NaN : steps));
    progress.setEpisodes(steps / 20);
    progress.setMetrics(Map.of("entropy", 1f, "episode_length", 20f, "info/is_success", 0.5f));
    progress.setOffsets(List.of());
    customizer.accept(progress);
    applyEvent(millis, AvroCodec.PROGRESS.encode(progress));
  }

  private void reportSecond(long second, Mode mode, long steps, double idleFraction) {
    applyEvent(0, AvroCodec.LOAD.encode(new Load(true, idleFraction, 1L, List.of(), List.of())));
    reportProgress(0, 1000 * second, steps, progress -> progress.setMode(mode));
  }

  private JsonNode createView(boolean isReporting, ActorVitals... actors) {
    Vitals vitals = new Vitals();
    vitals.setSettings(Map.of());
    vitals.setActors(List.of(actors));
    return new PolicyJsonView(
            history, history.aggregator.getLatestProgress().orElseThrow(), Optional.of(vitals), 0)
        .toJson(isReporting);
  }

  @Test
  void pauseIsNotAttributedToActorsAndKeepsStoppedMark() {
    ActorVitals[] actors = {
      new ActorVitals("dead", 0.0, 0L, 0L), new ActorVitals("paused", 0.0, 0L, 10_000L)
    };
    reportProgress(0, 0, 0);
    for (long second = 1; second <= 10; second++) {
      reportSecond(second, second < 10 ? Mode.RUNNING : Mode.PAUSED, 10 * second, 0.1);
    }
    for (long second = 11; second < 100; second++) {
      reportSecond(second, Mode.PAUSED, 100, 1);
    }
    assertThat(createView(true).get("state").asText()).isEqualTo("paused");
    assertThat(createView(true, actors).findValuesAsText("mark")).containsExactly("stopped", "");

    reportSecond(100, Mode.RUNNING, 100, 1);
    assertThat(createView(true).get("state").asText()).isEqualTo("live");
    assertThat(createView(true, actors).findValuesAsText("mark")).containsExactly("stopped", "");
    assertThat(createView(false).get("pausedSeconds").asDouble()).isEqualTo(90);
    assertThat(createView(false).get("limit").asText())
        .isEqualTo("The learner limited the run: it was busy 90% of the time.");
  }

  @ParameterizedTest
  @CsvSource({"1, stalled", "0, live"})
  void runWithoutStepsIsStalledUnlessLearnerIsBusy(double idleFraction, String expectedState) {
    for (long second = 0; second < 7; second++) {
      reportSecond(second, Mode.RUNNING, 100, idleFraction);
    }
    assertThat(createView(true).get("state").asText()).isEqualTo(expectedState);
  }

  @Test
  void runIsFailingOnlyWhileUpdatesAreSkipped() {
    reportProgress(0, 0, 10);
    reportProgress(0, 250, 10, progress -> progress.setSkipped(20));
    assertThat(createView(true).get("state").asText()).isEqualTo("failing");

    reportProgress(0, 500, 100, progress -> progress.setSkipped(20));
    assertThat(createView(true).get("state").asText()).isEqualTo("live");
  }

  private void reportEpisode(long millis, long steps, double reward) {
    applyEvent(
        millis, AvroCodec.EPISODE.encode(new Episode("p", steps, "a", reward, 1L, reward, steps)));
  }

  private List<Double> getColumn(String seriesName, String name) {
    return history
        .seriesByName
        .get(seriesName)
        .toJson()
        .get(name)
        .valueStream()
        .map(JsonNode::asDouble)
        .toList();
  }

  @Test
  void downsamplingPreservesExtremesAndLastPosition() {
    for (long steps = 1; steps <= 100_000; steps++) {
      reportEpisode(0, steps, steps == 31_337 ? -7 : steps == 777 ? 99 : 1);
    }
    assertThat(getColumn("episode/return", "steps"))
        .hasSizeBetween(DownsampledSeries.MAX_POINTS / 2, DownsampledSeries.MAX_POINTS)
        .isSorted()
        .endsWith(100_000.0);
    assertThat(getColumn("episode/return", "low")).containsOnly(1.0, -7.0).containsOnlyOnce(-7.0);
    assertThat(getColumn("episode/return", "high")).containsOnly(1.0, 99.0).containsOnlyOnce(99.0);
  }

  @Test
  void samplesEpisodeMetricsOnlyAfterAnEpisodeEnds() {
    reportProgress(0, 0, 0);
    reportProgress(0, 1000, 10);
    reportProgress(0, 2000, 20);

    assertThat(getColumn("learner/entropy", "mean")).containsExactly(1.0, 1.0);
    assertThat(getColumn("episode/length", "mean")).containsExactly(20.0);
    assertThat(getColumn("info/is_success", "mean")).containsExactly(0.5);
  }

  @Test
  void restoreDropsRolledBackSamplesAndExcludesDowntime() {
    reportProgress(0, 0, 0);
    reportEpisode(500, 10, 1);
    reportProgress(0, 1000, 10);
    reportEpisode(1500, 30, 2);
    reportProgress(0, 2000, 30);
    reportProgress(9000, 9000, 10);
    reportEpisode(9500, 20, 3);
    reportProgress(9000, 10_000, 20);
    reportProgress(9000, 11_000, 60);

    assertThat(getColumn("episode/return", "mean")).containsExactly(1.0, 3.0);
    assertThat(getColumn("episode/return", "seconds")).containsExactly(0.5, 2.5);
    assertThat(getColumn("rate/steps", "mean")).containsExactly(10.0, 10.0, 40.0);
    assertThat(getColumn("loss/q", "mean")).containsExactly(10.0, 20.0);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          true  | 0.05 | 0  | 0     | The learner limits the run: it is busy 95% of the time.
          true  | 0.7  | 0  | 0     | The actors limit the run: the learner waits for steps 70% of the time.
          true  | 0.7  | 0  | 50000 | The learner limits the run: 50,000 records are waiting for it in Kafka.
          true  | 0.05 | 40 | 50000 | Staleness limits the run: 40% of the steps are dropped for a lag above staleness.max_lag.
          false | 0.7  | 0  | 0     | Reading the source limits the run: the learner waits for steps 70% of the time.
          """)
  void identifiesBottleneckFromRecentUtilization(
      boolean live, double waiting, long stale, long backlog, String expectedDescription) {
    reportProgress(0, 0, 10);
    applyEvent(
        0, AvroCodec.LOAD.encode(new Load(live, 0.5, 1L, List.of(), List.of(0L, 0L, 9999L))));
    for (int second = 0; second < 5; second++) {
      applyEvent(
          0,
          AvroCodec.LOAD.encode(
              new Load(live, waiting, 1L, List.of(100 - stale), List.of(0L, 0L, stale))));
    }
    PolicyJsonView view =
        new PolicyJsonView(
            history,
            history.aggregator.getLatestProgress().orElseThrow(),
            Optional.empty(),
            backlog);

    assertThat(view.toJson(true).get("limit").asText()).isEqualTo(expectedDescription);
    assertThat(view.toJson(true).at("/lags/stale/2").asLong()).isEqualTo(5 * stale);
    assertThat(view.toJson(false).get("limit").asText()).startsWith("Staleness limited");
  }
}
