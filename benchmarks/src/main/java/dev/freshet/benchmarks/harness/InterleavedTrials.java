package dev.freshet.benchmarks.harness;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Callable;

/** Runs several measurements round-robin, so that drift in machine speed affects them equally. */
public final class InterleavedTrials {
  private final Map<String, SeededMeasurement> measurements = new LinkedHashMap<>();

  /** Receives the round index as its seed. */
  public interface SeededMeasurement {
    double measure(int seed) throws Exception;
  }

  public InterleavedTrials addMeasurement(String name, Callable<Double> measurement) {
    return addSeededMeasurement(name, seed -> measurement.call());
  }

  public InterleavedTrials addSeededMeasurement(String name, SeededMeasurement measurement) {
    measurements.put(name, measurement);
    return this;
  }

  /** Records every round's values, with each measurement's name as the subject. */
  public void recordRounds(BenchmarkContext context, String quantity, String unit, int roundCount)
      throws Exception {
    for (int round = 0; round < roundCount; round++) {
      for (Map.Entry<String, SeededMeasurement> measurement : measurements.entrySet()) {
        context
            .results()
            .recordValue(
                measurement.getKey(), quantity, unit, measurement.getValue().measure(round));
      }
    }
  }
}
