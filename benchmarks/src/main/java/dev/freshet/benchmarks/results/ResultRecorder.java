package dev.freshet.benchmarks.results;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Collects the measurements of one benchmark, and prints each value as it is recorded. */
public final class ResultRecorder {
  private record Key(String subject, String quantity, String unit) {}

  private final Map<Key, List<Double>> valuesByKey = new LinkedHashMap<>();

  /** Appends {@code value} as the next round of a measurement, and returns this recorder. */
  public ResultRecorder recordValue(String subject, String quantity, String unit, double value) {
    valuesByKey
        .computeIfAbsent(new Key(subject, quantity, unit), _ -> new ArrayList<>())
        .add(value);
    System.out.printf(Locale.ROOT, "  %s | %s: %,.2f %s%n", subject, quantity, value, unit);
    return this;
  }

  /** Appends {@code value} to the measurement of a subject that has only one quantity. */
  public ResultRecorder recordValue(String subject, String unit, double value) {
    return recordValue(subject, Measurement.DEFAULT_QUANTITY, unit, value);
  }

  /** Records the mean of {@code percentages}, and its standard error. */
  public void recordMeanPercent(String subject, List<Double> percentages) {
    int count = percentages.size();
    double mean = percentages.stream().mapToDouble(x -> x).average().orElseThrow();
    double squares = percentages.stream().mapToDouble(x -> (x - mean) * (x - mean)).sum();
    recordValue(subject, "%", mean);
    recordValue(subject, "Standard error", "%", Math.sqrt(squares / (count - 1) / count));
  }

  /** Returns the highest median among the quantities of {@code subject} that have {@code unit}. */
  public double findBestMedian(String subject, String unit) {
    return getMeasurements().stream()
        .filter(measured -> measured.subject().equals(subject) && measured.unit().equals(unit))
        .mapToDouble(measured -> measured.computeMedian())
        .max()
        .orElseThrow();
  }

  /** Returns the measurements in the order of their first values. */
  public List<Measurement> getMeasurements() {
    return valuesByKey.entrySet().stream()
        .map(entry ->
            new Measurement(
                entry.getKey().subject(),
                entry.getKey().quantity(),
                entry.getKey().unit(),
                entry.getValue()))
        .toList();
  }
}
