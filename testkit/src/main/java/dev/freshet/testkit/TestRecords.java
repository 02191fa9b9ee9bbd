package dev.freshet.testkit;

import static dev.freshet.testkit.Await.waitUntil;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Topics;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.StepRecorder;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Verb;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import java.util.random.RandomGenerator;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Small configs, deterministic chunks for them, and direct access to the records of a topic. */
public final class TestRecords {
  private TestRecords() {}

  /**
   * Returns the config of a small DQN named {@code p}, with 4 observation elements and 2 actions.
   * It runs one update for every 4 steps after the first 16.
   *
   * @param overrides assignments as for {@code --set}, such as {@code "algorithm.gamma=0.9"}
   */
  public static LearnerConfig createConfig(String... overrides) {
    return LearnerConfig.parse(
        """
        policy: p
        observation: {shape: [4]}
        action: {discrete: 2}
        device: cpu
        algorithm: {name: dqn, batch_size: 8, network: {hidden: [8]}}
        replay: {capacity: 2000, min_size: 16, samples_per_insert: 2}
        """,
        overrides);
  }

  /**
   * Generates chunks for the spaces of {@link #createConfig}.
   *
   * @param policy the policy that the chunks are addressed to
   * @param session the actor and session name, which also seeds the values
   * @param steps the total number of steps
   * @param version the version of the weights that acted, or empty for unversioned steps
   */
  public static List<Chunk> generateChunks(
      String policy, String session, int steps, OptionalLong version) {
    return generateChunks(createConfig("policy=" + policy), session, steps, version);
  }

