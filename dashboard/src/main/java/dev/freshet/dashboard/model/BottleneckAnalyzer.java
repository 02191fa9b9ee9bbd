package dev.freshet.dashboard.model;

import dev.freshet.schemas.wire.Load;
import dev.freshet.schemas.wire.Progress;
import java.util.Locale;

/** Describes a run's bottleneck in one sentence. */
final class BottleneckAnalyzer {
  private static final double STALE_FRACTION_THRESHOLD = 0.1;
  static final double IDLE_FRACTION_THRESHOLD = 0.2;

  /** Exceeds the number of records that flow control ever allows in flight. */
  private static final long BACKLOG_THRESHOLD_RECORDS = 10_000;

  private BottleneckAnalyzer() {}

  /** Describes a live run from its recent utilization. */
  static String describeLiveRun(
      Progress progress, UtilizationStats.Aggregate recent, long backlog) {
    return switch (progress.getMode()) {
      case PAUSED -> "The run is paused, until “freshet control resume”.";
      case COLLECTING -> "Learning is paused, and the actors' steps are only stored.";
      case FINISHING, STOPPED, ENDED -> "The run is stopping.";
      case RUNNING -> describeBottleneck(recent, backlog, true);
    };
  }

  /** Describes a completed run from its total utilization. */
  static String describeCompletedRun(UtilizationStats.Aggregate total) {
    return describeBottleneck(total, 0, false);
  }

  private static String describeBottleneck(
      UtilizationStats.Aggregate aggregate, long backlog, boolean isLive) {
    if (aggregate.getLatestReport().isEmpty() || !aggregate.hasIdleFraction()) {
      return isLive
          ? "The learner has just started or resumed."
          : "The learner ran too briefly to measure a bottleneck.";
    }
    Load last = aggregate.getLatestReport().get();
    String cause;
    String reason;
    if (aggregate.getStaleFraction() > STALE_FRACTION_THRESHOLD) {
      cause = "Staleness";
      reason =
          formatPercent(aggregate.getStaleFraction())
              + " of the steps "
              + (isLive ? "are" : "were")
              + " dropped for a lag above staleness.max_lag";
    } else if (aggregate.getIdleFraction() < IDLE_FRACTION_THRESHOLD) {
      cause = "The learner";
      reason =
          (isLive ? "it is" : "it was")
              + " busy "
              + formatTimeFraction(1 - aggregate.getIdleFraction());
    } else if (backlog > BACKLOG_THRESHOLD_RECORDS) {
      cause = "The learner";
      reason = String.format(Locale.ROOT, "%,d records are waiting for it in Kafka", backlog);
    } else {
      cause = last.getLive() ? "The actors" : "Reading the source";
      reason =
          (isLive ? "the learner waits" : "the learner waited")
              + " for steps "
              + formatTimeFraction(aggregate.getIdleFraction());
    }
    String verb = !isLive ? "limited" : cause.equals("The actors") ? "limit" : "limits";
    return cause + " " + verb + " the run: " + reason + ".";
  }

  private static String formatTimeFraction(double fraction) {
    return formatPercent(fraction) + " of the time";
  }

  private static String formatPercent(double fraction) {
    return Math.round(100 * fraction) + "%";
  }
}
