package dev.freshet.environments;

import dev.freshet.client.Actor;
import dev.freshet.client.Client;
import dev.freshet.client.FailureException;
import dev.freshet.client.RunEndedException;
import dev.freshet.client.Topics;
import dev.freshet.client.VectorActor;
import dev.freshet.environments.games.Game;
import dev.freshet.environments.games.Games;
import dev.freshet.environments.games.SelfPlay;
import dev.freshet.policy.Predictor;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.util.RandomStreams;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/**
 * Runs a config's actors, each on its own thread with its own environments, over one shared client.
 */
public final class Simulators implements AutoCloseable {
  /** Hashed into the actors' seeds, so changing it changes training results. */
  private static final String RANDOM_STREAM = "actor";

  /** How long {@link #close} waits for an environment call to return. */
  private static final Duration STOP_TIMEOUT = Duration.ofSeconds(5);

  private final Config config;
  private final Client client;
  private final EnvironmentPool pool;
  private final boolean ignoresMasks;
  private final long maxSteps;
  private final AtomicLong reservedSteps = new AtomicLong();
  private final AtomicLong completedSteps = new AtomicLong();
  private final AtomicReference<RuntimeException> failure = new AtomicReference<>();
  private final List<ActorThread> threads = new ArrayList<>();
  private final List<Actor> actors = new CopyOnWriteArrayList<>();
  private final List<String> abortedActors = new CopyOnWriteArrayList<>();

  /** An environment method that an actor has been executing for {@code duration}. */
  public record EnvironmentCall(String actorName, String methodName, Duration duration) {}

  /** Environments may clear the interrupt flag, so it cannot be the only stop signal. */
  private volatile boolean stopRequested;

  /**
   * Starts the actor threads.
   *
   * @param config supplies the policy name, the environment and the {@code actors} settings
   * @param topics the Kafka topics of the run
   * @param actorCount the number of actor threads
   * @param seed the seed of the actors' random streams
   * @param maxSteps the maximum total number of steps over all actors
   */
  public Simulators(Config config, Topics topics, int actorCount, long seed, long maxSteps) {
    this(config, new Client(topics, config.policy()), actorCount, seed, maxSteps);
  }

  /** Starts the actor threads on an existing {@code client}, which {@link #close} closes. */
  public Simulators(Config config, Client client, int actorCount, long seed, long maxSteps) {
    this(
        config,
        client,
        new EnvironmentPool(),
        /* ignoresMasks= */ false,
        actorCount,
        seed,
        maxSteps);
  }

  /**
   * Starts the actor threads, which reuse the environment that {@code pool} has retained.
   *
   * @param ignoresMasks whether the learner ignores action masks, so that its targets and ratios
   *     would be wrong for masked actors
   */
  public Simulators(
      Config config,
      Client client,
      EnvironmentPool pool,
      boolean ignoresMasks,
      int actorCount,
      long seed,
      long maxSteps) {
    this.config = config;
    this.pool = pool;
    this.ignoresMasks = ignoresMasks;
    this.maxSteps = maxSteps;
    this.client = client;
    for (int i = 0; i < actorCount; i++) {
      String name = "actor-" + ProcessHandle.current().pid() + "-" + i;
      RandomGenerator random = RandomStreams.createGenerator(seed, RANDOM_STREAM, i);
      int actorIndex = i;
      threads.add(
          new ActorThread(name, thread -> runActorThread(thread, random, actorIndex, actorCount)));
    }
    threads.forEach(thread -> thread.getThread().start());
  }

  private void runActorThread(
      ActorThread thread, RandomGenerator random, int actorIndex, int actorCount) {
    String name = thread.getThread().getName();
    Config.Env env = config.env().orElseThrow();
    List<Actor> threadActors = List.of();
    try {
      Optional<Game> game = Games.findGame(env);
      if (game.isPresent()) {
        threadActors = client.simulators(name, random, 0);
        checkSpacesMatch(client.awaitPolicy(), env, Games.getSpaces(game.get()));
        new SelfPlay(game.get(), config.actors().envs(), random)
            .playGames(
                client,
                threadActors.get(0),
                () -> reserveSteps(1) > 0,
                completedSteps::incrementAndGet);
        return;
      }
      VectorEnvironment environment = openEnvironments(thread, env);
      if (stopRequested) {
        return;
      }
      int envCount = environment.size();
      int lastEnvIndex = actorCount * envCount - 1;
      double[] ranks =
          IntStream.range(actorIndex * envCount, (actorIndex + 1) * envCount)
              .mapToDouble(n -> lastEnvIndex == 0 ? 0.5 : (double) n / lastEnvIndex)
              .toArray();
      threadActors =
          config
              .actors()
              .hz()
              .map(hz -> List.of(client.realTime(name, random, hz)))
              .orElseGet(() -> client.simulators(name, random, ranks));
      actors.addAll(threadActors);
      Spaces spaces = thread.getEnvironments().getFirst().spaces();
      checkSpacesMatch(client.awaitPolicy(), env, spaces);
      runStepLoop(
          new VectorStepper(
              thread,
              environment,
              new VectorActor(client, threadActors),
              ValueValidator.forObservations(spaces),
              ignoresMasks,
              random));
    } catch (InterruptedException | CancellationException | RunEndedException e) {
      // Each of these signals a normal shutdown.
    } catch (RuntimeException e) {
      failure.compareAndSet(null, e);
    } catch (Error e) {
      failure.compareAndSet(null, new FailureException(name + " failed: " + e, e));
    } finally {
      threadActors.forEach(Actor::close);
      // A pending interrupt would cut short the environments' cleanup.
      Thread.interrupted();
      thread.closeEnvironments(error -> failure.compareAndSet(null, error));
    }
  }

