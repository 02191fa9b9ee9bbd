package dev.freshet.environments;

import dev.freshet.policy.Predictor;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.EpisodeInfo;
import dev.freshet.schemas.config.Config;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * A background thread that runs greedy episodes in an environment instance of its own. It can be
 * stopped even if that environment hangs.
 */
public final class EvaluationThread implements AutoCloseable {
  private static final Duration STOP_TIMEOUT = Duration.ofSeconds(2);

  private final Config.Env env;
  private final Supplier<Environment> factory;
  private final long maxSteps;
  private final ActorThread thread;
  private volatile boolean stopRequested;
  private volatile @Nullable Throwable failure;

  /** The work of the thread. */
  public interface Task {
    void run() throws InterruptedException;
  }

  /**
   * The result of one episode.
   *
   * @param episodeReturn NaN if the environment returned an invalid observation
   * @param success its {@code is_success}, or NaN if it reported none
   */
  public record Episode(double episodeReturn, boolean hasInterventions, double success) {
    public Episode(double episodeReturn, boolean hasInterventions) {
      this(episodeReturn, hasInterventions, Double.NaN);
    }
  }

  /**
   * Creates the thread, without starting it.
   *
   * @param maxSteps the step count at which an episode is truncated
   */
  public EvaluationThread(Config.Env env, EnvironmentPool pool, long maxSteps, Task task) {
    this(env, () -> pool.acquireEnvironment(env), maxSteps, task);
  }

  EvaluationThread(Config.Env env, Supplier<Environment> factory, long maxSteps, Task task) {
    this.env = env;
    this.factory = factory;
    this.maxSteps = maxSteps;
    thread = new ActorThread("evaluator", self -> runTask(task));
  }

  public void start() {
    thread.getThread().start();
  }

  private void runTask(Task task) {
    try {
      task.run();
    } catch (InterruptedException | RuntimeException | Error e) {
      failure = stopRequested ? null : e;
    } finally {
      // A pending interrupt would cut short the environment's cleanup.
      Thread.interrupted();
      thread.closeEnvironments(error -> {});
    }
  }

  /** Constructs the environment, unless that has been done. Call only from the task. */
  public Environment openEnvironment() {
    if (thread.getEnvironments().isEmpty()) {
      thread.getEnvironments().add(thread.callEnvironment("constructor", factory));
    }
    return thread.getEnvironments().getFirst();
  }

  /**
   * Runs one greedy episode, whose initial state {@code random} decides. Call only from the task.
   */
  public Episode runEpisode(Predictor policy, RandomGenerator random) {
    MonitoredEnvironment environment = new MonitoredEnvironment(openEnvironment());
    Simulators.checkSpacesMatch(policy, env, environment.spaces());
    try {
      double episodeReturn =
          PolicyEvaluator.runEpisode(policy, environment, random, false, step -> {});
      return new Episode(
          episodeReturn,
          environment.hasInterventions,
          EpisodeInfo.toFloat(environment.getEpisodeInfo().get(EpisodeInfo.SUCCESS_KEY)));
    } catch (InputException e) {
      if (environment.observation == null
          || ValueValidator.forObservations(environment.spaces())
              .isValid(environment.observation)) {
        throw e;
      }
      // The policy has rejected the invalid observation.
      return new Episode(Double.NaN, environment.hasInterventions);
    }
  }

  /** Adds the step limit, cancellation and call tracking to one episode. */
  private final class MonitoredEnvironment implements Environment {
    private final Environment delegate;

    private long stepCount;
    private boolean endedByItself;
    float @Nullable [] observation;
    boolean hasInterventions;

    MonitoredEnvironment(Environment delegate) {
      this.delegate = delegate;
    }

    @Override
    public Spaces spaces() {
      return delegate.spaces();
    }

    @Override
    public float[] reset(RandomGenerator random) {
      observation = thread.callEnvironment("reset", () -> delegate.reset(random));
      return observation;
    }

    @Override
    public Step step(float[] action) {
      if (stopRequested) {
        throw new CancellationException("the evaluator was stopped");
      }
      Step step = thread.callEnvironment("step", () -> delegate.step(action));
      endedByItself = step.endsEpisode();
      hasInterventions |= step.executed() != null;
      observation = step.observation();
      return ++stepCount < maxSteps
          ? step
          : new Step(step.observation(), step.reward(), step.terminated(), true, step.executed());
    }

    @Override
    public int @Nullable [] getAllowedActions() {
      return delegate.getAllowedActions();
    }

    @Override
    public OptionalDouble getEpisodeReturn() {
      return endedByItself ? delegate.getEpisodeReturn() : OptionalDouble.empty();
    }

    @Override
    public Map<String, ?> getEpisodeInfo() {
      return endedByItself ? delegate.getEpisodeInfo() : Map.of();
    }
  }

  public boolean isAlive() {
    return thread.getThread().isAlive();
  }

  /** Returns the exception that ended the task, unless {@link #close} caused it. */
  public Optional<Throwable> findFailure() {
    return Optional.ofNullable(failure);
  }

  /** Returns the environment call that is in progress. */
  public Optional<Simulators.EnvironmentCall> findCurrentCall() {
    return thread.findCurrentCall();
  }

  /** Stops the task. An environment call that does not return within 2 s is abandoned. */
  @Override
  public void close() {
    stopRequested = true;
    thread.getThread().interrupt();
    try {
      thread.awaitExit(STOP_TIMEOUT);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
