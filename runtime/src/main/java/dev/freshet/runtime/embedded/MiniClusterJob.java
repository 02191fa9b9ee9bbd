package dev.freshet.runtime.embedded;

import dev.freshet.client.FailureException;
import dev.freshet.cluster.CheckpointFinder;
import dev.freshet.cluster.FlinkPaths;
import dev.freshet.jobs.JobSpec;
import dev.freshet.jobs.LearningJob;
import dev.freshet.runtime.storage.DurableCheckpointStorage;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.RecoveryClaimMode;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ExceptionUtils;

/** The learning job on a MiniCluster, restored from the latest checkpoint in a directory. */
public final class MiniClusterJob {

  private final MiniCluster cluster;
  private final Supplier<Optional<FailureException>> brokerFailure;
  private final JobID jobId;
  private final CompletableFuture<JobResult> result;
  private CompletableFuture<Long> lastRequestedCheckpoint = CompletableFuture.completedFuture(0L);

  public MiniClusterJob(MiniCluster cluster, JobGraph graph)
      throws ExecutionException, InterruptedException {
    this(cluster, graph, Optional::empty);
  }

  /** Submits a job that is considered failed as soon as {@code brokerFailure} is present. */
  public MiniClusterJob(
      MiniCluster cluster, JobGraph graph, Supplier<Optional<FailureException>> brokerFailure)
      throws ExecutionException, InterruptedException {
    this.cluster = cluster;
    this.brokerFailure = brokerFailure;
    jobId = cluster.submitJob(graph).get().getJobID();
    result = cluster.requestJobResult(jobId);
  }

  /**
   * Creates the topics and builds the job graph. This needs no cluster, so it can overlap with the
   * cluster's startup.
   *
   * @param spec the policies and their topics
   * @param checkpointDirectory an existing directory; the job restores its latest checkpoint
   * @param parallelism the job's default parallelism
   */
  public static JobGraph buildJobGraph(JobSpec spec, Path checkpointDirectory, int parallelism)
      throws IOException {
    Configuration configuration =
        DurableCheckpointStorage.createJobConfiguration(checkpointDirectory)
            .set(CoreOptions.DEFAULT_PARALLELISM, parallelism)
            .set(RestartStrategyOptions.RESTART_STRATEGY, "exponential-delay")
            .set(
                RestartStrategyOptions.RESTART_STRATEGY_EXPONENTIAL_DELAY_INITIAL_BACKOFF,
                Duration.ofMillis(100))
            .set(
                RestartStrategyOptions.RESTART_STRATEGY_EXPONENTIAL_DELAY_RESET_BACKOFF_THRESHOLD,
                Duration.ofMinutes(5))
            .set(RestartStrategyOptions.RESTART_STRATEGY_EXPONENTIAL_DELAY_ATTEMPTS, 6);

    CheckpointFinder.findLatest(checkpointDirectory)
        .ifPresent(path ->
            configuration
                .set(StateRecoveryOptions.SAVEPOINT_PATH, FlinkPaths.toUri(path))
                .set(StateRecoveryOptions.RESTORE_MODE, RecoveryClaimMode.CLAIM));
    StreamExecutionEnvironment environment = new StreamExecutionEnvironment(configuration);
    LearningJob.addTo(environment, spec);
    return environment.getStreamGraph().getJobGraph();
  }

  /** Throws the cause if the job has failed terminally or was cancelled. */
  public void checkAlive() {
    brokerFailure
        .get()
        .ifPresent(failure -> {
          throw failure;
        });
    if (result.isDone()) {
      Throwable failure =
          result
              .join()
              .getSerializedThrowable()
              .map(thrown -> thrown.deserializeError(getClass().getClassLoader()))
              .orElseGet(() -> new IllegalStateException("the job was cancelled"));
      throw ExceptionUtils.findThrowable(failure, InputException.class)
          .<RuntimeException>map(inputException -> inputException)
          .or(() -> ExceptionUtils.findThrowable(failure, FailureException.class))
          .orElseGet(() ->
              new FailureException(
                  "the Flink job failed: "
                      + org.apache.commons.lang3.exception.ExceptionUtils.getRootCauseMessage(
                          failure),
                  failure));
    }
  }

  /**
   * Triggers a checkpoint for a request made at {@code requestTimeMillis}, unless the last one that
   * this method triggered is still running or ended at or after that time.
   */
  public synchronized void requestCheckpoint(long requestTimeMillis) {
    if (lastRequestedCheckpoint.getNow(Long.MAX_VALUE) < requestTimeMillis) {
      // The trigger fails while the job is starting or restarting. The job then repeats its
      // request.
      lastRequestedCheckpoint =
          cluster.triggerCheckpoint(jobId).handle((path, failure) -> System.currentTimeMillis());
    }
  }

  /** Takes a checkpoint, unless the job is starting or restarting. */
  public void takeCheckpoint() {
    cluster.triggerCheckpoint(jobId).exceptionally(notRunning -> null).join();
  }

  /** Waits for the end of a bounded job, and throws its failure as {@link #checkAlive} does. */
  public void awaitCompletion(Duration timeout)
      throws ExecutionException, InterruptedException, TimeoutException {
    if (!result.get(timeout.toMillis(), TimeUnit.MILLISECONDS).isSuccess()) {
      checkAlive();
    }
  }

  public JobID getJobId() {
    return jobId;
  }

  public void cancel() {
    cluster.cancelJob(jobId).exceptionally(alreadyEnded -> null).join();
    result.join();
  }
}
