package dev.freshet.cli;

import java.lang.management.ManagementFactory;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Runs a full collection whenever the heap has grown. Java 25's serial collector otherwise expands
 * the heap to its limit first, so evicted replay pages and old checkpoints would stay resident.
 */
public final class HeapTrimmer {
  private static final long MIN_GROWTH_BYTES = 128L << 20;
  private static final long POLL_INTERVAL_MILLIS = 250;

  private long collectedHeapBytes = Runtime.getRuntime().totalMemory();

  private HeapTrimmer() {}

  @SuppressWarnings("FutureReturnValueIgnored")
  public static void startDaemon() {
    Executors.newSingleThreadScheduledExecutor(
            Thread.ofPlatform().name("freshet-heap").daemon().factory())
        .scheduleWithFixedDelay(
            new HeapTrimmer()::collectIfGrown,
            POLL_INTERVAL_MILLIS,
            POLL_INTERVAL_MILLIS,
            TimeUnit.MILLISECONDS);
  }

  /** Each collection leaves 40% of the old generation free, so a growing replay causes few. */
  private void collectIfGrown() {
    if (Runtime.getRuntime().totalMemory() > collectedHeapBytes + MIN_GROWTH_BYTES) {
      if (usesSerialCollector()) {
        System.gc();
      }
      collectedHeapBytes = Runtime.getRuntime().totalMemory();
    }
  }

  private static boolean usesSerialCollector() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream()
        .anyMatch(collector -> collector.getName().equals("MarkSweepCompact"));
  }
}
