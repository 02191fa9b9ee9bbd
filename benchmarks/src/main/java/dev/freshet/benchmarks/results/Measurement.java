package dev.freshet.benchmarks.results;

import java.util.List;

/**
 * One measured quantity, which is one cell of a generated table.
 *
 * @param subject what was measured; the table row
 * @param quantity the property or condition that was measured; the table column
 * @param unit the unit of {@code values}, or an empty string for a count or a score
 * @param values the value of each round, in order
 */
public record Measurement(String subject, String quantity, String unit, List<Double> values) {
  /** The quantity of a subject that has only one. */
  public static final String DEFAULT_QUANTITY = "Measured";

  public Measurement {
    values = List.copyOf(values);
    if (values.isEmpty() || !values.stream().allMatch(Double::isFinite)) {
      throw new IllegalArgumentException(
          "%s, %s: values=%s; expected at least one value, and only finite ones"
              .formatted(subject, quantity, values));
    }
  }

  public double computeMedian() {
    return computeMedian(values);
  }

  public static double computeMedian(List<Double> values) {
    List<Double> sorted = values.stream().sorted().toList();
    return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
  }
}
