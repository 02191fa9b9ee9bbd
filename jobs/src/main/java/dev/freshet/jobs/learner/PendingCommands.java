package dev.freshet.jobs.learner;

import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerInput.CommandInput;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Mode;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * A FIFO queue that holds each command until the learner has processed the offsets that its sender
 * had observed. That is normally immediate. After a restore, it prevents a command from overtaking
 * the steps that preceded it.
 */
final class PendingCommands implements Saveable {
  /** Persisted in checkpoints; do not change. */
  private static final String SECTION = "orders";

  /** A learner that is idle for this long will never reach the offsets: the log was truncated. */
  private static final long IDLE_TIMEOUT_NANOS = 5_000_000_000L;

  private final PendingRecordQueue buffer = new PendingRecordQueue(SECTION);

  /** Appends {@code command}, which was decoded from {@code routed}. */
  void addCommand(byte[] routed, CommandInput command) {
    buffer.addLast(routed, command);
  }

  /**
   * Dispatches pending commands in FIFO order. A command is ready when the learner has processed
   * its {@code after} offsets, the buffer is full, or {@code idleNanos} exceeds the idle timeout.
   */
  void dispatchReadyCommands(Learner learner, long idleNanos, Consumer<CommandInput> handler) {
    while (buffer.peekInput() instanceof CommandInput input) {
      boolean forced = buffer.isFull() || idleNanos > IDLE_TIMEOUT_NANOS;
      if (!forced && !isReady(learner, input.command().getAfter())) {
        return;
      }
      buffer.removeFirst();
      handler.accept(input);
    }
  }

  /**
   * The learner processes no steps during {@code train N} or after the run has ended. Offsets are
   * ignored then, because a waiting command could never interrupt either state.
   */
  private static boolean isReady(Learner learner, List<Long> requiredOffsets) {
    List<Long> nextOffsets = learner.getNextOffsets();
    return learner.getRequestedUpdates() > 0
        || learner.getMode() == Mode.ENDED
        || (nextOffsets.size() >= requiredOffsets.size()
            && IntStream.range(0, requiredOffsets.size())
                .allMatch(
                    partition -> nextOffsets.get(partition) >= requiredOffsets.get(partition)));
  }

  @Override
  public void saveState(Snapshot snapshot) {
    buffer.saveState(snapshot);
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    buffer.restoreState(snapshot);
  }
}
