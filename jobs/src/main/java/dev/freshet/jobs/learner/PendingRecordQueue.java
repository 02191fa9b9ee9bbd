package dev.freshet.jobs.learner;

import dev.freshet.jobs.routing.RoutedRecordCodec;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Routed;
import dev.freshet.schemas.wire.RoutedKind;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A checkpointed FIFO queue of routed records that wait for pending updates. An operator cannot
 * pause one input and still take checkpoints, so without this buffer a long run of updates would
 * block commands and checkpoints. Each record is decoded at most once.
 */
final class PendingRecordQueue implements Saveable {

  private static final long MAX_BYTES = 16 << 20;

  private final Deque<Entry> records = new ArrayDeque<>();
  private final String section;
  private final UnaryOperator<Routed> referenceResolver;
  private long totalBytes;

  private static final class Entry {
    final byte[] routed;
    @Nullable LearnerInput decoded;

    /** The size of the chunk that a reference stands for, or else 0. */
    int resolvedBytes;

    Entry(byte[] routed, @Nullable LearnerInput decoded) {
      this.routed = routed;
      this.decoded = decoded;
    }
  }

  /** Creates a queue whose {@link ChunkReferences references}, if any, are never read. */
  PendingRecordQueue(String section) {
    this(section, UnaryOperator.identity());
  }

  PendingRecordQueue(String section, UnaryOperator<Routed> referenceResolver) {
    this.section = section;
    this.referenceResolver = referenceResolver;
  }

  /** Returns the first record as a learner input, or null if the buffer is empty. */
  @Nullable LearnerInput peekInput() {
    Entry first = records.peekFirst();
    if (first == null) {
      return null;
    }
    if (first.decoded == null) {
      Routed routed = AvroCodec.ROUTED.decode(first.routed);
      if (ChunkReferences.isReference(routed)) {
        routed = referenceResolver.apply(routed);
        first.resolvedBytes = routed.getPayload().remaining();
      }
      first.decoded = RoutedRecordCodec.toInput(routed);
    }
    return first.decoded;
  }

  /** Appends a record, to be decoded when it is first. */
  void addLast(byte[] routed) {
    addLast(routed, null);
  }

  /** Appends a record, with its decoded form if the caller has it. */
  void addLast(byte[] routed, @Nullable LearnerInput decoded) {
    records.addLast(new Entry(routed, decoded));
    totalBytes += routed.length;
  }

  /**
   * If {@code routed} is an offset marker, removes the marker of its partition from those at the
   * end of the queue.
   */
  void removeSupersededMarker(byte[] routed) {
    Routed marker = AvroCodec.ROUTED.decode(routed);
    Iterator<Entry> newestFirst = records.descendingIterator();
    while (marker.getKind() == RoutedKind.PASSED && newestFirst.hasNext()) {
      byte[] bytes = newestFirst.next().routed;
      Routed earlier = AvroCodec.ROUTED.decode(bytes);
      if (earlier.getKind() != RoutedKind.PASSED) {
        return;
      }
      if (earlier.getPartition() == marker.getPartition()) {
        newestFirst.remove();
        totalBytes -= bytes.length;
        return;
      }
    }
  }

  /** Removes the first record, and returns its size in bytes. */
  int removeFirst() {
    Entry first = records.removeFirst();
    totalBytes -= first.routed.length;
    return first.routed.length + first.resolvedBytes;
  }

  int size() {
    return records.size();
  }

  boolean isEmpty() {
    return records.isEmpty();
  }

  boolean isHalfFull() {
    return totalBytes > MAX_BYTES / 2;
  }

  boolean isFull() {
    return totalBytes > MAX_BYTES;
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        section,
        1,
        out -> {
          out.writeInt(records.size());
          for (Entry entry : records) {
            Snapshot.writeBytes(out, entry.routed);
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        section,
        1,
        in -> {
          for (int count = in.readInt(); count > 0; count--) {
            addLast(Snapshot.readBytes(in));
          }
        });
  }
}
