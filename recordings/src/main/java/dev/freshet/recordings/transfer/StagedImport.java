package dev.freshet.recordings.transfer;

import dev.freshet.client.Topics;
import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.LazyStreams;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.BitSet;
import java.util.Iterator;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongConsumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** A fully validated recording file, staged as encoded chunks in a temporary file. */
public final class StagedImport implements Closeable {

  private final FileChannel file;
  private final FileRecording recording;
  private final String importId;
  private int maxChunkBytes;

  private long stepCount;

  /**
   * Reads and stages the file. {@code progress} receives the cumulative step count.
   *
   * @throws InputException at the first invalid row or record
   */
  public StagedImport(FileRecording recording, LongConsumer progress) throws IOException {
    this(recording, UnaryOperator.identity(), progress);
  }

  StagedImport(FileRecording recording, UnaryOperator<Chunk> transform, LongConsumer progress)
      throws IOException {
    this.recording = recording;
    file =
        FileChannel.open(
            Files.createTempFile("freshet-import-", ""),
            StandardOpenOption.READ,
            StandardOpenOption.WRITE,
            StandardOpenOption.DELETE_ON_CLOSE);
    try (Stream<Chunk> chunks = recording.readChunks()) {
      DataOutputStream out =
          new DataOutputStream(new BufferedOutputStream(Channels.newOutputStream(file), 1 << 16));
      StepDigest digest = createDigest();
      for (Iterator<Chunk> iterator = chunks.iterator(); iterator.hasNext(); ) {
        // A recorded trial id must not make the steps count in a trial of the importing job.
        Chunk chunk = transform.apply(iterator.next()).withoutColumn(Column.TRIAL);
        byte[] bytes = chunk.encode();
        if (bytes.length > Topics.MAX_CHUNK_BYTES - Topics.RECORD_OVERHEAD) {
          throw new InputException(
              recording.name()
                  + " has a chunk of "
                  + bytes.length
                  + " bytes, and a topic's record takes under 16 MiB");
        }
        out.writeInt(bytes.length);
        out.write(bytes);
        digest.addSteps(chunk, () -> {});
        maxChunkBytes = Math.max(maxChunkBytes, bytes.length);

        stepCount += chunk.steps();
        progress.accept(stepCount);
      }
      out.flush();
      importId = digest.getImportId();
      if (stepCount == 0) {
        throw new InputException(recording.name() + " has no steps");
      }
    } catch (IOException | RuntimeException e) {
      file.close();
      throw e;
    }
  }

  /** Creates a view of the first {@code stepCount} steps, which must not be closed. */
  private StagedImport(StagedImport whole, String importId, long stepCount) {
    file = whole.file;
    recording = whole.recording;
    maxChunkBytes = whole.maxChunkBytes;
    this.importId = importId;
    this.stepCount = stepCount;
  }

  StepDigest createDigest() {
    return new StepDigest(recording.policy(), recording.spaces());
  }

  /**
   * Returns the longest proper prefix of the steps whose import id satisfies {@code isImported}.
   */
  Optional<StagedImport> findLongestPrefix(Predicate<String> isImported) throws IOException {
    StepDigest digest = createDigest();
    AtomicLong prefixLength = new AtomicLong();
    AtomicReference<StagedImport> longest = new AtomicReference<>();
    Runnable checkPrefix =
        () -> {
          String prefixId = digest.getImportId();
          if (prefixLength.incrementAndGet() < stepCount && isImported.test(prefixId)) {
            longest.set(new StagedImport(this, prefixId, prefixLength.get()));
          }
        };
    readChunks().forEachRemaining(chunk -> digest.addSteps(chunk, checkPrefix));
    return Optional.ofNullable(longest.get());
  }

  boolean hasSamePolicy(Chunk chunk) {
    return chunk.origin().policy().equals(recording.policy());
  }

  int getMaxChunkBytes() {
    return maxChunkBytes;
  }

  public long getStepCount() {
    return stepCount;
  }

  /** Returns an id derived from the policy name and the steps, independent of the file format. */
  String getImportId() {
    return importId;
  }

  /** Reads the chunks, with session ids made unique to this import. */
  Iterator<Chunk> readChunks() throws IOException {
    DataInputStream in =
        new DataInputStream(
            new BufferedInputStream(Channels.newInputStream(file.position(0)), 1 << 16));

    AtomicLong remainingSteps = new AtomicLong(stepCount);
    return LazyStreams.generate(() -> remainingSteps.get() <= 0 ? null : readChunk(in))
        .map(chunk ->
            chunk.slice(0, (int) Math.min(chunk.steps(), remainingSteps.getAndAdd(-chunk.steps()))))
        .map(chunk ->
            chunk.origin().actor().equals(FileRecording.RECORDING_ACTOR)
                ? chunk.withOrigin(
                    new Chunk.Origin(
                        chunk.origin().policy(),
                        importId,
                        importId + "-" + chunk.origin().session()),
                    chunk.label())
                : chunk)
        .iterator();
  }

  /**
   * Reads the chunks of {@link #readChunks}, without the steps at the positions in {@code skipped}.
   */
  Iterator<Chunk> readChunksExcept(BitSet skipped) throws IOException {
    Iterator<Chunk> chunks = readChunks();
    StepSkipper skipper = new StepSkipper(skipped, importId);
    return LazyStreams.generate(() -> chunks.hasNext() ? chunks.next() : null)
        .flatMap(chunk -> skipper.removeSkippedSteps(chunk).stream())
        .iterator();
  }

  private static Chunk readChunk(DataInputStream in) {
    try {
      return Chunk.decode(in.readNBytes(in.readInt()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
