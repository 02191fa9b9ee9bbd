package dev.freshet.cli;

import dev.freshet.runtime.RunProgress;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Progress;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Formats the progress of an active run. */
final class ProgressFormatter {
  private ProgressFormatter() {}

  /** Returns the status line: step and update counts, and their rates. */
  static String formatStatus(RunProgress progress) {
    return progress.totalSteps().isPresent()
        ? formatOfflineStatus(progress, progress.totalSteps().getAsLong())
        : formatOnlineStatus(progress);
  }

  private static String formatOnlineStatus(RunProgress progress) {
    Progress learner = progress.learner();
    return String.format(
        Locale.ROOT,
        "%s%s  steps %,d (%,.0f/s)  updates %,d (%,.0f/s)  lag %d  stale %.0f%%%s%s",
        progress
            .joinCounts()
            .map(counts ->
                String.format(
                    Locale.ROOT,
                    "reward %.4g  pending %,d",
                    counts.getMeanReward(),
                    counts.getPending()))
            .orElse("return " + SummaryFormatter.formatMeanReturn(learner.getMeanReturn())),
        formatRelease(learner),
        learner.getLedger().getReceived(),
        progress.rates().stepsPerSecond(),
        learner.getUpdates(),
        progress.rates().updatesPerSecond(),
        learner.getLag(),
        100 * progress.rates().staleFraction(),
        learner.getInterventions() == 0
            ? ""
            : String.format(
                Locale.ROOT, "  intervened %.0f%%", 100 * learner.getInterventionRate()),
        learner.getMode() == Mode.RUNNING
            ? ""
            : "  " + learner.getMode().name().toLowerCase(Locale.ROOT));
  }

  private static String formatRelease(Progress learner) {
    return Optional.ofNullable(learner.getEvaluation())
            .map(EvaluationStatus::getLatest)
            .map(latest -> "  greedy " + SummaryFormatter.formatMeanReturn(latest.getMeanReturn()))
            .orElse("")
        + (learner.getRollout() == null
            ? ""
            : "  stable version " + learner.getRollout().getStableVersion());
  }

  private static String formatOfflineStatus(RunProgress progress, long totalSteps) {
    long receivedSteps = progress.learner().getLedger().getReceived();
    return String.format(
        Locale.ROOT,
        "steps %,d of %,d (%d%%)  updates %,d (%,.0f/s)  %s",
        receivedSteps,
        totalSteps,
        100 - 100 * Math.max(0, totalSteps - receivedSteps) / Math.max(1, totalSteps),
        progress.getUpdates(),
        progress.rates().updatesPerSecond(),
        formatEta(progress.remainingSeconds()));
  }

  /** Returns the training log line: losses, learning rate, timings and metrics. */
  static String formatMetrics(RunProgress progress) {
    Progress learner = progress.learner();
    Map<String, Number> losses = new LinkedHashMap<>(new TreeMap<>(learner.getLosses()));
    Optional.ofNullable(learner.getValidationLoss())
        .ifPresent(loss -> losses.put("validation", loss));
    return String.format(
        Locale.ROOT,
        "update %,d  loss %s  lr %.2e  update %.2f ms  data %.2f ms  elapsed %s  %s  %s",
        learner.getUpdates(),
        formatValues(losses),
        learner.getLearningRate(),
        learner.getUpdateMillis(),
        learner.getDataMillis(),
        formatDuration(progress.elapsedSeconds()),
        formatEta(progress.remainingSeconds()),
        formatValues(new TreeMap<>(learner.getMetrics())));
  }

  private static String formatValues(Map<String, Number> valuesByName) {
    return valuesByName.entrySet().stream()
        .map(entry ->
            String.format(Locale.ROOT, "%s %.4g", entry.getKey(), entry.getValue().doubleValue()))
        .collect(Collectors.joining(", "));
  }

  private static String formatEta(OptionalDouble seconds) {
    return "ETA " + (seconds.isPresent() ? formatDuration(seconds.getAsDouble()) : "-");
  }

  /** Returns text such as 0:42 or 1:05:00. */
  private static String formatDuration(double seconds) {
    long totalSeconds = Math.round(seconds);
    return totalSeconds < 3600
        ? String.format(Locale.ROOT, "%d:%02d", totalSeconds / 60, totalSeconds % 60)
        : String.format(
            Locale.ROOT,
            "%d:%02d:%02d",
            totalSeconds / 3600,
            totalSeconds / 60 % 60,
            totalSeconds % 60);
  }
}
