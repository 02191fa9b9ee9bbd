package dev.freshet.jobs.join;

import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;

/**
 * Merges the events of all partitions by arrival time. The result does not depend on the order in
 * which partitions are read.
 */
final class PartitionMerger implements Saveable {
  /** Persisted in checkpoints; do not change. */
  private static final String SECTION = "arrivals";

  private final List<PartitionState> partitions = new ArrayList<>();

  /**
   * False until end offsets are first received; until then, an unknown partition may hold an
   * earlier event.
   */
  private boolean allPartitionsKnown;

  private static final class PartitionState {
    final Deque<JoinEvent> pendingEvents = new ArrayDeque<>();
    long nextOffset;

    /** A lower bound on the arrival time of the partition's unread events. */
    long watermark;

    long getEarliestArrivalTime() {
      return pendingEvents.isEmpty() ? watermark : pendingEvents.element().arrivalTime();
    }
  }

  private PartitionState getOrCreatePartition(int index) {
    while (partitions.size() <= index) {
      partitions.add(new PartitionState());
    }
    return partitions.get(index);
  }

  void addEvent(JoinEvent event) {
    PartitionState partition = getOrCreatePartition(event.partition());
    partition.nextOffset =
        event.kind() == JoinEvent.Kind.GAP
            ? event.offset()
            : Math.max(partition.nextOffset, event.offset() + 1);
    partition.watermark = Math.max(partition.watermark, event.arrivalTime());
    partition.pendingEvents.add(event);
  }

  /**
   * Treats the records before {@code offsets} as read. {@link Long#MAX_VALUE} marks an unknown
   * offset, which is ignored.
   */
  void setStartOffsets(List<Long> offsets) {
    for (int index = 0; index < offsets.size(); index++) {
      PartitionState partition = getOrCreatePartition(index);
      partition.nextOffset =
          offsets.get(index) == Long.MAX_VALUE
              ? partition.nextOffset
              : Math.max(partition.nextOffset, offsets.get(index));
    }
  }

  /**
   * Advances the watermark of each fully read partition, so that an idle partition does not block
   * the merge.
   *
   * @param endOffsets the end offset of each partition
   * @param time a lower bound on the arrival time of the records at or after {@code endOffsets}
   */
  void advanceIdlePartitions(List<Long> endOffsets, long time) {
    allPartitionsKnown = true;
    for (int index = 0; index < endOffsets.size(); index++) {
      PartitionState partition = getOrCreatePartition(index);
      if (partition.nextOffset >= endOffsets.get(index)) {
        partition.watermark = Math.max(partition.watermark, time);
      }
    }
  }

  /**
   * Passes to {@code consumer}, in arrival order, every event that no unread event can precede.
   *
   * @return the merged watermark: a lower bound on the arrival time of all later events
   */
  long emitReadyEvents(Consumer<JoinEvent> consumer) {
    while (allPartitionsKnown) {
      PartitionState earliest = partitions.get(0);
      for (PartitionState other : partitions) {
        earliest =
            other.getEarliestArrivalTime() < earliest.getEarliestArrivalTime() ? other : earliest;
      }
      if (earliest.pendingEvents.isEmpty()) {
        return earliest.watermark;
      }
      consumer.accept(earliest.pendingEvents.remove());
    }
    return 0;
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeInt(partitions.size());
          for (PartitionState partition : partitions) {
            out.writeLong(partition.nextOffset);
            out.writeLong(partition.watermark);
            out.writeInt(partition.pendingEvents.size());
            for (JoinEvent event : partition.pendingEvents) {
              Snapshot.writeBytes(out, event.encode());
            }
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          for (int count = in.readInt(); count > 0; count--) {
            PartitionState partition = getOrCreatePartition(partitions.size());
            partition.nextOffset = in.readLong();
            partition.watermark = in.readLong();
            for (int eventCount = in.readInt(); eventCount > 0; eventCount--) {
              partition.pendingEvents.add(JoinEvent.decode(Snapshot.readBytes(in)));
            }
          }
        });
  }
}
