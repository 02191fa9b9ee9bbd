package dev.freshet.runtime.storage;

import dev.freshet.client.Topics;
import dev.freshet.cluster.KafkaClientProvider;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.RecordRange;
import dev.freshet.recordings.TopicRecording;
import dev.freshet.recordings.dataset.Datasets;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.InputException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A transitions topic, on brokers or in a run directory's embedded log.
 *
 * @param name a canonical name, which is the same for any path to one run directory
 * @param address where the topic's records are read
 * @param topic the topic's name
 * @param runDirectory the run directory, if the source was named by one
 */
public record TransitionSource(
    String name, LogReader.Address address, String topic, Optional<RunDirectory> runDirectory) {
  private static final String SCHEME = "kafka://";

  /**
   * Parses {@code kafka://HOST:PORT/TOPIC} or the path of a directory. Returns empty for any other
   * location, such as a file or a dataset.
   */
  public static Optional<TransitionSource> parse(
      String location, KafkaClientProvider kafkaClients) {
    if (location.startsWith(SCHEME)) {
      return Optional.of(parseTopic(location, kafkaClients));
    }
    return Optional.of(Path.of(location))
        .filter(Files::isDirectory)
        .map(RunDirectory::new)
        .filter(directory -> directory.isInitialized() || !Datasets.isDataset(directory.root()))
        .map(directory -> forRunDirectory(directory, kafkaClients));
  }

  /**
   * Parses {@code kafka://HOST:PORT/TOPIC}, and throws {@link InputException} for any other text.
   */
  public static TransitionSource parseTopic(String location, KafkaClientProvider kafkaClients) {
    Matcher parts = Pattern.compile(SCHEME + "([^/]+)/(.+)").matcher(location);
    if (!parts.matches()) {
      throw new InputException(
          "a topic is written kafka://HOST:PORT/TOPIC, not " + InputException.quote(location));
    }
    return new TransitionSource(
        location,
        new LogReader.BrokerAddress(kafkaClients.createClientFactory(parts.group(1))),
        parts.group(2),
        Optional.empty());
  }

  /** Returns {@code location} as a path, unless it names a topic. */
  public static Optional<Path> findPath(String location) {
    return location.startsWith(SCHEME) ? Optional.empty() : Optional.of(Path.of(location));
  }

  /** Returns the transitions topic of the online run in {@code directory}. */
  public static TransitionSource forRunDirectory(
      RunDirectory directory, KafkaClientProvider kafkaClients) {
    if (!directory.isOnlineRun()) {
      throw new InputException(
          directory
              + SourceManifest.readFrom(directory)
                  .map(manifest -> " holds an offline run, whose steps are in " + manifest.source())
                  .orElse(" is not a run directory"));
    }
    RunDirectory normalized = new RunDirectory(directory.root().toAbsolutePath().normalize());
    Topics topics = normalized.resolveTopics(kafkaClients);
    String topic = topics.transitions();
    // This verifies the segments, because a lost rule would let purged steps out.
    normalized.resolveLogAddress(kafkaClients, topics.purges());
    return new TransitionSource(
        normalized.toString(),
        normalized.resolveLogAddress(kafkaClients, topic),
        topic,
        Optional.of(normalized));
  }

  /** Returns the transitions topic among a job's {@code topics}. */
  public static TransitionSource forTopics(Topics topics) {
    return new TransitionSource(
        SCHEME + topics.servers() + "/" + topics.transitions(),
        new LogReader.BrokerAddress(topics.kafka()),
        topics.transitions(),
        Optional.empty());
  }

  /** Returns all the topics of the job that reads this one, if it is on brokers. */
  public Optional<Topics> findTopics() {
    return address instanceof LogReader.BrokerAddress brokers
        ? Optional.of(new Topics(brokers.kafka(), topic.replaceFirst("\\.transitions$", "")))
        : Optional.empty();
  }

  /**
   * Returns whether this is a job's own topic, as opposed to one that is like {@code mappedTopic}.
   */
  public boolean holdsChunks(String mappedTopic) {
    return !topic.equals(mappedTopic) && topic.endsWith(".transitions");
  }

  /** Returns the number of records that have been deleted from the start of the topic. */
  public long countTrimmedRecords() {
    try (LogReader log = address.open()) {
      return log.getOffsetRanges(topic).stream().mapToLong(OffsetRange::from).sum();
    }
  }

  /** Resolves {@code range} against the records that the topic holds now. */
  public TopicRecording openRecording(RecordRange range) {
    try (LogReader log = address.open()) {
      return new TopicRecording(address, topic, range.resolveForTopic(log, topic));
    }
  }
}
