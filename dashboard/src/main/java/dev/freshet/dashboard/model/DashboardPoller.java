package dev.freshet.dashboard.model;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.client.Topics;
import dev.freshet.recordings.log.LogReader;
import java.util.NavigableSet;
import java.util.Optional;
import org.apache.kafka.common.errors.InterruptException;
import org.slf4j.LoggerFactory;

/**
 * Updates a {@link DashboardState} every second on a daemon thread, and retries while Kafka is
 * unavailable.
 */
public final class DashboardPoller {
  public static final long POLL_INTERVAL_MILLIS = 1_000;
  private static final long VIEWER_IDLE_TIMEOUT_NANOS = 5_000_000_000L;

  /** Reports an outage sooner than the Kafka client's own timeout would. */
  private static final long RESPONSE_TIMEOUT_NANOS = 5_000_000_000L;

  private final Topics topics;
  private final DashboardState dashboardState;
  private final long intervalMillis;
  private final Thread thread;
  private volatile Optional<String> lastError = Optional.empty();
  private volatile long lastViewNanos = System.nanoTime();
  private volatile long lastResponseNanos = System.nanoTime();
  private boolean closed;

  public DashboardPoller(Topics topics, DashboardState dashboardState) {
    this(topics, dashboardState, POLL_INTERVAL_MILLIS);
  }

  /** Polls every {@code intervalMillis}, which may be long for a state that has no live page. */
  public DashboardPoller(Topics topics, DashboardState dashboardState, long intervalMillis) {
    this.intervalMillis = intervalMillis;
    this.topics = topics;
    this.dashboardState = dashboardState;
    thread = Thread.ofPlatform().daemon().name("freshet-dashboard").start(this::runLoop);
  }

  private void runLoop() {
    try {
      do {
        try (LogReader log = new LogReader.BrokerAddress(topics.kafka()).open()) {
          do {
            refreshState(log, System.nanoTime() - lastViewNanos < VIEWER_IDLE_TIMEOUT_NANOS);
          } while (awaitNextPoll());
          refreshState(log, true);
        } catch (InterruptException e) {
          return;
        } catch (RuntimeException e) {
          lastError = Optional.of(String.valueOf(e.getMessage()));
          LoggerFactory.getLogger(DashboardPoller.class)
              .info("dashboard poll failed: {}", e.toString());
        }
      } while (awaitNextPoll());
    } catch (InterruptedException e) {
      // Interrupted by abort().
    }
  }

  private void refreshState(LogReader log, boolean includeDetails) {
    boolean exists = dashboardState.readEvents(log);
    if (exists && includeDetails) {
      dashboardState.readViewerOnlyData(log);
    }
    lastResponseNanos = System.nanoTime();
    lastError = Optional.empty();
  }

  /** Waits for one poll interval. Returns false if the poller must stop. */
  @SuppressWarnings("WaitNotInLoop") // A spurious wakeup only causes an early poll.
  private synchronized boolean awaitNextPoll() throws InterruptedException {
    if (!closed) {
      wait(intervalMillis);
    }
    return !closed;
  }

  /**
   * Returns the dashboard's JSON for {@code policy}, or for the first policy if that one is
   * unknown.
   */
  public ObjectNode getStateJson(String policy) {
    lastViewNanos = System.nanoTime();
    boolean timedOut =
        dashboardState.isCaughtUp() && lastViewNanos - lastResponseNanos > RESPONSE_TIMEOUT_NANOS;
    ObjectNode state =
        JsonNodeFactory.instance
            .objectNode()
            .put("source", topics.events() + " at " + topics.servers())
            .put("jobExpected", dashboardState.isJobExpected())
            .put("loading", !dashboardState.isCaughtUp())
            .put(
                "trouble",
                lastError.orElse(
                    timedOut ? "Kafka at " + topics.servers() + " is not responding" : null));
    NavigableSet<String> policies = dashboardState.getPolicies();
    policies.forEach(state.putArray("policies")::add);
    (policies.contains(policy) ? Optional.of(policy) : policies.stream().findFirst())
        .flatMap(dashboardState::getLiveView)
        .ifPresent(state.putArray("runs")::add);
    return state;
  }

  /** Stops without a final poll. */
  public void abort() {
    thread.interrupt();
  }

  /** Polls once more, and waits for the thread to stop. */
  public void drainAndStop() throws InterruptedException {
    synchronized (this) {
      closed = true;
      notifyAll();
    }
    thread.join();
  }
}
