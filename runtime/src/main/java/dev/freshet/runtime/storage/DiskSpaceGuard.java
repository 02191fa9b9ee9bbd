package dev.freshet.runtime.storage;

import dev.freshet.client.FailureException;
import java.io.File;
import java.nio.file.Path;
import org.apache.flink.util.ExceptionUtils;

/**
 * Checks the free space of a run directory's disk. Kafka stops when a write to its log fails, so a
 * run should end before the disk is full.
 */
public record DiskSpaceGuard(Path directory) {
  private static final long MIN_FREE_BYTES = 16 << 20;

  /** Throws {@link FailureException} if less than 16 MiB is free. */
  public void checkFreeSpace() {
    if (isSpaceLow()) {
      throw createDiskFullException();
    }
  }

  /**
   * Returns a disk-full error if that is the likely cause of {@code failure}, and otherwise {@code
   * failure}.
   */
  public Exception translateFailure(Exception failure) {
    return isSpaceLow()
            || ExceptionUtils.findThrowableWithMessage(failure, "No space left on device")
                .isPresent()
        ? createDiskFullException()
        : failure;
  }

  private boolean isSpaceLow() {
    File file = directory.toFile();
    return file.getTotalSpace() > 0 && file.getUsableSpace() < MIN_FREE_BYTES;
  }

  private FailureException createDiskFullException() {
    return new FailureException(
        "the disk that holds "
            + directory
            + " is full; free some space, and start the run again to resume it");
  }
}
