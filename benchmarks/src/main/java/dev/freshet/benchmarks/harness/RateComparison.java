package dev.freshet.benchmarks.harness;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Warms up each contender once, and then records their update rates in interleaved rounds. */
public final class RateComparison implements AutoCloseable {
  private static final String RATE_UNIT = "updates/s";

  private record Entry(String subject, int threadCount, Contender contender) {}

  private final BenchmarkContext context;
  private final List<Entry> entries = new ArrayList<>();

  public RateComparison(BenchmarkContext context) {
    this.context = context;
  }

  /** Adds {@code contender}, which {@link #close} stops. */
  public void addContender(String subject, int threadCount, Contender contender) {
    entries.add(new Entry(subject, threadCount, contender));
  }

  public void measureRates() throws IOException, InterruptedException {
    for (Entry entry : entries) {
      entry.contender().awaitReady();
    }
    for (Entry entry : entries) {
      entry.contender().warmUp(context.options().getWarmUpDuration());
    }
    for (int round = 0; round < context.options().getRoundCount(); round++) {
      for (Entry entry : entries) {
        double rate = entry.contender().measureUpdateRate(context.options().getRoundDuration());
        String quantity = entry.threadCount() + (entry.threadCount() == 1 ? " thread" : " threads");
        context.results().recordValue(entry.subject(), quantity, RATE_UNIT, rate);
      }
    }
  }

  /** Returns the median rate of {@code subject} at its best thread count. */
  public double findBestRate(String subject) {
    return context.results().findBestMedian(subject, RATE_UNIT);
  }

  @Override
  public void close() throws InterruptedException {
    for (Entry entry : entries) {
      entry.contender().stop();
    }
  }
}