  /** Constructs the thread's {@code actors.envs} environments, unless a stop is requested. */
  private VectorEnvironment openEnvironments(ActorThread thread, Config.Env env) {
    int envCount = config.actors().envs();
    List<Environment> environments = thread.getEnvironments();
    while (environments.size() < envCount && !stopRequested) {
      Environment environment =
          thread.callEnvironment("constructor", () -> pool.acquireEnvironment(env));
      environments.add(environment);
      if (environment instanceof PythonEnvironment python) {
        int size = thread.callEnvironment("constructor", () -> python.resize(envCount));
        if (size != envCount && (envCount > 1 || config.actors().hz().isPresent())) {
          throw new InputException(
              "%s is a vector environment with num_envs=%d, but %s; make them equal"
                  .formatted(
                      env.name(),
                      size,
                      envCount > 1 ? "actors.envs is " + envCount : "actors.hz requires 1"));
        }
        return python;
      }
    }
    return new SerialVectorEnvironment(environments);
  }

  private void runStepLoop(VectorStepper stepper) throws InterruptedException {
    long periodNanos = config.actors().hz().map(rate -> (long) (1e9 / rate)).orElse(0L);
    long nextStepNanos = System.nanoTime();
    stepper.resetIfAllEnded();
    while (hasRemainingSteps()) {
      int stepCount = reserveSteps(stepper.awaitStepCount());
      if (stepCount == 0) {
        return;
      }
      stepper.runStep(stepCount);
      completedSteps.addAndGet(stepCount);
      stepper.resetIfAllEnded();
      if (periodNanos > 0) {
        // Limit catch-up after a stall to 100 ms, instead of running every missed step in a burst.
        nextStepNanos = Math.max(nextStepNanos + periodNanos, System.nanoTime() - 100_000_000);
        TimeUnit.NANOSECONDS.sleep(nextStepNanos - System.nanoTime());
      }
    }
  }

  private boolean hasRemainingSteps() {
    return !stopRequested && !client.isRunEnded() && reservedSteps.get() < maxSteps;
  }

  /** Reserves up to {@code stepCount} of {@code maxSteps}, and returns the number reserved. */
  private int reserveSteps(int stepCount) {
    return hasRemainingSteps()
        ? Math.clamp(maxSteps - reservedSteps.getAndAdd(stepCount), 0, stepCount)
        : 0;
  }

  static void checkSpacesMatch(Predictor policy, Config.Env env, Spaces spaces) {
    if (!policy.spaces().equals(spaces)) {
      throw new InputException(
          "the policy expects " + policy.spaces() + ", but " + env.name() + " has " + spaces);
    }
  }

  public long getStepCount() {
    return completedSteps.get();
  }

  /** Returns the number of steps that missed their {@code actors.hz} deadline. */
  public long getMissedDeadlineCount() {
    return actors.stream().mapToLong(Actor::missed).sum();
  }

  /** Returns the actors' current policy, or empty before the first weights arrive. */
  public Optional<Predictor> getPolicy() {
    return client.getPolicy();
  }

  /** Returns the environment calls in progress, of which each actor has at most one. */
  public List<EnvironmentCall> getCurrentCalls() {
    return threads.stream().flatMap(thread -> thread.findCurrentCall().stream()).toList();
  }

  /** Returns the names of the actors that did not stop within the timeout of {@link #close}. */
  public List<String> getAbortedActors() {
    return List.copyOf(abortedActors);
  }

  /** Returns whether any actor thread is alive; rethrows the first actor failure, if any. */
  public boolean running() {
    boolean alive = threads.stream().map(ActorThread::getThread).anyMatch(Thread::isAlive);
    RuntimeException error = failure.get();
    if (error != null) {
      throw error;
    }
    return alive;
  }

  /**
   * Stops the actors, then closes the client, which delivers their steps. An actor whose
   * environment call does not return within 5 seconds is abandoned, and its Python subprocesses are
   * ended.
   */
  @Override
  public void close() {
    stopRequested = true;
    threads.forEach(thread -> thread.getThread().interrupt());
    try (client;
        ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
      threads.forEach(thread -> executor.execute(() -> awaitExit(thread)));
    }
  }

  private void awaitExit(ActorThread thread) {
    try {
      if (!thread.awaitExit(STOP_TIMEOUT)) {
        abortedActors.add(thread.getThread().getName());
      }
    } catch (InterruptedException e) {
      // The caller of close() was interrupted, and the executor restores its flag.
    }
  }
}
