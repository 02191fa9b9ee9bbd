package dev.freshet.client;

import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.schemas.config.Config;
import java.io.Serializable;
import java.util.Optional;

/**
 * The Kafka cluster and topic names of one job. Every topic except transitions and decisions has
 * one partition.
 *
 * @param kafka creates clients for the cluster
 * @param prefix the config's {@code topics.prefix}
 */
public record Topics(KafkaClientFactory kafka, String prefix) implements Serializable {
  /** The maximum record size of the transitions topic. */
  public static final int MAX_CHUNK_BYTES = 16 << 20;

  /** The maximum record size that the job accepts from the control topic. */
  public static final int MAX_COMMAND_BYTES = 32 << 10;

  /** An upper bound on the bytes that Kafka adds to a record's value. */
  public static final int RECORD_OVERHEAD = 4 << 10;

  // Persisted in Kafka, and shared with the Python client: do not change these suffixes.
  private static final String TRANSITIONS_SUFFIX = ".transitions";
  private static final String DECISIONS_SUFFIX = ".decisions";
  private static final String WEIGHTS_SUFFIX = ".weights";
  private static final String CONTROL_SUFFIX = ".control";
  private static final String EVENTS_SUFFIX = ".events";
  private static final String CREDITS_SUFFIX = ".credits";
  private static final String JOURNAL_SUFFIX = ".journal";
  private static final String IMPORTS_SUFFIX = ".imports";
  private static final String PURGES_SUFFIX = ".purges";
  private static final String DEAD_LETTERS_SUFFIX = ".dead-letters";
  private static final String VITALS_KEY_SUFFIX = "/vitals";
  private static final String EVALUATION_KEY_SUFFIX = "/evaluation";
  private static final String BEST_POLICY_KEY_SUFFIX = "/best";

  /**
   * Uses the default prefix, and the client properties from the {@code FRESHET_KAFKA_*} variables.
   *
   * @param servers Kafka bootstrap servers, as comma-separated {@code host:port} addresses
   */
  public Topics(String servers) {
    this(KafkaClientFactory.fromEnvironment(servers), Config.TopicSettings.DEFAULT.prefix());
  }

  /** Returns the Kafka bootstrap servers. */
  public String servers() {
    return kafka.servers();
  }

  /** Returns the topic of chunks, which actors write and the learner reads. */
  public String transitions() {
    return prefix + TRANSITIONS_SUFFIX;
  }

  /** Returns the topic of decisions and rewards, which is the join's input. */
  public String decisions() {
    return prefix + DECISIONS_SUFFIX;
  }

  /** Returns the compacted topic of published policy files. */
  public String weights() {
    return prefix + WEIGHTS_SUFFIX;
  }

  /** Returns the key, in the weights topic, of the version that is frozen for evaluation. */
  public static String getEvaluationKey(String policy) {
    return policy + EVALUATION_KEY_SUFFIX;
  }

  /** Returns the key, in the weights topic, of the best evaluated version. */
  public static String getBestPolicyKey(String policy) {
    return policy + BEST_POLICY_KEY_SUFFIX;
  }

  /** Returns the topic of commands to learners. */
  public String control() {
    return prefix + CONTROL_SUFFIX;
  }

  /** Returns the topic of progress reports, episode results and command responses. */
  public String events() {
    return prefix + EVENTS_SUFFIX;
  }

  /**
   * Returns the topic of credits, which are frequent and short-lived and so kept out of the events
   * topic.
   */
  public String credits() {
    return prefix + CREDITS_SUFFIX;
  }

  /** Returns the record key of a policy's runtime statistics in the credits topic. */
  public static String getVitalsKey(String policy) {
    return policy + VITALS_KEY_SUFFIX;
  }

  /** Returns the topic that records the order in which each learner processed its inputs. */
  public String journal() {
    return prefix + JOURNAL_SUFFIX;
  }

  /** Returns the compacted topic that records the offsets of each imported file. */
  public String imports() {
    return prefix + IMPORTS_SUFFIX;
  }

  /** Returns the compacted topic of the purge rules that learners have applied. */
  public String purges() {
    return prefix + PURGES_SUFFIX;
  }

  /** Returns the name of {@link #purges}, or empty if no job reads {@code transitionsTopic}. */
  public static Optional<String> findPurgesTopic(String transitionsTopic) {
    return Optional.of(transitionsTopic)
        .filter(name -> name.endsWith(TRANSITIONS_SUFFIX))
        .map(name -> name.substring(0, name.lastIndexOf(TRANSITIONS_SUFFIX)) + PURGES_SUFFIX);
  }

  /** Returns the topic that describes the records that the job rejected. */
  public String deadLetters() {
    return prefix + DEAD_LETTERS_SUFFIX;
  }
}
