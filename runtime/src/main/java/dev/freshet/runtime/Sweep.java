package dev.freshet.runtime;

import dev.freshet.client.FailureException;
import dev.freshet.runtime.SweepPlanner.PlannedTrial;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.sweep.SweepGrid;
import dev.freshet.runtime.sweep.SweepResult;
import dev.freshet.runtime.sweep.SweepState;
import dev.freshet.schemas.InputException;
import java.util.List;

/**
 * A hyperparameter sweep in this JVM, as {@code freshet sweep} does it. Every trial is a keyed
 * policy of one Flink job, on one Kafka broker.
 */
public final class Sweep {
  private final RunContext context;
  private final RunDirectory root;
  private final SweepGrid grid;
  private final SweepOptions options;

  /**
   * Creates a sweep, and starts nothing.
   *
   * @param grid the trials
   * @param options the source and the schedule
   * @param runOptions the output directory, {@code runs/<policy>-sweep} by default, and the
   *     listener, whose calls come from one thread at a time. The options of a training run's
   *     broker must not be set.
   */
  public Sweep(SweepGrid grid, SweepOptions options, RunOptions runOptions) {
    runOptions.checkNoBrokerOptions(/* allowsDataLoss= */ options.source().isEmpty());
    this.grid = grid;
    this.options = options;
    context = new RunContext(grid.trials().getFirst().config(), runOptions);
    root = runOptions.outputDirectory.orElse(RunDirectory.getDefault(grid.policy() + "-sweep"));
  }

  /**
   * Starts or resumes the sweep, and blocks until its trials have ended or it is cancelled. A trial
   * that fails is reported in the result, and does not stop the others.
   *
   * @throws InputException if an input is invalid, or the output directory is locked or holds
   *     something else
   * @throws FailureException if Kafka or the Flink job fails
   */
  public SweepResult runTrials() {
    int halvingFactor = options.halvingFactor().orElse(1);
    // This rejects another sweep's directory before the source is read.
    SweepState.readOrCreate(root, grid, halvingFactor);
    SweepPlanner planner = new SweepPlanner(context, root, grid, options);
    List<PlannedTrial> trials = planner.planTrials();
    try {
      return LocalRun.executeTask(
          locked -> {
            SweepState state = SweepState.readOrCreate(root, grid, halvingFactor);
            try (SweepDriver driver = new SweepDriver(planner, locked, trials, state)) {
              return driver.runRounds();
            }
          },
          new LockedRunDirectory(
              root, context.config, context.options.acceptDataLoss, context.listener::onWarning),
          context.listener);
    } catch (Exception e) {
      throw LocalRun.translateFailure(e);
    }
  }

  /**
   * Requests an orderly stop, and returns immediately. A sweep with the same output directory
   * resumes the unfinished trials. Thread-safe.
   */
  public void cancel() {
    context.cancel();
  }
}
