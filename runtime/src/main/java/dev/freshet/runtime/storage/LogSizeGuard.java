package dev.freshet.runtime.storage;

import dev.freshet.client.FailureException;
import dev.freshet.client.kafka.RecordDeleter;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.schemas.config.ByteSizes;
import dev.freshet.schemas.wire.Progress;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.kafka.common.KafkaException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Enforces {@code log.max_size} on the embedded log of an online run, and warns if the log exceeds
 * it or is going to fill the disk. Not thread-safe.
 */
public final class LogSizeGuard {
  public static final String EXTERNAL_BROKERS_WARNING =
      "log.max_size has no effect on external brokers; set retention.bytes or retention.ms on their topics";

  private static final Logger LOG = LoggerFactory.getLogger(LogSizeGuard.class);
  private static final long CHECK_INTERVAL_NANOS = 500_000_000;

  private final RunDirectory files;
  private final Set<String> trimmableTopics;
  private final long maxBytes;
  private final Optional<LogTrimmer> trimmer;
  private final Consumer<String> onWarning;
  private final DiskUsageForecast forecast = new DiskUsageForecast();
  private final long startNanos = System.nanoTime();
  private long lastCheckNanos = startNanos - CHECK_INTERVAL_NANOS;
  private boolean wasWithinLimit;
  private boolean isExcessReported;
  private boolean isFailureReported;

  /**
   * Creates a guard, which does nothing if the run uses external brokers.
   *
   * @param maxBytes the config's {@code log.max_size}
   */
  public LogSizeGuard(
      LockedRunDirectory directory,
      TopicInspector inspector,
      Optional<Long> maxBytes,
      Consumer<String> onWarning) {
    files = directory.files;
    trimmableTopics = LogTrimmer.getTrimmableTopics(inspector.getTopics());
    this.maxBytes = maxBytes.orElse(Long.MAX_VALUE);
    this.onWarning = onWarning;
    trimmer =
        maxBytes
            .filter(_ -> files.hasEmbeddedLog())
            .map(bytes -> new LogTrimmer(bytes, directory, inspector));
    if (maxBytes.isPresent() && trimmer.isEmpty()) {
      onWarning.accept(EXTERNAL_BROKERS_WARNING);
    }
    // An earlier execution may have ended while it was rolling a segment.
    if (files.hasEmbeddedLog()) {
      inspector.listTopics().stream()
          .filter(trimmableTopics::contains)
          .forEach(topic -> new RecordDeleter(inspector).setShortSegments(topic, false));
    }
  }

  /**
   * Checks the log, unless that was done within the last half second.
   *
   * @param remainingSeconds the estimated time until a stop condition is met
   */
  public void checkLogIfDue(Progress progress, OptionalDouble remainingSeconds) {
    long nowNanos = System.nanoTime();
    if (nowNanos - lastCheckNanos < CHECK_INTERVAL_NANOS || !files.hasEmbeddedLog()) {
      return;
    }
    lastCheckNanos = nowNanos;
    List<LogSegment> segments = LogSegment.listSegments(files.getKafkaDirectory());
    trimmer.ifPresent(present -> enforceLimit(present, segments, progress, /* isFinal= */ false));
    File disk = files.root().toFile();
    long freeBytes = disk.getUsableSpace();
    if (disk.getTotalSpace() > 0 && maxBytes - LogSegment.sumBytes(segments) > freeBytes) {
      long growingBytes =
          LogSegment.sumBytes(
              segments.stream()
                  .filter(segment -> trimmableTopics.contains(segment.getTopic()))
                  .toList());
      forecast
          .recordSample(
              (nowNanos - startNanos) / 1e9,
              growingBytes,
              freeBytes,
              remainingSeconds.orElse(Double.POSITIVE_INFINITY))
          .ifPresent(onWarning);
    }
  }

  /** Trims the log a last time. Call after the job's final checkpoint. */
  public void checkFinalLog(Progress progress) {
    trimmer.ifPresent(present ->
        enforceLimit(
            present,
            LogSegment.listSegments(files.getKafkaDirectory()),
            progress,
            /* isFinal= */ true));
  }

  private void enforceLimit(
      LogTrimmer logTrimmer, List<LogSegment> segments, Progress progress, boolean isFinal) {
    long remainingBytes;
    try {
      remainingBytes = logTrimmer.trimLog(segments, progress);
    } catch (IOException | KafkaException | FailureException e) {
      LOG.warn("cannot trim the log", e);
      if (!isFailureReported) {
        isFailureReported = true;
        onWarning.accept("cannot trim the Kafka log to log.max_size: " + e.getMessage());
      }
      return;
    }
    wasWithinLimit |= remainingBytes <= maxBytes;
    // A run that is resumed with a lower limit exceeds it until it has taken its own checkpoints.
    if (remainingBytes > maxBytes
        && !isExcessReported
        && (wasWithinLimit || logTrimmer.canTrim() || isFinal)) {
      isExcessReported = true;
      onWarning.accept(
          "the Kafka log has %s, which exceeds log.max_size=%s, because the two newest checkpoints have not passed those records, or they are recent weights; raise log.max_size, or lower checkpoints.interval"
              .formatted(ByteSizes.formatRounded(remainingBytes), ByteSizes.formatExact(maxBytes)));
    }
  }
}
