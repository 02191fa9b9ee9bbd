package dev.freshet.dashboard.model;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.util.LruMap;
import dev.freshet.schemas.wire.DeadLetter;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Vitals;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The dashboard's model of a job's policies, built from its topics. One thread updates it, and any
 * thread may query it.
 */
public final class DashboardState {
  private static final Logger LOG = LoggerFactory.getLogger(DashboardState.class);
  private static final int MAX_POLICIES = 1024;
  private static final int MAX_DEAD_LETTERS = 20;

  /**
   * The number of trailing credits-topic records to scan for each policy's runtime statistics. A
   * later poll finds any that are missed.
   */
  private static final int VITALS_SEARCH_RECORDS = 2_000;

  private static final long HEARTBEAT_TIMEOUT_NANOS = 10_000_000_000L;

  private final Topics topics;
  private final Subscription subscription;
  private final Map<String, Long> positions = new HashMap<>();
  private final Map<String, MetricHistory> histories = new LruMap<>(MAX_POLICIES);
  private final Map<String, Long> lastReportNanos = new LruMap<>(MAX_POLICIES);
  private final Map<String, Vitals> vitals = new LruMap<>(MAX_POLICIES);

  /** Keyed by topic, partition and offset, because a restore writes duplicates. */
  private final Map<String, DeadLetter> deadLetters = new LruMap<>(MAX_DEAD_LETTERS);

  private final Map<String, ObjectNode> configs = new HashMap<>();

  private List<OffsetRange> transitionRanges = List.of();
  private long eventOffset;
  private volatile boolean caughtUp;

  /**
   * A listener for one policy's metric samples, starting at {@code offset} of the events topic.
   *
   * @param isExclusive whether to skip the events of other policies
   */
  public record Subscription(
      String policy, long eventOffset, Consumer<MetricSample> listener, boolean isExclusive) {}

  public DashboardState(Topics topics) {
    this(topics, new Subscription("", Long.MAX_VALUE, sample -> {}, /* isExclusive= */ false));
  }

  public DashboardState(Topics topics, Subscription subscription) {
    this.topics = topics;
    this.subscription = subscription;
  }

  /** Builds the state from the current contents of a log. */
  public static DashboardState readFromLog(Topics topics, LogReader.Address address) {
    DashboardState state = new DashboardState(topics);
    try (LogReader log = address.open()) {
      state.readEvents(log);
      state.readViewerOnlyData(log);
    }
    return state;
  }

  /**
   * Announces that a job with {@code policy} is starting or running.
   *
   * @param config the values that the page shows, by config key; it must contain no secrets
   */
  public synchronized void registerPolicy(String policy, ObjectNode config) {
    configs.put(policy, config);
  }

  synchronized boolean isJobExpected() {
    return !configs.isEmpty();
  }

  /** Applies the new events. Returns false if the events topic does not exist. */
  boolean readEvents(LogReader log) {
    boolean exists = readNewRecords(log, topics.events(), Long.MAX_VALUE, this::applyEvent);
    caughtUp = true;
    return exists;
  }

  /** Returns whether all events that existed at startup have been applied. */
  boolean isCaughtUp() {
    return caughtUp;
  }

  /**
   * Reads runtime statistics, dead letters and offsets, which are needed only while a viewer is
   * connected.
   */
  void readViewerOnlyData(LogReader log) {
    readNewRecords(
        log,
        topics.credits(),
        VITALS_SEARCH_RECORDS,
        record -> {
          if (AvroCodec.VITALS.canDecode(record.value())) {
            vitals.put(record.key(), AvroCodec.VITALS.decode(record.value()));
          }
        });
    readNewRecords(
        log,
        topics.deadLetters(),
        MAX_DEAD_LETTERS,
        record -> {
          DeadLetter deadLetter = AvroCodec.DEAD_LETTER.decode(record.value());
          deadLetters.put(
              deadLetter.getTopic()
                  + "-"
                  + deadLetter.getPartition()
                  + ":"
                  + deadLetter.getOffset(),
              deadLetter);
        });
    List<OffsetRange> ranges = log.getOffsetRanges(topics.transitions());
    synchronized (this) {
      transitionRanges = ranges;
    }
  }

