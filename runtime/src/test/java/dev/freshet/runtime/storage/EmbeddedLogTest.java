package dev.freshet.runtime.storage;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.SimpleRecord;
import org.apache.kafka.common.utils.Utils;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Verifies the log of a broker that crashed, so that only its synced prefix has a checksum. */
class EmbeddedLogTest {
  private static final String SEGMENT_NAME = "freshet.transitions-0/00000000000000000000.log";
  private static final byte[] BATCH =
      Utils.toArray(
          MemoryRecords.withRecords(Compression.NONE, new SimpleRecord(new byte[100])).buffer());

  @TempDir Path root;
  private final List<String> warnings = new ArrayList<>();

  @BeforeEach
  void createDirectories() throws IOException {
    Files.createDirectories(root.resolve("kafka/freshet.transitions-0"));
    Files.createDirectories(new RunDirectory(root).getTemporaryDirectory());
  }

  private Path appendBytes(byte[] bytes) throws IOException {
    return Files.write(root.resolve("kafka").resolve(SEGMENT_NAME), bytes, CREATE, APPEND);
  }

  private EmbeddedLog openLog() {
    return new EmbeddedLog(new RunDirectory(root));
  }

  private List<String> findDamage() throws IOException {
    return openLog().findDamage(warnings::add).stream().map(EmbeddedLog.Damage::message).toList();
  }

  @Test
  void detectsTruncationAtBatchBoundary() throws IOException {
    EmbeddedLog log = openLog();
    Path segment = appendBytes(BATCH);
    log.syncAppendedRecords();
    appendBytes(BATCH);
    log.syncAppendedRecords();
    assertThat(findDamage()).isEmpty();

    Files.write(segment, BATCH);

    assertThat(findDamage())
        .singleElement()
        .asString()
        .contains(segment.toString(), "expected " + 2 * BATCH.length);
  }

  @Test
  void onlyWarnsOfIncompleteBatchAfterSyncedPrefix() throws IOException {
    appendBytes(BATCH);
    Path segment = appendBytes(Arrays.copyOf(BATCH, BATCH.length - 1));
    openLog().syncAppendedRecords();

    assertThat(findDamage()).isEmpty();
    assertThat(warnings)
        .singleElement()
        .asString()
        .contains(segment + " is corrupt from byte " + BATCH.length);
  }

  @Test
  void detectsZeroedTailOfLogWithoutChecksums() throws IOException {
    appendBytes(BATCH);
    Path segment = appendBytes(new byte[BATCH.length]);

    assertThat(findDamage()).singleElement().asString().contains(segment.toString());
  }

  @Test
  void synchronizerRecordsAppendedBatchesWhileItRuns() throws Exception {
    ChecksumFile checksums = new RunDirectory(root).getLogChecksumFile();
    try (LogSynchronizer _ =
        new LogSynchronizer(openLog(), failure -> warnings.add(failure.toString()))) {
      for (int batchCount = 1; batchCount <= 2; batchCount++) {
        FileChecksum expected = FileChecksum.computeForFile(appendBytes(BATCH));
        long deadline = System.nanoTime() + Duration.ofSeconds(30).toNanos();
        while (!expected.equals(checksums.readEntries().get(SEGMENT_NAME))) {
          assertThat(System.nanoTime()).as("batch %s is synced", batchCount).isLessThan(deadline);
          Thread.sleep(20);
        }
      }
    }
    assertThat(warnings).isEmpty();
  }
}
