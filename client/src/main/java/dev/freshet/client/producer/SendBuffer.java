package dev.freshet.client.producer;

import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.RewardRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Holds the records that Kafka has not acknowledged: in memory at first, and in the {@link
 * DiskSpool}, if one is attached, during an outage. Thread-safe.
 */
final class SendBuffer {
  private static final Logger LOG = LoggerFactory.getLogger(SendBuffer.class);
  private static final long MAX_MEMORY_BYTES = 64 << 20;
  private static final long MAX_DISK_BYTES = 1 << 30;
  private static final int BLOCK_BYTES = 4096;
  static final long OUTAGE_THRESHOLD_NANOS = 1_000_000_000;

  private final Queue<PendingRecord> spillQueue = new ConcurrentLinkedQueue<>();
  private final AtomicLong memoryBytes = new AtomicLong();
  private final AtomicLong diskBytes = new AtomicLong();
  private final AtomicLong pendingStepCount = new AtomicLong();
  private final AtomicLong writeBehindStepCount = new AtomicLong();
  private final AtomicLong spooledStepCount = new AtomicLong();
  private final AtomicLong deliveredStepCount = new AtomicLong();
  private volatile @Nullable DiskSpool spool;

  /**
   * An encoded chunk or reward. Its lock is held during file I/O, so actor threads must not acquire
   * it before the JVM shuts down.
   */
  final class PendingRecord {
    final String key;

    /**
     * Whether it was made with cached weights, and so belongs to the cluster that they came from.
     */
    final boolean usesCachedWeights;

    private final int stepCount;
    private final int sizeBytes;
    private final long createdNanos = System.nanoTime();
    private boolean writeThrough;
    private byte @Nullable [] bytes;
    private @Nullable Path file;

    private PendingRecord(String key, int stepCount, int sizeBytes, boolean usesCachedWeights) {
      this.key = key;
      this.stepCount = stepCount;
      this.sizeBytes = sizeBytes;
      this.usesCachedWeights = usesCachedWeights;
      pendingStepCount.addAndGet(stepCount);
    }

    /**
     * Returns the record's value, or empty if another process has delivered and deleted its spool
     * file.
     */
    synchronized Optional<byte[]> readBytes() throws IOException {
      try {
        return Optional.of(bytes != null ? bytes : Files.readAllBytes(requireNonNull(file)));
      } catch (NoSuchFileException e) {
        return Optional.empty();
      }
    }

    synchronized void markDelivered() {
      if (file != null) {
        // If the deletion fails, the record is sent again later and deduplicated.
        boolean unused = file.toFile().delete();
      }
      deliveredStepCount.addAndGet(stepCount);
      release();
    }

    /**
     * Stops tracking a record whose cluster was replaced. It stays in that cluster's spool, if
     * there is one.
     */
    synchronized void abandon() {
      if (!spill()) {
        LOG.warn("dropped {} steps for a Kafka cluster that was replaced", stepCount);
      }
      release();
    }

    private void release() {
      releaseMemory();
      if (file != null) {
        diskBytes.addAndGet(-Math.max(sizeBytes, BLOCK_BYTES));
        spooledStepCount.addAndGet(-stepCount);
      }
      pendingStepCount.addAndGet(-stepCount);
      if (!writeThrough) {
        writeBehindStepCount.addAndGet(-stepCount);
      }
    }

    private synchronized void markSpooled(Path spoolFile) {
      file = spoolFile;
      diskBytes.addAndGet(Math.max(sizeBytes, BLOCK_BYTES));
      spooledStepCount.addAndGet(stepCount);
      releaseMemory();
    }

    private void releaseMemory() {
      if (bytes != null) {
        bytes = null;
        memoryBytes.addAndGet(-sizeBytes);
      }
    }

    synchronized void moveToCurrentDirectory(DiskSpool targetSpool) {
      if (file != null && !usesCachedWeights) {
        file = targetSpool.moveToCurrentDirectory(file);
      }
    }