  /**
   * Generates one session's pseudo-random steps, in chunks of 8 and episodes of 40. Observation
   * elements and rewards are in [0, 1), and each action is a single 0 or 1.
   *
   * @param config supplies the policy name and the spaces
   * @param session the actor and session name, which also seeds the values
   * @param steps the total number of steps
   * @param version the version of the weights that acted, or empty for unversioned steps
   */
  public static List<Chunk> generateChunks(
      LearnerConfig config, String session, int steps, OptionalLong version) {
    List<Chunk> chunks = new ArrayList<>();
    RandomGenerator random = new SplittableRandom(session.hashCode());
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin(config.general().policy(), session, session),
            config.general().spaces(),
            8,
            chunks::add);
    float[] observation = new float[config.general().spaces().observation().width()];
    for (int step = 1; step <= steps; step++) {
      float[] next = new float[observation.length];
      for (int i = 0; i < next.length; i++) {
        next[i] = random.nextFloat();
      }
      builder.addStep(
          new ChunkBuilder.Step(
              observation,
              new float[] {random.nextInt(2)},
              0,
              random.nextDouble(),
              next,
              step % 40 == 0,
              false),
          version);
      observation = next;
    }
    builder.flush();
    return chunks;
  }

  /**
   * Generates unversioned chunks for {@link #createConfig} with no overrides.
   *
   * @param session the actor and session name, which also seeds the values
   * @param steps the total number of steps
   */
  public static List<Chunk> generateChunks(String session, int steps) {
    return generateChunks("p", session, steps, OptionalLong.empty());
  }

  /**
   * Writes a recording with one-hot observations, alternating actions and episodes of 10 steps.
   *
   * @param config supplies the spaces
   * @param file its extension selects the format
   * @param steps the total number of steps
   */
  public static void writeRecording(LearnerConfig config, Path file, int steps) throws IOException {
    Spaces spaces = config.general().spaces();
    try (OutputStream out = Files.newOutputStream(file)) {
      StepRecorder recorder =
          new StepRecorder(out, RecordingFormat.fromFileName(file), spaces, false);
      for (int step = 1; step <= steps; step++) {
        float[] observation = new float[spaces.observation().width()];
        observation[step % observation.length] = 1;
        recorder.addStep(
            new ChunkBuilder.Step(
                observation,
                new float[] {step % 2},
                Float.NaN,
                1,
                observation,
                step % 10 == 0,
                false));
      }
      recorder.flush();
    }
  }

  /**
   * Trains a learner directly, without Kafka or Flink, and returns its policy file. A job that
   * reads the same chunks in the same order must publish the same bytes.
   *
   * @param config the learner's config; its {@code replay.extra_updates} run at the end
   * @param chunks the input, in order
   */
  public static byte[] trainReferencePolicy(LearnerConfig config, List<Chunk> chunks) {
    try (Learner learner = new Learner(config)) {
      chunks.forEach(chunk ->
          learner.processInput(
              new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true)));
      if (config.general().extraUpdates() > 0) {
        learner.processInput(
            new LearnerInput.ScheduledInput(
                Long.MAX_VALUE,
                new LearnerInput.CommandInput(
                    new Command(
                        "p",
                        "1",
                        Verb.TRAIN,
                        String.valueOf(config.general().extraUpdates()),
                        List.of()))));
      }
      while (learner.hasPendingUpdates()) {
        learner.runUpdate();
      }
      return learner.exportPolicy().encode();
    }
  }

  /**
   * Writes chunks, in order, to one partition of the transitions topic.
   *
   * @param topics the job's topics
   * @param chunks one record is written for each
   */
  public static void sendChunks(Topics topics, List<Chunk> chunks) {
    writeRecords(topics, topics.transitions(), "key", chunks.stream().map(Chunk::encode).toList());
  }

  /**
   * Writes records with the current time, and returns once the broker has acknowledged them.
   *
   * @param topics supplies the connection
   * @param topic the name of an existing topic
   * @param key the key of every record
   * @param values one record is written for each, and null writes a tombstone
   */
  public static void writeRecords(Topics topics, String topic, String key, List<byte[]> values) {
    writeRecords(topics, topic, key, System.currentTimeMillis(), values);
  }

  /**
   * Writes records with a fixed timestamp, and returns once the broker has acknowledged them.
   *
   * @param topics supplies the connection
   * @param topic the name of an existing topic
   * @param key the key of every record
   * @param timestamp the timestamp of every record, in epoch milliseconds
   * @param values one record is written for each, and null writes a tombstone
   */
  public static void writeRecords(
      Topics topics, String topic, String key, long timestamp, List<byte[]> values) {
    try (Producer<String, byte[]> producer = topics.kafka().createProducer()) {
      List<Future<RecordMetadata>> sent =
          values.stream()
              .map(value -> producer.send(new ProducerRecord<>(topic, null, timestamp, key, value)))
              .toList();
      producer.flush();
      assertThat(sent).allSatisfy(future -> assertThat(future).succeedsWithin(Duration.ZERO));
    }
  }

  /**
   * Reads every partition of a topic up to its current end offset.
   *
   * @param topics supplies the connection
   * @param topic the name of an existing topic
   */
  public static List<ConsumerRecord<String, byte[]>> readRecords(Topics topics, String topic) {
    try (KafkaConsumer<String, byte[]> consumer =
        new KafkaConsumer<>(
            topics.kafka().createConsumerProperties(),
            new StringDeserializer(),
            new ByteArrayDeserializer())) {
      List<TopicPartition> partitions =
          consumer.partitionsFor(topic).stream()
              .map(p -> new TopicPartition(topic, p.partition()))
              .toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      Map<TopicPartition, Long> endOffsets = consumer.endOffsets(partitions);
      List<ConsumerRecord<String, byte[]>> records = new ArrayList<>();
      while (endOffsets.entrySet().stream()
          .anyMatch(end -> consumer.position(end.getKey()) < end.getValue())) {
        consumer.poll(Duration.ofSeconds(1)).forEach(records::add);
      }
      return records;
    }
  }

  /**
   * Returns the number of steps in a run directory's log.
   *
   * @param runDirectory of a run that has ended and that used the default topic prefix
   */
  public static long countSteps(Path runDirectory) throws Exception {
    // A broker would modify the files, which have checksums.
    String topic = new Topics("").transitions();
    try (LogReader log =
        new LogReader.DirectoryAddress(runDirectory.resolve("kafka").toString()).open()) {
      return log.getOffsetRanges(topic).stream()
          .flatMap(range -> log.readRange(topic, range))
          .mapToLong(record -> Chunk.decode(record.value()).steps())
          .sum();
    }
  }

  /**
   * Waits until the transitions topic is not empty, and returns the number of steps in it.
   *
   * @param topics the job's topics
   */
  public static long countSteps(Topics topics) {
    waitUntil(() -> !readRecords(topics, topics.transitions()).isEmpty());
    return readRecords(topics, topics.transitions()).stream()
        .mapToLong(record -> Chunk.decode(record.value()).steps())
        .sum();
  }
}
