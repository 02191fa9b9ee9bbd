package dev.freshet.jobs.learner;

import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.List;

/**
 * The offsets up to which {@link JournalRecovery} has advanced a learner. The source restarts at
 * the restored checkpoint's offsets, so it delivers the records in between a second time.
 */
final class RecoveredOffsets implements Saveable {
  /** Persisted in checkpoints; do not change. Only a recovered learner has this section. */
  private static final String SECTION = "recovered_offsets";

  private final List<Long> nextOffsets;

  RecoveredOffsets(List<Long> nextOffsets) {
    this.nextOffsets = new ArrayList<>(nextOffsets);
  }

  /** Returns whether the recovery has already applied {@code input}. Call in delivery order. */
  boolean isRedelivered(LearnerInput input) {
    if (nextOffsets.isEmpty()) {
      return false;
    }
    return switch (input) {
      case LearnerInput.ChunkInput chunkInput -> isRecovered(chunkInput.position());
      case LearnerInput.UnroutableRecord unroutable -> isRecovered(unroutable.position());
      case LearnerInput.OffsetMarker marker -> isRecovered(marker.position());
      case LearnerInput.OffsetGap gap -> {
        // A log that has lost records may reuse their offsets.
        if (gap.next().partition() < nextOffsets.size()) {
          nextOffsets.set(gap.next().partition(), 0L);
        }
        yield false;
      }
      default -> false;
    };
  }

  private boolean isRecovered(LearnerInput.Position position) {
    return position.partition() < nextOffsets.size()
        && position.offset() < nextOffsets.get(position.partition());
  }

  @Override
  public void saveState(Snapshot snapshot) {
    if (!nextOffsets.isEmpty()) {
      snapshot.writeSection(
          SECTION,
          1,
          out -> {
            out.writeInt(nextOffsets.size());
            for (long offset : nextOffsets) {
              out.writeLong(offset);
            }
          });
    }
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    if (snapshot.sections().containsKey(SECTION)) {
      snapshot.readSection(
          SECTION,
          1,
          in -> {
            for (int count = in.readInt(); count > 0; count--) {
              nextOffsets.add(in.readLong());
            }
          });
    }
  }
}
