package dev.freshet.cli;

import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.client.admin.ReleaseFormatter;
import dev.freshet.runtime.RunSummary;
import dev.freshet.runtime.monitor.StepCountsFormatter;
import dev.freshet.schemas.wire.JoinCounts;
import dev.freshet.schemas.wire.Progress;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Formats a {@link RunSummary} as text. */
public final class SummaryFormatter {
  private SummaryFormatter() {}

  /** Returns the outcome of a finished run, and its step counts. */
  public static String formatSummary(RunSummary summary) {
    List<String> lines = new ArrayList<>();
    lines.add(
        summary.type() == RunSummary.Type.OFFLINE
            ? formatOfflineOutcome(summary)
            : formatOnlineOutcome(summary));
    lines.addAll(formatReleases(summary));
    lines.add(StepCountsFormatter.format(summary.progress(), summary.joinCounts()));
    if (summary.type() == RunSummary.Type.REPRODUCTION) {
      lines.add(formatComparison(summary));
    }
    return String.join(System.lineSeparator(), lines);
  }

  /** Returns the lines about evaluated versions and the canary rollout. */
  public static List<String> formatReleases(RunSummary summary) {
    List<String> lines = new ArrayList<>();
    summary
        .getEvaluation()
        .ifPresent(result -> lines.add("evaluation: " + ReleaseFormatter.formatEvaluation(result)));
    summary
        .getBestEvaluation()
        .filter(best -> !summary.getEvaluation().equals(Optional.of(best)))
        .ifPresent(
            best -> lines.add("best evaluation: " + ReleaseFormatter.formatEvaluation(best)));
    Optional.ofNullable(summary.progress().getRollout())
        .map(ReleaseFormatter::formatRollout)
        .ifPresent(lines::add);
    return lines;
  }

  private static String formatOnlineOutcome(RunSummary summary) {
    Progress progress = summary.progress();
    return String.format(
        Locale.ROOT,
        "%s: %s, %s after %,d updates and %.1f s%s",
        summary.getPolicy(),
        summary.isSolved()
            ? "solved"
            : progress.getTargetReturn() != null ? "not solved" : "stopped",
        formatReturn(ProgressTracker.getFinalMeanReturn(progress), summary.joinCounts()),
        summary.getUpdates(),
        summary.seconds(),
        formatPinnedVersion(progress));
  }

  private static String formatOfflineOutcome(RunSummary summary) {
    Progress progress = summary.progress();
    return String.format(
        Locale.ROOT,
        "%s: %,d updates in %.1f s%s%s",
        summary.getPolicy(),
        summary.getUpdates(),
        summary.seconds(),
        progress.getSkipped() == 0
            ? ""
            : String.format(
                Locale.ROOT,
                ", and %,d skipped because a loss was not finite",
                progress.getSkipped()),
        progress.getValidationLoss() == null
            ? ""
            : String.format(Locale.ROOT, ", validation loss %.4g", progress.getValidationLoss()));
  }

  private static String formatComparison(RunSummary summary) {
    return summary
        .reproduced()
        .map(identical ->
            identical
                ? "the policy is byte-identical to the run's"
                : "the policy differs from the run's; identical bytes need the same machine and build, on CPU")
        .orElse("the run has no final policy to compare with");
  }

  /**
   * Returns the mean reward of a policy with a reward join, whose decisions have no episodes, and
   * otherwise the mean return.
   */
  public static String formatReturn(@Nullable Double meanReturn, Optional<JoinCounts> joinCounts) {
    return joinCounts
        .map(counts -> String.format(Locale.ROOT, "mean reward %.4g", counts.getMeanReward()))
        .orElse("mean return " + formatMeanReturn(meanReturn));
  }

  static String formatMeanReturn(@Nullable Double meanReturn) {
    return meanReturn == null ? "-" : String.format(Locale.ROOT, "%.1f", meanReturn);
  }

  /** Returns a clause that names the pinned version, or "" if there is none. */
  public static String formatPinnedVersion(Progress progress) {
    return progress.getPinned() == null
        ? ""
        : ", with the policy pinned to version " + progress.getPinned();
  }
}