    /** Spools the record if it is old or memory is low. Returns whether its memory is released. */
    private synchronized boolean spillIfDue() {
      boolean due =
          System.nanoTime() - createdNanos > OUTAGE_THRESHOLD_NANOS
              || memoryBytes.get() > MAX_MEMORY_BYTES / 4;
      return due ? spill() : bytes == null;
    }

    /** Spools the record if possible. Returns whether its memory is released. */
    private synchronized boolean spill() {
      DiskSpool targetSpool = spool;
      if (bytes != null && targetSpool != null && diskBytes.get() < MAX_DISK_BYTES) {
        try {
          markSpooled(targetSpool.writeRecord(bytes, usesCachedWeights));
        } catch (IOException e) {
          LOG.warn("cannot write to the spool; buffering steps in memory only: {}", e.toString());
          spool = null;
        }
      }
      return bytes == null;
    }
  }

  /**
   * Adds a record in memory.
   *
   * @param writeThrough whether the caller itself waits until the record is in Kafka or the spool
   */
  PendingRecord addRecord(
      String key, int stepCount, byte[] bytes, boolean usesCachedWeights, boolean writeThrough) {
    PendingRecord record = new PendingRecord(key, stepCount, bytes.length, usesCachedWeights);
    record.bytes = bytes;
    record.writeThrough = writeThrough;
    if (!writeThrough) {
      writeBehindStepCount.addAndGet(stepCount);
    }
    memoryBytes.addAndGet(bytes.length);
    spillQueue.add(record);
    return record;
  }

  /** Enables spilling to {@code newSpool}. */
  void attachSpool(DiskSpool newSpool) {
    spool = newSpool;
  }

  /** Adds and returns the records of {@code files}, which other processes have spooled. */
  List<PendingRecord> recoverRecords(List<Path> files) {
    List<PendingRecord> recovered = new ArrayList<>();
    for (Path file : files) {
      try {
        PendingRecord record = parseSpooledRecord(Files.readAllBytes(file));
        writeBehindStepCount.addAndGet(record.stepCount);
        record.markSpooled(file);
        recovered.add(record);
      } catch (NoSuchFileException e) {
        // Another process has delivered the record.
      } catch (IOException | InputException e) {
        LOG.warn("skipped unreadable spool file {}: {}", file, e.getMessage());
      }
    }
    return recovered;
  }

  private PendingRecord parseSpooledRecord(byte[] bytes) {
    if (bytes.length > 0 && bytes[0] == '{') {
      return new PendingRecord(RewardRecord.decode(bytes).id(), 1, bytes.length, false);
    }
    Chunk chunk = Chunk.decode(bytes);
    return new PendingRecord(chunk.origin().session(), chunk.steps(), bytes.length, false);
  }

  /** Moves overdue records to the spool. Call periodically. */
  synchronized void spillOverdueRecords() {
    while (!spillQueue.isEmpty() && spillQueue.element().spillIfDue()) {
      spillQueue.remove();
    }
  }

  /**
   * Moves every record to the spool. Returns whether all that preceded the call are in Kafka or the
   * spool.
   */
  synchronized boolean spillAllRecords() {
    while (!spillQueue.isEmpty()) {
      if (!spillQueue.element().spill()) {
        return false;
      }
      spillQueue.remove();
    }
    return true;
  }

  long getPendingStepCount() {
    return pendingStepCount.get();
  }

  /** Returns the number of pending steps that are not write-through. */
  long getWriteBehindStepCount() {
    return writeBehindStepCount.get();
  }

  long getSpooledStepCount() {
    return spooledStepCount.get();
  }

  long getDeliveredStepCount() {
    return deliveredStepCount.get();
  }

  boolean isFull() {
    return memoryBytes.get() > MAX_MEMORY_BYTES;
  }

  /** Returns whether every record is in Kafka or in the spool, so that exiting would lose none. */
  boolean isDurable() {
    return memoryBytes.get() == 0;
  }
}
