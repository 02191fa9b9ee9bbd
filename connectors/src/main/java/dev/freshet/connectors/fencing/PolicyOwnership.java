package dev.freshet.connectors.fencing;

import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.PartitionConsumer;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Verb;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * Fences jobs, so that only one publishes a policy. A job writes an ownership record to the control
 * topic, unless another job is reporting progress for the policy. The latest record wins, so a job
 * that was down when it was superseded fails on restart. All methods block on Kafka.
 *
 * @param jobId an id that is stable across restarts of the job
 * @param startOffset the end offset of the control topic when the job was submitted
 */
public record PolicyOwnership(Topics topics, String jobId, long startOffset)
    implements Serializable {
  /** A running job reports progress several times within this interval. */
  private static final long HEARTBEAT_TIMEOUT_MILLIS = 2_000;

  /** Creates the ownership handle of a job that is being submitted, with a new job id. */
  public static PolicyOwnership createForNewJob(TopicInspector inspector) {
    return new PolicyOwnership(
        inspector.getTopics(),
        UUID.randomUUID().toString(),
        inspector.getEndOffsets(inspector.getTopics().control()).get(0));
  }

  /**
   * Acquires ownership of {@code policy} or, if this job acquired it before, verifies that it is
   * still the owner.
   *
   * @param mayReplaceWeights whether ownership may be acquired if the policy already has published
   *     weights
   * @throws InputException if a newer job owns the policy, or {@link #checkAvailable} fails
   */
  public void acquireOrVerify(String policy, boolean mayReplaceWeights)
      throws InterruptedException {
    List<String> owners = readOwners(policy);
    if (!owners.contains(jobId)) {
      checkAvailable(topics, List.of(policy), mayReplaceWeights, true);
      writeOwnershipRecord(policy);
    } else if (!owners.getLast().equals(jobId)) {
      throw new InputException(
          "a newer job has taken over policy "
              + policy
              + " in "
              + topics.weights()
              + ", so this one has stopped");
    }
  }

  /** Returns whether the latest ownership record of {@code policy} is from this job. */
  public boolean isOwner(String policy) {
    return readOwners(policy).stream()
        .reduce((older, newer) -> newer)
        .filter(jobId::equals)
        .isPresent();
  }

  private List<String> readOwners(String policy) {
    List<String> owners = new ArrayList<>();
    try (PartitionConsumer control =
        new PartitionConsumer(
            topics.kafka().createNonBlockingConsumer(), new TopicPartition(topics.control(), 0))) {
      control.seek(Math.max(startOffset, control.getStartOffset()));
      control.readUntil(
          control.getEndOffset(), record -> parseOwner(record, policy).ifPresent(owners::add));
    }
    return owners;
  }

  private static Optional<String> parseOwner(ConsumerRecord<String, byte[]> record, String policy) {
    try {
      return Optional.ofNullable(record.value())
          .map(AvroCodec.COMMAND::decode)
          .filter(command -> command.getVerb() == Verb.CLAIM && command.getPolicy().equals(policy))
          .map(Command::getId);
    } catch (InputException e) {
      // The job routes undecodable commands to the dead-letter topic.
      return Optional.empty();
    }
  }

  private void writeOwnershipRecord(String policy) throws InterruptedException {
    byte[] ownershipRecord =
        AvroCodec.COMMAND.encode(new Command(policy, jobId, Verb.CLAIM, "", List.of()));
    Producer<String, byte[]> producer =
        topics.kafka().createProducer(KafkaClientFactory.DEFAULT_TIMEOUT);
    try {
      producer.send(new ProducerRecord<>(topics.control(), policy, ownershipRecord)).get();
    } catch (ExecutionException e) {
      throw new FailureException("cannot write to " + topics.control() + ": " + e.getMessage(), e);
    } finally {
      producer.close(Duration.ZERO);
    }
  }

  /**
   * Checks that no other job publishes any of {@code policies}.
   *
   * @param mayReplaceWeights whether a policy may already have published weights
   * @param trustClocks whether to skip waiting for a progress report if the latest one has an old
   *     timestamp
   * @throws InputException if a job is reporting progress for a policy, or a policy has weights
   *     that may not be replaced
   */
  public static void checkAvailable(
      Topics topics, List<String> policies, boolean mayReplaceWeights, boolean trustClocks) {
    Optional<String> activePolicy = findActivePolicy(topics, policies, trustClocks);
    if (activePolicy.isPresent()) {
      throw new InputException(
          "another job is publishing policy "
              + activePolicy.get()
              + " to "
              + topics.weights()
              + "; stop that job, or choose another policy or topics.prefix");
    }
    for (String policy : policies) {
      if (!mayReplaceWeights && WeightsSubscriber.readLatestWeights(topics, policy).isPresent()) {
        throw new InputException(
            "topic "
                + topics.weights()
                + " has weights for policy "
                + policy
                + ", and this job has no state for it; resume with --from-savepoint, or replace the weights with --start-over");
      }
    }
  }

  /**
   * Waits for a new progress report. An existing report, however recent, may be the last one of a
   * failed job.
   */
  private static Optional<String> findActivePolicy(
      Topics topics, List<String> policies, boolean trustClocks) {
    Predicate<ConsumerRecord<String, byte[]>> matchesPolicy =
        record -> record.key() != null && policies.contains(record.key());
    try (PartitionConsumer events =
        new PartitionConsumer(
            topics.kafka().createConsumer(), new TopicPartition(topics.events(), 0))) {
      long now = System.currentTimeMillis();
      long end = events.getEndOffset();
      long deadlineMillis =
          !trustClocks
              ? now + HEARTBEAT_TIMEOUT_MILLIS
              : events
                  .findLast(
                      events.findOffsetForTime(now - HEARTBEAT_TIMEOUT_MILLIS).orElse(end),
                      end,
                      matchesPolicy)
                  .map(record -> Math.min(now, record.timestamp()) + HEARTBEAT_TIMEOUT_MILLIS)
                  .orElse(0L);
      events.seek(end);
      Optional<String> found = Optional.empty();
      while (found.isEmpty() && System.currentTimeMillis() < deadlineMillis) {
        found = events.poll().stream().filter(matchesPolicy).map(ConsumerRecord::key).findFirst();
      }
      return found;
    }
  }
}
