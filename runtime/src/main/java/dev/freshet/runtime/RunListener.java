package dev.freshet.runtime;

import dev.freshet.runtime.storage.RunDirectory;

/**
 * Receives the events of a run. Every method does nothing by default. Calls are sequential: they
 * come from the thread that starts the run, and then from the run's own thread. A method should
 * return quickly, may call {@link LocalRun#cancel}, and fails the run if it throws.
 */
public interface RunListener {
  /** Ignores every event. */
  RunListener NONE = new RunListener() {};

  /**
   * Called repeatedly while the input of an offline run is validated.
   *
   * @param stepCount the number of steps read in the current pass
   */
  default void onStepsValidated(long stepCount) {}

  /**
   * Called once the run holds its output directory's lock, before Kafka and Flink start.
   *
   * @param directory the output directory
   */
  default void onLockAcquired(RunDirectory directory) {}

  /**
   * Called when the dashboard is listening, if {@link RunOptions.Builder#dashboard} enabled it.
   *
   * @param url the address of the run's dashboard
   */
  default void onDashboardStarted(String url) {}

  /**
   * Called when the run's state changes, such as when the learner starts.
   *
   * @param message a description for the user
   */
  default void onMessage(String message) {}

  /**
   * Called for a problem that does not stop the run, such as an unreachable broker.
   *
   * @param warning a description for the user
   */
  default void onWarning(String warning) {}

  /**
   * Called about every 50 ms while the job runs. Consecutive calls may carry the same learner
   * report.
   *
   * @param progress the latest progress
   */
  default void onProgress(RunProgress progress) {}

  /**
   * Called when the learner has finished, before the results are written.
   *
   * @param progress the final progress
   */
  default void onLearnerFinished(RunProgress progress) {}
}
