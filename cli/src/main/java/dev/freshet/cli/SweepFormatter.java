package dev.freshet.cli;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.runtime.sweep.SweepResult;
import dev.freshet.runtime.sweep.SweepState.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.OptionalDouble;
import java.util.stream.Collectors;

/** Formats a {@link SweepResult} as a table of its settings, best first. */
public final class SweepFormatter {
  private static final String ROW_FORMAT = "%17s  %9s  %5s  %11s  %-10s  %s";

  private SweepFormatter() {}

  public static String formatResult(SweepResult result) {
    List<String> lines = new ArrayList<>();
    String metric =
        result.findMetric().map(present -> present.getKey().replace('_', ' ')).orElse("mean");
    lines.add(ROW_FORMAT.formatted(metric, "std", "seeds", "steps", "status", "setting"));
    for (SweepResult.SettingResult setting : result.rankSettings()) {
      lines.add(
          ROW_FORMAT
              .formatted(
                  formatScore(setting.getMean()),
                  formatScore(setting.getStandardDeviation()),
                  setting.scores().getCount(),
                  String.format(Locale.ROOT, "%,d", setting.getMeanEnvSteps()),
                  setting.getStatus().name().toLowerCase(Locale.ROOT),
                  formatOverrides(setting.overrides()))
              .stripTrailing());
    }
    long pendingCount = result.countTrials(Status.PENDING);
    if (pendingCount > 0) {
      lines.add(pendingCount + " trials are unfinished; run the same command to resume them");
    }
    lines.add("report: " + result.directory().getReportFile());
    return String.join(System.lineSeparator(), lines);
  }

  private static String formatScore(OptionalDouble score) {
    return score.isPresent() ? String.format(Locale.ROOT, "%.5g", score.getAsDouble()) : "-";
  }

  private static String formatOverrides(ObjectNode overrides) {
    return overrides.properties().stream()
        .map(entry -> entry.getKey() + "=" + entry.getValue())
        .collect(Collectors.joining(" "));
  }
}
