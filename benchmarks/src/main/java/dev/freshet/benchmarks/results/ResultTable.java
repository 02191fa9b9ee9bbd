package dev.freshet.benchmarks.results;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Formats medians and ranges as a Markdown table, with a row per subject and a column per quantity.
 */
public final class ResultTable {
  private static final MathContext THREE_SIGNIFICANT_DIGITS = new MathContext(3);

  private final List<Measurement> measurements;

  private ResultTable(List<Measurement> measurements) {
    this.measurements = measurements;
  }

  /** Returns one table of all {@code results}, followed by where and when they were measured. */
  public static String formatResults(List<BenchmarkResult> results) {
    List<Measurement> measurements =
        results.stream().flatMap(result -> result.measurements().stream()).toList();
    return new ResultTable(measurements).formatTable()
        + results.stream()
            .map(BenchmarkResult::metadata)
            .distinct()
            .map(run ->
                "Measured on %s at commit %s, with JDK %s on %s. Matrix products: %s.\n"
                    .formatted(run.date(), run.commit(), run.jdk(), run.machine(), run.kernel()))
            .collect(Collectors.joining("", "\n", ""));
  }

  private String formatTable() {
    List<String> quantities = listDistinct(Measurement::quantity);
    StringBuilder table =
        new StringBuilder(formatRow("What", quantities.stream().map(this::formatHeader)))
            .append(formatRow("---", Collections.nCopies(quantities.size(), "---").stream()));
    for (String subject : listDistinct(Measurement::subject)) {
      table.append(
          formatRow(subject, quantities.stream().map(quantity -> formatCell(subject, quantity))));
    }
    return table.toString();
  }

  private List<String> listDistinct(Function<Measurement, String> property) {
    return measurements.stream().map(property).distinct().toList();
  }

  private static String formatRow(String firstCell, Stream<String> otherCells) {
    return Stream.concat(Stream.of(firstCell), otherCells)
        .collect(Collectors.joining(" | ", "| ", " |\n"));
  }

  private String formatHeader(String quantity) {
    String unit = findSharedUnit(quantity);
    return unit.isEmpty() ? quantity : quantity + " (" + unit + ")";
  }

  /** Returns the unit of all measurements of {@code quantity}, or "" if their units differ. */
  private String findSharedUnit(String quantity) {
    List<String> units =
        measurements.stream()
            .filter(measurement -> measurement.quantity().equals(quantity))
            .map(Measurement::unit)
            .distinct()
            .toList();
    return units.size() == 1 ? units.getFirst() : "";
  }

  private String formatCell(String subject, String quantity) {
    boolean hasUnitInHeader = !findSharedUnit(quantity).isEmpty();
    return measurements.stream()
        .filter(cell -> cell.subject().equals(subject) && cell.quantity().equals(quantity))
        .map(cell ->
            (formatNumber(cell.computeMedian()) + " " + (hasUnitInHeader ? "" : cell.unit()))
                    .strip()
                + formatRange(cell.values()))
        .collect(Collectors.joining(", "));
  }

  /** Returns the minimum and maximum in parentheses, or "" if they round to the same number. */
  private static String formatRange(List<Double> values) {
    String min = formatNumber(Collections.min(values));
    String max = formatNumber(Collections.max(values));
    return min.equals(max) ? "" : " (" + min + " to " + max + ")";
  }

  private static String formatNumber(double value) {
    BigDecimal rounded =
        BigDecimal.valueOf(value).round(THREE_SIGNIFICANT_DIGITS).stripTrailingZeros();
    return String.format(Locale.ROOT, "%,." + Math.max(0, rounded.scale()) + "f", rounded);
  }
}