  /**
   * Passes the last {@code maxRecords} unread records to {@code handler}. Returns false if the
   * topic does not exist.
   */
  private boolean readNewRecords(
      LogReader log, String topic, long maxRecords, Consumer<StoredRecord> handler) {
    List<OffsetRange> ranges = log.getOffsetRanges(topic);
    if (ranges.isEmpty()) {
      return false;
    }
    OffsetRange retained = ranges.get(0);
    long position = positions.getOrDefault(topic, 0L);
    // An end offset below the saved position means that the topic was recreated.
    long from =
        Math.max(
            position > retained.to() ? 0 : position,
            Math.max(retained.from(), retained.to() - maxRecords));
    try (Stream<StoredRecord> records =
        log.readRange(topic, new OffsetRange(0, from, retained.to()))) {
      records.forEach(record -> {
        positions.put(topic, record.offset() + 1);
        synchronized (this) {
          try {
            handler.accept(record);
          } catch (InputException e) {
            LOG.warn("skipped an invalid record of {}: {}", topic, e.getMessage());
          }
        }
      });
    }
    return true;
  }

  private void applyEvent(StoredRecord event) {
    if (subscription.isExclusive() && !subscription.policy().equals(event.key())) {
      return;
    }
    eventOffset = event.offset();
    boolean isProgressReport =
        histories.computeIfAbsent(event.key(), this::createHistory).applyEvent(event);
    if (isProgressReport) {
      // The job's clock may be skewed, so its timestamps are used only for events from before
      // startup.
      long ageMillis = caughtUp ? 0 : Math.max(0, System.currentTimeMillis() - event.timestamp());
      lastReportNanos.put(event.key(), System.nanoTime() - ageMillis * 1_000_000);
    }
  }

  private MetricHistory createHistory(String policy) {
    return new MetricHistory(sample -> {
      if (eventOffset >= subscription.eventOffset() && policy.equals(subscription.policy())) {
        subscription.listener().accept(sample);
      }
    });
  }

  synchronized NavigableSet<String> getPolicies() {
    TreeSet<String> names = new TreeSet<>(lastReportNanos.keySet());
    names.retainAll(histories.keySet());
    return names;
  }

  /** Returns the JSON view of a policy's entire run, for a report. */
  public Optional<ObjectNode> getRunReport(String policy) {
    return createPolicyJson(policy, false);
  }

  synchronized Optional<ObjectNode> getLiveView(String policy) {
    Long reportNanos = lastReportNanos.get(policy);
    return createPolicyJson(
            policy,
            reportNanos != null && System.nanoTime() - reportNanos < HEARTBEAT_TIMEOUT_NANOS)
        .map(view -> view.set("config", configs.get(policy)));
  }

  private synchronized Optional<ObjectNode> createPolicyJson(String policy, boolean isReporting) {
    Optional<Vitals> policyVitals = Optional.ofNullable(vitals.get(Topics.getVitalsKey(policy)));
    return Optional.ofNullable(histories.get(policy))
        .flatMap(history ->
            history
                .aggregator
                .getLatestProgress()
                .map(latest ->
                    new PolicyJsonView(history, latest, policyVitals, countBacklog(latest))))
        .map(view -> view.toJson(isReporting).set("letters", createDeadLettersJson()));
  }

  private long countBacklog(Progress progress) {
    return TopicInspector.countRecordsBetween(
            transitionRanges.stream().map(OffsetRange::from).toList(),
            progress.getOffsets(),
            transitionRanges.stream().map(OffsetRange::to).toList())
        .sum();
  }

  /** Returns the dead letters, latest first. */
  private ArrayNode createDeadLettersJson() {
    ArrayNode json = JsonNodeFactory.instance.arrayNode();
    deadLetters.forEach((location, deadLetter) ->
        json.insertObject(0)
            .put("place", location)
            .put("size", deadLetter.getSize())
            .put("reason", deadLetter.getReason()));
    return json;
  }
}
