package dev.freshet.client;

import dev.freshet.client.actor.ShutdownHook;
import dev.freshet.client.producer.ChunkSender;
import dev.freshet.schemas.decision.RewardRecord;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * Sends rewards for decisions, from any process. Thread-safe. It never blocks on Kafka, and spools
 * to disk during an outage.
 */
public final class Rewards implements AutoCloseable {
  private final String policy;
  private final ChunkSender sender;
  private final KafkaConnector connector;
  private final ShutdownHook shutdownHook;

  /**
   * Connects asynchronously.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy that made the decisions
   */
  public Rewards(Topics topics, String policy) {
    this.policy = policy;
    sender = new ChunkSender(topics, topics.decisions());
    sender.enableSpool(policy);
    connector = new KafkaConnector(sender, List.of(sender::connect));
    shutdownHook = new ShutdownHook(this::prepareForExit, this::disconnect);
    try {
      connector.connect();
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  private void disconnect() {
    try (connector) {
      sender.close();
    }
  }

  private void prepareForExit() {
    sender.enableWriteThrough();
    sender.awaitWriteBehindRecords();
  }

  /**
   * Sends a reward asynchronously. Each call is a separate reward event, so pass an event id if the
   * caller may repeat one.
   *
   * @param id the id of the rewarded decision
   * @param value the reward
   * @throws FailureException if the send buffer is full
   */
  public void reward(String id, double value) {
    reward(id, value, null, null);
  }

  /**
   * Sends a reward asynchronously. Calls with the same {@code id} and {@code eventId} count once.
   *
   * @param id the id of the rewarded decision
   * @param value the reward
   * @param eventId the id of the event that caused the reward, such as a click
   * @throws FailureException if the send buffer is full
   */
  public void reward(String id, double value, String eventId) {
    reward(id, value, eventId, null);
  }

  /**
   * Sends a reward that occurred at a given time.
   *
   * @param id the id of the rewarded decision
   * @param value the reward
   * @param eventId the id of the event that caused the reward. If null, calls with the same {@code
   *     id}, {@code value} and non-null {@code time} count once.
   * @param time when the reward occurred, which determines whether it is within {@code
   *     join.window}; null for now
   * @throws FailureException if the send buffer is full
   */
  public void reward(String id, double value, @Nullable String eventId, @Nullable Instant time) {
    reward(id, value, eventId, time, 0);
  }

  /**
   * Sends a reward for one position of a ranking.
   *
   * @param id the id of the rewarded decision
   * @param value the reward
   * @param eventId the id of the event that caused the reward, or null
   * @param time when the reward occurred, or null for now
   * @param position the rewarded position, from 0
   */
  public void reward(
      String id, double value, @Nullable String eventId, @Nullable Instant time, int position) {
    shutdownHook.checkOpen();
    sendReward(sender, createRecord(sender, policy, id, value, eventId, time, position), false);
  }

  static RewardRecord createRecord(
      ChunkSender sender,
      String policy,
      String id,
      double value,
      @Nullable String eventId,
      @Nullable Instant time,
      int position) {
    Optional<String> event = Optional.ofNullable(eventId).map(RewardRecord::validateEventId);
    if (time != null) {
      return new RewardRecord(
          policy, id, value, Optional.of(RewardRecord.toEpochMillis(time)), event, position);
    }
    // A random event id lets the join recognize a record that the spool sends twice.
    return new RewardRecord(
        policy,
        id,
        value,
        Optional.of(sender.getCurrentTimeMillis()),
        event.or(() -> Optional.of(Long.toHexString(ThreadLocalRandom.current().nextLong()))),
        position);
  }

  static void sendReward(ChunkSender sender, RewardRecord reward, boolean usesCachedWeights) {
    sender.checkCapacity();
    sender.sendReward(reward.id(), reward.encode(), usesCachedWeights);
    sender.persistIfWriteThrough();
  }

  /** Waits for the delivery of buffered records, as {@link Client#close} does. */
  @Override
  public void close() {
    shutdownHook.close();
  }
}
