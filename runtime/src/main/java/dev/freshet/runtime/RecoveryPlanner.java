package dev.freshet.runtime;

import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.recordings.playback.JournalReader;
import dev.freshet.recordings.playback.JournalTail;
import dev.freshet.runtime.storage.RunDirectory;
import java.nio.file.Path;
import java.util.Optional;

/** Finds the journaled inputs from which an online run recomputes a lost checkpoint. */
final class RecoveryPlanner {
  private RecoveryPlanner() {}

  /**
   * Returns empty if no checkpoint is lost, or the options accept data loss. The learner then reads
   * the topics from its latest intact checkpoint, as it does after a crash.
   *
   * @throws FailureException if the journal does not describe the whole run
   */
  static Optional<JournalTail> planRecovery(
      RunContext context, RunDirectory directory, Topics topics) {
    Optional<Path> lostCheckpoint = directory.findLostCheckpoint();
    if (lostCheckpoint.isEmpty() || context.options.acceptDataLoss) {
      return Optional.empty();
    }
    LogReader.Address address = new LogReader.BrokerAddress(topics.kafka());
    // Trimming retains what follows each retained checkpoint. Retention on external brokers need
    // not.
    boolean requiresWholeLog =
        !directory.hasCheckpoint() || context.options.bootstrapServers.isPresent();
    try (LogReader log = address.open()) {
      if (!directory.hasCheckpoint()
          && context.options.bootstrapServers.isEmpty()
          && log.getOffsetRanges(topics.transitions()).stream()
              .anyMatch(range -> range.from() > 0)) {
        throw new FailureException(
            "cannot recompute "
                + lostCheckpoint.get()
                + ", because no checkpoint is intact and the earlier steps were trimmed (log.max_size); restore a checkpoint from a backup, or train from scratch on the remaining steps with --accept-data-loss");
      }
      JournalReader journal =
          log.getOffsetRanges(topics.journal()).stream()
              .map(range -> new JournalReader(address, topics, context.getPolicy(), range))
              .filter(reader ->
                  requiresWholeLog ? !reader.readConfigs().isEmpty() : reader.isContiguous())
              .findFirst()
              .orElseThrow(() ->
                  new FailureException(
                      "cannot recompute "
                          + lostCheckpoint.get()
                          + ", because topic "
                          + topics.journal()
                          + " is incomplete or the run has lost records; continue from the earlier state with --accept-data-loss"));
      context.listener.onMessage(
          "recovering "
              + directory
              + " from "
              + (directory.hasCheckpoint() ? "the previous checkpoint and " : "")
              + "the log, which repeats the updates since then");
      return Optional.of(new JournalTail(journal, log.getOffsetRanges(topics.transitions())));
    }
  }
}
