package dev.freshet.runtime.monitor;

import dev.freshet.environments.Simulators;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;

/** Warns about actors that miss deadlines, are stuck in their environment, or fail to stop. */
public final class ActorMonitor implements AutoCloseable {
  private static final Duration STUCK_THRESHOLD = Duration.ofSeconds(10);

  private final Simulators actors;
  private final Consumer<String> warningHandler;
  private final Map<String, Duration> thresholdsByActor = new HashMap<>();
  private long reportedMissCount;

  /** Creates a monitor that owns {@code actors}, and stops them in {@link #close}. */
  public ActorMonitor(Simulators actors, Consumer<String> warningHandler) {
    this.actors = actors;
    this.warningHandler = warningHandler;
  }

  /** Issues the warnings that are due. Call periodically. */
  public void reportNewWarnings() {
    reportMissedDeadlines();
    actors.getCurrentCalls().forEach(this::reportIfStuck);
  }

  /** Warns at the first miss, and again each time the count has grown tenfold. */
  private void reportMissedDeadlines() {
    long missedCount = actors.getMissedDeadlineCount();
    if (missedCount > 0 && missedCount >= 10 * reportedMissCount) {
      reportedMissCount = missedCount;
      warningHandler.accept(
          String.format(
              Locale.ROOT,
              "%,d of %,d steps missed the deadline of actors.hz",
              missedCount,
              actors.getStepCount()));
    }
  }

  /** Each warning raises the actor's threshold, so a regularly slow call does not repeat it. */
  private void reportIfStuck(Simulators.EnvironmentCall call) {
    if (call.duration().compareTo(thresholdsByActor.getOrDefault(call.actorName(), STUCK_THRESHOLD))
        >= 0) {
      thresholdsByActor.put(call.actorName(), call.duration().multipliedBy(4));
      warningHandler.accept(
          "%s may be stuck: its environment's %s has not returned for %s s"
              .formatted(call.actorName(), call.methodName(), call.duration().toSeconds()));
    }
  }

  @Override
  public void close() {
    try {
      actors.close();
    } finally {
      actors
          .getAbortedActors()
          .forEach(name -> warningHandler.accept(name + " did not stop in time, and was aborted"));
    }
  }
}
