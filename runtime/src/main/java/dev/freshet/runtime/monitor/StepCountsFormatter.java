package dev.freshet.runtime.monitor;

import dev.freshet.client.admin.JoinCountsFormatter;
import dev.freshet.schemas.wire.JoinCounts;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Progress;
import java.util.Locale;
import java.util.Optional;
import java.util.StringJoiner;

/** Formats a learner's step counters, for summaries and error messages. */
public final class StepCountsFormatter {
  private StepCountsFormatter() {}

  /**
   * Returns one line of admission counts, and one more for each other group of counters that is not
   * zero.
   */
  public static String format(Progress progress, Optional<JoinCounts> joinCounts) {
    LedgerCounts counters = progress.getLedger();
    StringJoiner lines = new StringJoiner(System.lineSeparator());
    lines.add(
        String.format(
            Locale.ROOT,
            "steps: %,d received = %,d admitted + %,d stale + %,d duplicate + %,d invalid",
            counters.getReceived(),
            counters.getAdmitted(),
            counters.getStale(),
            counters.getDuplicate(),
            counters.getInvalid()));
    joinCounts.map(JoinCountsFormatter::format).ifPresent(lines::add);
    if (progress.getExpired() + progress.getOverflowed() > 0) {
      lines.add(
          String.format(
              Locale.ROOT,
              "of those admitted, %,d later exceeded staleness.max_age, and %,d overflowed a queue's replay.capacity, or replay.expert_capacity",
              progress.getExpired(),
              progress.getOverflowed()));
    }
    if (progress.getDemonstrations() + progress.getInterventions() > 0) {
      lines.add(
          String.format(
              Locale.ROOT,
              "of those admitted, %,d were demonstrations and %,d interventions (%.0f%% of recent steps)",
              progress.getDemonstrations(),
              progress.getInterventions(),
              100 * progress.getInterventionRate()));
    }
    if (counters.getMissing()
            + counters.getUndecodable()
            + counters.getUnknownPolicy()
            + counters.getLost()
        > 0) {
      lines.add(
          String.format(
              Locale.ROOT,
              "%,d steps are missing; %,d records were undecodable, %,d for unknown policies, and %,d lost from the log",
              counters.getMissing(),
              counters.getUndecodable(),
              counters.getUnknownPolicy(),
              counters.getLost()));
    }
    return lines.toString();
  }
}
