package dev.freshet.client.admin;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Progress;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** Pins the public and persisted names. Every field has a distinct value. */
class ProgressMetricTest {
  private final Progress progress = createProgress();
  private final ObjectNode json = JsonNodeFactory.instance.objectNode();

  private static Progress createProgress() {
    Progress progress = new Progress();
    progress.setLedger(new LedgerCounts(1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L));
    progress.setDemonstrations(10);
    progress.setInterventions(11);
    progress.setInterventionRate(0.5);
    progress.setExpired(12);
    progress.setOverflowed(13);
    progress.setSkipped(14);
    progress.setEpisodes(15);
    return progress;
  }

  @Test
  void writesSummaryKeys() {
    ProgressMetric.ALL.forEach(field -> field.writeToSummary(progress, json));

    assertThat(json.toString())
        .isEqualToIgnoringWhitespace(
            """
            {"received": 1, "admitted": 2, "stale": 3, "duplicate": 4, "invalid": 5,
             "demonstration_steps": 10, "intervention_steps": 11, "intervention_rate": 0.5,
             "expired_steps": 12, "overflowed_steps": 13, "purged_steps": 0, "missing_steps": 6,
             "undecodable_records": 7, "unknown_policy_records": 8, "lost_records": 9,
             "skipped_updates": 14, "validation_loss": null, "episodes": 15}
            """);
  }

  @Test
  void writesDashboardKeys() {
    ProgressMetric.ALL.forEach(field -> field.writeToDashboard(progress, json));

    assertThat(json.toString())
        .isEqualToIgnoringWhitespace(
            """
            {"received": 1, "admitted": 2, "stale": 3, "duplicate": 4, "invalid": 5,
             "expired": 12, "overflowed": 13, "missing": 6, "undecodable": 7, "unknownPolicy": 8,
             "lost": 9}
            """);
  }

  @Test
  void reportsMetricsWithNanForAbsentValues() {
    assertThat(
            ProgressMetric.ALL.stream()
                .map(field -> field.metricName() + "=" + field.getMetricValue(progress))
                .collect(Collectors.joining(" ")))
        .isEqualToNormalizingWhitespace(
            """
            steps_received=1 steps_admitted=2 steps_stale=3 steps_duplicate=4 steps_invalid=5
            steps_demonstrated=10 steps_intervened=11 intervention_rate=0.5 steps_expired=12
            steps_overflowed=13 steps_purged=0 steps_missing=6 records_undecodable=7 records_unknown_policy=8
            records_lost=9 updates_skipped=14 validation_loss=NaN episodes=15
            """);
  }
}
