package dev.freshet.client.actor;

import static java.util.Objects.requireNonNull;

import dev.freshet.client.RunEndedException;
import dev.freshet.policy.Predictor;
import dev.freshet.schemas.wire.Credit;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Holds a client's latest predictor and credit record, and blocks actors that lack either. */
public final class CreditGate {
  private static final Logger LOG = LoggerFactory.getLogger(CreditGate.class);
  private static final Duration WARNING_DELAY = Duration.ofSeconds(10);

  private static final Duration HEALTH_CHECK_INTERVAL = Duration.ofSeconds(1);

  /** Persisted: a session id is {@code <group>/<n>}, from which the learner parses the group. */
  private static final String SESSION_SEPARATOR = "/";

  private final String policyName;
  private final Set<ActorGroup> groups = ConcurrentHashMap.newKeySet();
  private volatile @Nullable Predictor policy;
  private volatile long policyReceivedNanos;
  private volatile @Nullable Credit credit;
  private volatile boolean seenRunning;
  private volatile boolean runEnded;
  private volatile Runnable healthCheck = () -> {};

  /** Actors that one thread steps round-robin, with their shared step count and credit limit. */
  public static final class ActorGroup {
    private final String id = UUID.randomUUID().toString();

    /** The action that flushes each actor's partial chunk. */
    private final List<Runnable> flushActions = new CopyOnWriteArrayList<>();

    private long stepCount;
    private volatile long stepLimit = 1;
    private final AtomicBoolean extraStepGranted = new AtomicBoolean();

    /** Counts one step against the group's credit. Call only from the group's thread. */
    public void recordStep() {
      stepCount++;
    }
  }

  public CreditGate(String policyName) {
    this.policyName = policyName;
  }

  /** Sets a check that runs periodically during every wait, and aborts the wait by throwing. */
  public void setHealthCheck(Runnable healthCheck) {
    this.healthCheck = healthCheck;
  }

  /**
   * Adds an actor to {@code group}, and returns its session id. {@code flushAction} runs before the
   * group blocks for credit.
   */
  public String addActor(ActorGroup group, Runnable flushAction) {
    groups.add(group);
    group.flushActions.add(flushAction);
    return group.id + SESSION_SEPARATOR + (group.flushActions.size() - 1);
  }

  /** Removes the actor that was added with {@code flushAction}. */
  public void removeActor(ActorGroup group, Runnable flushAction) {
    group.flushActions.remove(flushAction);
    if (group.flushActions.isEmpty()) {
      groups.remove(group);
    }
  }

  public synchronized void updatePolicy(Predictor newPolicy) {
    policyReceivedNanos = System.nanoTime();
    policy = newPolicy;
    notifyAll();
  }

  public synchronized void updateCredit(Credit newCredit) {
    for (ActorGroup group : groups) {
      group.stepLimit = newCredit.getLimits().getOrDefault(group.id, group.stepLimit);
      group.extraStepGranted.set(newCredit.getStarved());
    }
    credit = newCredit;
    // A resuming run reports that it is stopped until it receives the resume command.
    runEnded = newCredit.getStopped() && seenRunning;
    seenRunning |= !newCredit.getStopped();
    notifyAll();
  }

  public boolean isRunEnded() {
    return runEnded;
  }

  public Optional<Predictor> getPolicy() {
    return Optional.ofNullable(policy);
  }

  /** Returns the time since the latest predictor arrived. Call only if there is one. */
  public Duration getPolicyAge() {
    return Duration.ofNanos(System.nanoTime() - policyReceivedNanos);
  }

  public Predictor awaitPolicy() throws InterruptedException {
    if (policy == null) {
      awaitWeights(() -> policy != null, Long.MAX_VALUE);
    }
    return requireNonNull(policy);
  }

  /**
   * Blocks until {@code hasWeights} or the timeout. It is evaluated for each predictor, and on
   * {@link #wakeUp}.
   */
  void awaitWeights(BooleanSupplier hasWeights, long timeoutNanos) throws InterruptedException {
    if (timeoutNanos > 0) {
      LOG.info("waiting for the learner to publish weights for policy {}", policyName);
    }
    waitUntil(hasWeights, "weights", timeoutNanos);
  }

  synchronized void wakeUp() {
    notifyAll();
  }

  /** Blocks until {@code group} has credit for one more step. */
  public void awaitCredit(ActorGroup group) throws InterruptedException {
    if (!hasCredit(group)) {
      group.flushActions.forEach(Runnable::run);
      waitUntil(
          () -> runEnded || hasCredit(group) || group.extraStepGranted.getAndSet(false),
          "credit",
          Long.MAX_VALUE);
    }
    if (runEnded) {
      throw new RunEndedException(policyName);
    }
  }

  /** Returns the steps that {@code group} may make after {@link #awaitCredit}, at least 1. */
  public int getRemainingCredit(ActorGroup group) {
    long remaining = hasCredit(group) ? group.stepLimit - group.stepCount : 1;
    return (int) Math.max(1, Math.min(remaining, Integer.MAX_VALUE));
  }

  private boolean hasCredit(ActorGroup group) {
    Credit latestCredit = credit;
    // The first step is exempt from the version check, because it registers the group with the
    // learner.
    return group.stepCount < group.stepLimit
        && (latestCredit == null
            || (latestCredit.getOpen()
                && (group.stepCount == 0
                    || requireNonNull(policy).version() >= latestCredit.getPublished())));
  }

  private synchronized void waitUntil(
      BooleanSupplier condition, String description, long timeoutNanos)
      throws InterruptedException {
    long startNanos = System.nanoTime();
    boolean warned = false;
    while (!condition.getAsBoolean()) {
      healthCheck.run();
      long remainingNanos = timeoutNanos - (System.nanoTime() - startNanos);
      if (remainingNanos <= 0) {
        return;
      }
      TimeUnit.NANOSECONDS.timedWait(
          this, Math.min(remainingNanos, HEALTH_CHECK_INTERVAL.toNanos()));
      if (!warned && System.nanoTime() - startNanos > WARNING_DELAY.toNanos()) {
        LOG.warn("still waiting for {} from the learner of policy {}", description, policyName);
        warned = true;
      }
    }
  }
}
