package dev.freshet.connectors.source;

import dev.freshet.recordings.playback.RecordingPlayback;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.InputException;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.jspecify.annotations.Nullable;

/**
 * Emits a recording from a single subtask. Its state is the number of emitted records, stored as a
 * split of Flink's {@link NumberSequenceSource}. It stays idle after the last record, so that the
 * job can still take checkpoints.
 */
public final class PlaybackSource
    implements Source<SourceRecord, NumberSequenceSplit, Collection<NumberSequenceSplit>> {
  private static final long serialVersionUID = 1L;
  private static final long SPLIT_END = Long.MAX_VALUE - 1;

  /** Persisted in checkpoints; do not change. */
  private static final String SPLIT_ID = "playback";

  private final RecordingPlayback playback;
  private final NumberSequenceSource sequenceSource = new NumberSequenceSource(0, SPLIT_END);

  public PlaybackSource(RecordingPlayback playback) {
    this.playback = playback;
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.CONTINUOUS_UNBOUNDED;
  }

  @Override
  public SourceReader<SourceRecord, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new PlaybackReader(playback, context);
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context) {
    return sequenceSource.createEnumerator(context);
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> restoreEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context, Collection<NumberSequenceSplit> state) {
    return sequenceSource.restoreEnumerator(context, state);
  }

  @Override
  public SimpleVersionedSerializer<NumberSequenceSplit> getSplitSerializer() {
    return sequenceSource.getSplitSerializer();
  }

  @Override
  public SimpleVersionedSerializer<Collection<NumberSequenceSplit>>
      getEnumeratorCheckpointSerializer() {
    return sequenceSource.getEnumeratorCheckpointSerializer();
  }

  private static final class PlaybackReader
      implements SourceReader<SourceRecord, NumberSequenceSplit> {
    private final RecordingPlayback playback;
    private final SourceReaderContext context;
    private final CompletableFuture<Void> splitAssigned = new CompletableFuture<>();
    private Stream<SourceRecord> stream = Stream.empty();
    private @Nullable Iterator<SourceRecord> records;
    private long readCount;
    private long emittedCount;
    private boolean endOfInput;

    PlaybackReader(RecordingPlayback playback, SourceReaderContext context) {
      this.playback = playback;
      this.context = context;
    }

    /** Flink adds a restored split before it starts a reader. */
    @Override
    public void start() {
      if (!splitAssigned.isDone()) {
        context.sendSplitRequest();
      }
    }

    @Override
    public void addSplits(List<NumberSequenceSplit> splits) {
      emittedCount = splits.get(0).from();
      splitAssigned.complete(null);
    }

    @Override
    public InputStatus pollNext(ReaderOutput<SourceRecord> output) {
      if (!splitAssigned.isDone() || endOfInput) {
        return InputStatus.NOTHING_AVAILABLE;
      }
      try {
        if (records == null) {
          stream = playback.open();
          records = stream.iterator();
        }
        endOfInput = !records.hasNext();
        if (!endOfInput) {
          SourceRecord record = records.next();
          if (++readCount > emittedCount) {
            emittedCount = readCount;
            output.collect(record);
          }
        }
      } catch (InputException e) {
        throw new SuppressRestartsException(e);
      }
      return InputStatus.MORE_AVAILABLE;
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
      return endOfInput ? new CompletableFuture<>() : splitAssigned;
    }

    @Override
    public List<NumberSequenceSplit> snapshotState(long checkpointId) {
      return splitAssigned.isDone()
          ? List.of(new NumberSequenceSplit(SPLIT_ID, emittedCount, SPLIT_END))
          : List.of();
    }

    @Override
    public void notifyNoMoreSplits() {}

    @Override
    public void close() {
      stream.close();
    }
  }
}
