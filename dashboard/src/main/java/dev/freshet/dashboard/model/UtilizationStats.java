package dev.freshet.dashboard.model;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.wire.Load;
import dev.freshet.schemas.wire.Mode;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.stream.LongStream;

/** Aggregates a learner's utilization reports, over a recent window and over the entire run. */
final class UtilizationStats {
  private static final int RECENT_REPORT_COUNT = 5;

  private final Deque<Report> recent = new ArrayDeque<>();
  private final Aggregate total = new Aggregate();
  private boolean isPaused;
  private boolean wasPausedSinceReport;

  /** The idle time of a report that {@code overlapsPause} is not caused by the actors. */
  private record Report(Load load, boolean overlapsPause) {}

  static final class Aggregate {
    private final long[] admitted = new long[Long.SIZE];
    private final long[] stale = new long[Long.SIZE];
    private int binCount;
    private long reportCount;
    private double idleFractionSum;
    private Optional<Load> latest = Optional.empty();

    private void addReport(Report report) {
      Load load = report.load();
      addHistogram(load.getAdmitted(), admitted);
      addHistogram(load.getStale(), stale);
      if (!report.overlapsPause()) {
        reportCount++;
        idleFractionSum += load.getWaiting();
      }
      latest = Optional.of(load);
    }

    private void addHistogram(List<Long> steps, long[] histogram) {
      for (int bin = 0; bin < Math.min(steps.size(), histogram.length); bin++) {
        histogram[bin] += steps.get(bin);
        binCount = Math.max(binCount, bin + 1);
      }
    }

    /** Returns the latest report, or empty if there is none. */
    Optional<Load> getLatestReport() {
      return latest;
    }

    /** Returns whether any report covers a time in which the learner was not paused. */
    boolean hasIdleFraction() {
      return reportCount > 0;
    }

    double getIdleFraction() {
      return idleFractionSum / (double) Math.max(1, reportCount);
    }

    double getStaleFraction() {
      long staleSteps = LongStream.of(stale).sum();
      return (double) staleSteps / (double) Math.max(1, staleSteps + LongStream.of(admitted).sum());
    }

    ObjectNode toLagHistogramJson() {
      ObjectNode json = JsonNodeFactory.instance.objectNode();
      LongStream.of(admitted).limit(binCount).forEach(json.putArray("admitted")::add);
      LongStream.of(stale).limit(binCount).forEach(json.putArray("stale")::add);
      return json.put("limit", latest.map(Load::getMaxLag).orElse(null));
    }
  }

  void recordMode(Mode mode) {
    isPaused = mode != Mode.RUNNING && mode != Mode.FINISHING;
    wasPausedSinceReport |= isPaused;
  }

  void addReport(Load load) {
    Report report = new Report(load, wasPausedSinceReport);
    wasPausedSinceReport = isPaused;
    total.addReport(report);
    recent.addLast(report);
    if (recent.size() > RECENT_REPORT_COUNT) {
      recent.removeFirst();
    }
  }

  void clearRecent() {
    recent.clear();
  }

  Aggregate getRecent() {
    Aggregate aggregate = new Aggregate();
    recent.forEach(aggregate::addReport);
    return aggregate;
  }

  Aggregate getTotal() {
    return total;
  }
}
