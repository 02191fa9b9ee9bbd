package dev.freshet.learning.replay.selector;

import dev.freshet.learning.replay.ReplayConfig;
import dev.freshet.learning.replay.storage.StepIdMapping;
import dev.freshet.learning.replay.storage.TransitionStore;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;

/**
 * Indexes the stored steps that can still be sampled, as items: ranges of steps from one chunk. A
 * removed step is counted once and never returns.
 */
public final class ReplayItemIndex implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "items";

  /** Sorted by {@code startId}. */
  private final List<Item> items = new ArrayList<>();

  private int steps;
  private long batchCount;
  private long expiredSteps;
  private long overflowedSteps;

  /** A lower bound on the version of every expirable item. */
  private long oldestVersion = Long.MIN_VALUE;

  /** {@code lastBatch} is the number of the last batch that included the item. */
  private record Item(
      long startId, int steps, long version, boolean expirable, int useCount, long lastBatch) {
    long getEndId() {
      return startId + steps;
    }

    Item slice(long from, long to) {
      return new Item(from, (int) (to - from), version, expirable, useCount, lastBatch);
    }
  }

  public int getStepCount() {
    return steps;
  }

  /**
   * Returns how many more batch rows the items can fill, if each step is used up to {@code maxUses}
   * times.
   */
  public long getRemainingUses(int maxUses) {
    return items.stream()
        .mapToLong(item -> (long) item.steps() * Math.max(1, maxUses - item.useCount()))
        .sum();
  }

  public void addItem(long startId, int count, long version, boolean expirable) {
    items.add(new Item(startId, count, version, expirable, 0, 0));
    steps += count;
    oldestVersion = expirable ? Math.min(oldestVersion, version) : oldestVersion;
  }

  /**
   * Removes the steps before {@code firstId}, which the store has evicted. In a queue, those that
   * were never sampled are counted as overflowed.
   */
  public void removeBefore(long firstId, boolean isQueue) {
    int removedCount = 0;
    for (;
        removedCount < items.size() && items.get(removedCount).startId() < firstId;
        removedCount++) {
      Item item = items.get(removedCount);
      int removedSteps = (int) (Math.min(firstId, item.getEndId()) - item.startId());
      steps -= removedSteps;
      overflowedSteps += isQueue && item.useCount() == 0 ? removedSteps : 0;
      if (item.getEndId() > firstId) {
        items.set(removedCount, item.slice(firstId, item.getEndId()));
        break;
      }
    }
    items.subList(0, removedCount).clear();
  }

  /**
   * Removes the expirable items with a version below {@code minVersion}, and passes each step id to
   * {@code onStepRemoved}.
   */
  public void expireOlderThan(long minVersion, LongConsumer onStepRemoved) {
    if (oldestVersion >= minVersion) {
      return;
    }
    items.removeIf(item -> {
      boolean isExpired = item.expirable() && item.version() < minVersion;
      if (isExpired) {
        steps -= item.steps();
        expiredSteps += item.steps();
        LongStream.range(item.startId(), item.getEndId()).forEach(onStepRemoved);
      }
      return isExpired;
    });
    oldestVersion =
        items.stream()
            .filter(Item::expirable)
            .mapToLong(Item::version)
            .min()
            .orElse(Long.MAX_VALUE);
  }

  /** Applies a purge, which removes whole chunks and therefore whole items. */
  public void remapSteps(StepIdMapping mapping) {
    items.removeIf(item -> mapping.getNewId(item.startId()) == TransitionStore.NONE);
    items.replaceAll(item -> {
      long newStartId = mapping.getNewId(item.startId());
      return item.slice(newStartId, newStartId + item.steps());
    });
    steps = items.stream().mapToInt(Item::steps).sum();
  }

  /**
   * Fills {@code ids} with distinct steps in queue order. The index must hold at least that many
   * steps.
   */
  void dequeueSteps(ReplayConfig.QueueConfig queue, long[] ids) {
    batchCount++;
    if (queue.freshest()) {
      items.sort(
          Comparator.comparing((Item item) ->
                  item.useCount() > 0 && batchCount - item.lastBatch() <= queue.cooldown())
              .thenComparingDouble(
                  item -> queue.usePenalty() * item.useCount() - (double) item.version())
              .thenComparingLong(Item::startId));
    }
    List<Item> retained = new ArrayList<>();
    int visitedCount = 0;
    for (int row = 0; row < ids.length; ) {
      Item item = items.get(visitedCount++);
      int count = Math.min(item.steps(), ids.length - row);
      for (int i = 0; i < count; i++) {
        ids[row++] = item.startId() + i;
      }
      if (item.useCount() + 1 < queue.maxUses()) {
        retained.add(
            new Item(
                item.startId(),
                count,
                item.version(),
                item.expirable(),
                item.useCount() + 1,
                batchCount));
      } else {
        steps -= count;
      }
      if (count < item.steps()) {
        retained.add(item.slice(item.startId() + count, item.getEndId()));
      }
    }
    items.subList(0, visitedCount).clear();
    items.addAll(0, retained);
    items.sort(Comparator.comparingLong(Item::startId));
  }

  public void fillProgress(Progress progress) {
    progress.setExpired(expiredSteps);
    progress.setOverflowed(overflowedSteps);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(batchCount);
          out.writeLong(expiredSteps);
          out.writeLong(overflowedSteps);
          out.writeInt(items.size());
          for (Item item : items) {
            out.writeLong(item.startId());
            out.writeInt(item.steps());
            out.writeLong(item.version());
            out.writeBoolean(item.expirable());
            out.writeInt(item.useCount());
            out.writeLong(item.lastBatch());
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          batchCount = in.readLong();
          expiredSteps = in.readLong();
          overflowedSteps = in.readLong();
          for (int count = in.readInt(); count > 0; count--) {
            items.add(
                new Item(
                    in.readLong(),
                    in.readInt(),
                    in.readLong(),
                    in.readBoolean(),
                    in.readInt(),
                    in.readLong()));
          }
        });
    steps = items.stream().mapToInt(Item::steps).sum();
  }
}
