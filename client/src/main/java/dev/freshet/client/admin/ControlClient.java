package dev.freshet.client.admin;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/** Sends commands to one policy's learner, and receives its responses. */
public final class ControlClient implements AutoCloseable {
  private static final Duration POLL_INTERVAL = Duration.ofMillis(100);
  private static final int MAX_ARGUMENT_LENGTH = 1000;

  /** The maximum wait for a first progress report. A running job reports more often. */
  private static final long FIRST_REPORT_TIMEOUT_NANOS = 600_000_000;

  private final Topics topics;
  private final String policy;
  private final Duration kafkaTimeout;
  private final ProgressTracker tracker;
  private final Producer<String, byte[]> producer;

  /**
   * Connects with the default Kafka timeout.
   *
   * @throws FailureException if Kafka does not respond, or the topics do not exist
   */
  public ControlClient(Topics topics, String policy) {
    this(topics, policy, KafkaClientFactory.DEFAULT_TIMEOUT);
  }

  /**
   * Connects to the control and events topics.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy whose learner receives the commands
   * @param timeout the timeout of each Kafka request
   * @throws FailureException if Kafka does not respond, or the topics do not exist
   */
  public ControlClient(Topics topics, String policy, Duration timeout) {
    this.topics = topics;
    this.policy = policy;
    kafkaTimeout = timeout;
    tracker = ProgressTracker.startAtEnd(topics, policy, timeout);
    producer = topics.kafka().createProducer(timeout);
  }

  /** Returns the tracker of the events published since this client was created. */
  public ProgressTracker getProgressTracker() {
    return tracker;
  }

  /**
   * Sends a command asynchronously, and returns its id for {@link ProgressTracker#findResponse}.
   */
  public String submitCommand(Verb verb, String argument) {
    return submitCommand(UUID.randomUUID().toString(), verb, argument);
  }

  /**
   * Sends a command asynchronously. The learner deduplicates by {@code id}, so it may be resent.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // Delivery is confirmed by the response.
  public String submitCommand(String id, Verb verb, String argument) {
    writeCommand(id, verb, argument);
    return id;
  }

  private Future<RecordMetadata> writeCommand(String id, Verb verb, String argument) {
    Command command =
        new Command(
            policy,
            id,
            verb,
            argument,
            tracker.getLatestProgress().map(Progress::getOffsets).orElse(List.of()));
    // A purge rule has offsets for each partition.
    boolean hasPurgeRule = verb == Verb.PURGE || verb == Verb.ROLLBACK_PURGE;
    if (!hasPurgeRule && argument.length() > MAX_ARGUMENT_LENGTH) {
      throw new InputException(
          "the command's argument has "
              + argument.length()
              + " characters; expected at most "
              + MAX_ARGUMENT_LENGTH);
    }
    byte[] bytes = AvroCodec.COMMAND.encode(command);
    if (bytes.length > Topics.MAX_COMMAND_BYTES) {
      throw new InputException(
          "the command has %d bytes; expected at most %d"
              .formatted(bytes.length, Topics.MAX_COMMAND_BYTES));
    }
    return producer.send(new ProducerRecord<>(topics.control(), policy, bytes));
  }

  /**
   * Removes steps from the learner's stores and from later exports and replays, and blocks until a
   * checkpoint has made that durable.
   *
   * @param criteria selects among the steps that were sent before this call
   * @param timeout the maximum wait for the response
   * @throws FailureException if the timeout expires, or Kafka does not acknowledge the command
   */
  public Answer purgeSteps(PurgeCriteria criteria, Duration timeout) throws InterruptedException {
    return executeCommand(
        Verb.PURGE, resolvePurgeRule(resolver -> resolver.resolveCriteria(criteria)), timeout);
  }

  /**
   * Restores a saved version's parameters, and purges every step from that save up to this call.
   *
   * @param nameOrVersion the name or number of a saved version
   * @param timeout the maximum wait for the response
   * @throws FailureException if the timeout expires, or Kafka does not acknowledge the command
   */
  public Answer rollBackAndPurge(String nameOrVersion, Duration timeout)
      throws InterruptedException {
    return executeCommand(
        Verb.ROLLBACK_PURGE,
        nameOrVersion + "\n" + resolvePurgeRule(PurgeRuleResolver::resolveAllSteps),
        timeout);
  }

  private String resolvePurgeRule(Function<PurgeRuleResolver, PurgeRule> resolution) {
    try (TopicInspector inspector = new TopicInspector(topics, kafkaTimeout)) {
      return resolution.apply(new PurgeRuleResolver(inspector, policy, Instant.now())).toText();
    }
  }

  /**
   * Sends a command, and blocks until its response arrives.
   *
   * @param verb the command type
   * @param argument the command's argument, or an empty string
   * @param timeout the maximum wait; for {@code TRAIN}, it restarts whenever the learner makes
   *     progress
   * @throws FailureException if the timeout expires, or Kafka does not acknowledge the command
   */
  public Answer executeCommand(Verb verb, String argument, Duration timeout)
      throws InterruptedException {
    long startNanos = System.nanoTime();
    while (tracker.getLatestProgress().isEmpty()
        && System.nanoTime() - startNanos < FIRST_REPORT_TIMEOUT_NANOS) {
      tracker.awaitEvent(POLL_INTERVAL);
    }
    String id = UUID.randomUUID().toString();
    try {
      writeCommand(id, verb, argument).get(kafkaTimeout.toMillis(), TimeUnit.MILLISECONDS);
    } catch (ExecutionException | TimeoutException e) {
      throw new FailureException(
          "Kafka at "
              + topics.servers()
              + " did not acknowledge the command, so it may not be applied: "
              + requireNonNullElse(requireNonNullElse(e.getCause(), e).getMessage(), "timed out"),
          e);
    }
    long lastPendingUpdates = 0;
    while (true) {
      Optional<Answer> response = tracker.findResponse(id);
      if (response.isPresent()) {
        return response.get();
      }
      long pendingUpdates = tracker.getLatestProgress().map(Progress::getOrdered).orElse(0L);
      if (verb == Verb.TRAIN && pendingUpdates != lastPendingUpdates) {
        lastPendingUpdates = pendingUpdates;
        startNanos = System.nanoTime();
      }
      if (Duration.ofNanos(System.nanoTime() - startNanos).compareTo(timeout) > 0) {
        throw createResponseTimeoutFailure();
      }
      tracker.awaitEvent(POLL_INTERVAL);
    }
  }

  private FailureException createResponseTimeoutFailure() {
    String reason =
        tracker
            .getLatestProgress()
            .map(p ->
                p.getAwaitingCheckpoint()
                    ? "its response is waiting for a checkpoint"
                    : "its job is running, and has not reached the command")
            .orElse("no job is reporting it; check its name");
    return new FailureException(
        "timed out waiting for policy "
            + InputException.quote(policy)
            + " at "
            + topics.servers()
            + ": "
            + reason
            + ". A job that is running or resumes will still apply the command; a new job will not");
  }

  @Override
  public void close() {
    tracker.close();
    producer.close(Duration.ZERO);
  }
}
