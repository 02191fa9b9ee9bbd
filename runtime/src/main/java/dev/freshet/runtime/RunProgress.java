package dev.freshet.runtime;

import dev.freshet.client.admin.EventAggregator;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.schemas.wire.JoinCounts;
import dev.freshet.schemas.wire.Progress;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;

/**
 * The progress of a run at one moment.
 *
 * @param learner the learner's latest report
 * @param rates throughput over the last two seconds
 * @param joinCounts the counters of the reward join; empty if the config has no {@code join}
 * @param totalSteps the number of steps in the input of an offline run; empty for an online run
 * @param elapsedSeconds the time since the run started
 * @param remainingSeconds the estimated time to completion; empty if it cannot be estimated
 */
public record RunProgress(
    Progress learner,
    EventAggregator.Rates rates,
    Optional<JoinCounts> joinCounts,
    OptionalLong totalSteps,
    double elapsedSeconds,
    OptionalDouble remainingSeconds) {
  /** Returns the number of environment steps received, excluding duplicates and demonstrations. */
  public long getEnvSteps() {
    return ProgressTracker.countEnvSteps(learner);
  }

  /** Returns the number of learner updates so far. */
  public long getUpdates() {
    return learner.getUpdates();
  }
}
