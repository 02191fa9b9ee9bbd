package dev.freshet.recordings.transfer;

import static java.util.Objects.requireNonNull;

import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.ImportMark;
import java.io.IOException;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Iterator;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongConsumer;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.InterruptException;

/**
 * Imports a file's steps into the transitions topic, in order and idempotently. An {@link
 * ImportMark} in the imports topic records their offsets, so a retry sends only the steps that an
 * interrupted import did not, and a file that has grown or was edited sends only its new steps.
 */
public final class RecordingImporter {
  private static final int BUFFER_BYTES = 4 << 20;

  /** Below a broker's default message.max.bytes. */
  private static final int BATCH_BYTES = 768 << 10;

  private static final int MAX_ATTEMPTS = 5;

  private RecordingImporter() {}

  /** Imports the steps, and returns how many were not already stored. The topics must exist. */
  public static long importSteps(StagedImport stagedImport, Topics topics, LongConsumer progress)
      throws IOException {

    Properties properties = topics.kafka().createProducerProperties();
    properties.put(
        ProducerConfig.BUFFER_MEMORY_CONFIG, BUFFER_BYTES + stagedImport.getMaxChunkBytes());
    properties.put(ProducerConfig.BATCH_SIZE_CONFIG, BATCH_BYTES);
    properties.put(ProducerConfig.LINGER_MS_CONFIG, 100);
    try (Producer<String, byte[]> producer = topics.kafka().createProducer(properties)) {
      for (int attempt = 1; ; attempt++) {
        try (LogReader log = new LogReader.BrokerAddress(topics.kafka()).open()) {
          return sendNewSteps(
              stagedImport, new ImportHistory(log, topics), producer, topics, progress);
        } catch (FailureException e) {
          // An earlier import may be trimmed while it is compared with this one.
          if (attempt == MAX_ATTEMPTS || !(e.getCause() instanceof OffsetOutOfRangeException)) {
            throw e;
          }
          producer.flush();
        }
      }
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The callback receives the result.
  private static long sendNewSteps(
      StagedImport stagedImport,
      ImportHistory history,
      Producer<String, byte[]> producer,
      Topics topics,
      LongConsumer progress)
      throws IOException {
    String importId = stagedImport.getImportId();
    Optional<ImportMark> previousMark = history.findMark(importId);
    if (previousMark.map(ImportMark::getEnd).isPresent()) {
      return 0;
    }
    BitSet storedSteps = history.findEditedFileSteps(stagedImport);
    Optional<StagedImport> prefix = history.findImportedPrefix(stagedImport);
    long sentSteps = 0;
    if (prefix.isPresent()) {
      // Completes the import of the shorter file, if it was interrupted.
      sentSteps = sendNewSteps(prefix.get(), history, producer, topics, progress);
      storedSteps.set(0, Math.toIntExact(prefix.get().getStepCount()));
    }
    ImportMark mark = previousMark.orElseGet(() -> history.createMark(importId));
    if (previousMark.isEmpty()) {
      writeMark(producer, topics, importId, mark);
    }
    OffsetRange importedRange = history.getRange(mark);
    Iterator<StoredRecord> storedRecords = history.readRecords(importId, importedRange).iterator();
    byte[] nextStored = storedRecords.hasNext() ? storedRecords.next().value() : null;
    AtomicReference<Exception> failure = new AtomicReference<>();
    AtomicLong endOffset = new AtomicLong(importedRange.to());
    for (Iterator<Chunk> chunks = stagedImport.readChunksExcept(storedSteps);
        chunks.hasNext() && failure.get() == null; ) {
      Chunk chunk = chunks.next();
      byte[] bytes = chunk.encode();
      if (Arrays.equals(bytes, nextStored)) {
        nextStored = storedRecords.hasNext() ? storedRecords.next().value() : null;
        continue;
      }
      producer.send(
          new ProducerRecord<>(topics.transitions(), mark.getPartition(), importId, bytes),
          (metadata, error) -> {
            if (error == null) {
              endOffset.set(metadata.offset() + 1);
            } else {
              failure.compareAndSet(null, error);
            }
          });
      sentSteps += chunk.steps();
      progress.accept(sentSteps);
    }
    producer.flush();
    if (failure.get() != null) {
      throw createImportFailure(failure.get());
    }
    mark.setEnd(endOffset.get());
    writeMark(producer, topics, importId, mark);
    return sentSteps;
  }

  /**
   * Records that the learner has consumed the transitions of {@code partition} before {@code
   * offset}, so that their imports still count as stored after they are deleted.
   */
  public static void markTrimmed(Topics topics, int partition, long offset) {
    try (Producer<String, byte[]> producer =
        topics.kafka().createProducer(KafkaClientFactory.DEFAULT_TIMEOUT)) {
      writeMark(
          producer,
          topics,
          ImportHistory.TRIM_KEY_PREFIX + partition,
          new ImportMark(partition, 0L, offset));
    }
  }

  private static void writeMark(
      Producer<String, byte[]> producer, Topics topics, String importId, ImportMark mark) {
    try {
      producer
          .send(
              new ProducerRecord<>(topics.imports(), importId, AvroCodec.IMPORT_MARK.encode(mark)))
          .get();
    } catch (ExecutionException e) {
      throw createImportFailure(requireNonNull(e.getCause()));
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
  }

  private static FailureException createImportFailure(Throwable cause) {
    return new FailureException(
        "Kafka rejected the import: "
            + cause.getMessage()
            + "; rerun the command to send the remaining steps",
        cause);
  }
}
