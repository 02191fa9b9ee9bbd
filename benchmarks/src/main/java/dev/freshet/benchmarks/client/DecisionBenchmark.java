package dev.freshet.benchmarks.client;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.SyntheticChunks;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.Decider;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.jobs.join.JoinEvent;
import dev.freshet.jobs.join.RewardJoiner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.decision.FeatureEncoder;
import dev.freshet.schemas.decision.RewardRecord;
import dev.freshet.schemas.wire.JoinCounts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Measures decision latency, reward join throughput, and the recommendation example. */
public final class DecisionBenchmark {
  private static final int PENDING_DECISIONS = 1_000_000;
  private static final int DECISIONS_PER_MILLISECOND = 50;
  static final String CONFIG =
      "{policy: bench, observation: {user: {hashed: 256}, page: {hashed: 64}, numbers: {shape: [8]}}, action: {discrete: 32}, algorithm: {name: bandit, network: {hidden: [64, 64]}}}";
  private static final int[] ALLOWED_ACTIONS = IntStream.range(0, 16).toArray();

  private DecisionBenchmark() {}

  private static Map<String, ?> sampleFeatures(RandomGenerator random) {
    return Map.of(
        "user",
        "user-" + random.nextInt(1000),
        "page",
        random.nextInt(40),
        "numbers",
        SyntheticChunks.sampleSpace(new Space.Array(List.of(8)), random));
  }

  /**
   * Measures {@code decide} at 5,000 calls per second, half of them rewarded, while the job trains.
   */
  public static void runLatency(BenchmarkContext context) throws IOException, InterruptedException {
    try (TrainingProcess run =
            new TrainingProcess(
                context,
                "",
                LearnerConfig.parse(CONFIG, "join.window=2s", "replay.samples_per_insert=2"));
        Decider decider = new Decider(new Topics(run.getBootstrapServers()), "bench")) {
      RandomGenerator random = new SplittableRandom(0);
      for (int round = 0; round < 6; round++) {
        double[] micros = new double[50_000];
        long roundStart = System.nanoTime();
        for (int i = 0; i < micros.length; i++) {
          LockSupport.parkNanos(roundStart + i * 200_000L - System.nanoTime());
          String id = UUID.randomUUID().toString();
          Map<String, ?> features = sampleFeatures(random);
          long start = System.nanoTime();
          decider.decide(id, features, ALLOWED_ACTIONS);
          micros[i] = BenchmarkContext.secondsSince(start) * 1e6;
          if (i % 2 == 0) {
            decider.reward(id, 1);
          }
        }
        Arrays.sort(micros);
        // Round 0 is the warm-up.
        if (round > 0) {
          context
              .results()
              .recordValue("`decide`, median", "µs", micros[25_000])
              .recordValue("`decide`, 99th percentile", "µs", micros[49_500])
              .recordValue("`decide`, 99.9th percentile", "µs", micros[49_950]);
        }
      }
    }
  }

  /**
   * Measures the join on a prefilled topic: a million decisions, then alternating decisions and
   * rewards.
   */
  public static void runJoinThroughput(BenchmarkContext context) throws Exception {
    LearnerConfig config = LearnerConfig.parse(CONFIG, "join.window=1h");
    Path directory = context.createTempDirectory();
    try (EmbeddedKafka kafka = new EmbeddedKafka(context.createTempDirectory(), 0);
        TopicInspector inspector = new TopicInspector(new Topics(kafka.getAddress()))) {
      Topics topics = new Topics(kafka.getAddress());
      new TopicProvisioner(inspector).provisionJoinTopic(1, false);
      sendEvents(topics, config, 0, PENDING_DECISIONS, false);
      sendEvents(topics, config, PENDING_DECISIONS, 2 * PENDING_DECISIONS, true);
      Path file = Files.writeString(directory.resolve("bench.yaml"), config.yaml());
      Process train =
          context
              .buildFreshetCommand(
                  List.of(
                      "train",
                      file.toString(),
                      "--out",
                      directory.toString(),
                      "--kafka",
                      kafka.getAddress()))
              .start();
      try (ProgressTracker tracker = new ProgressTracker(topics, "bench", 0)) {
        long before = countEvents(awaitEventCount(train, tracker, PENDING_DECISIONS));
        long start = System.nanoTime();
        JoinCounts end = awaitEventCount(train, tracker, 5L * PENDING_DECISIONS);
        context
            .results()
            .recordValue(
                "The job",
                "events/s",
                (double) (countEvents(end) - before) / BenchmarkContext.secondsSince(start))
            .recordValue("The job's pending decisions at the end", "", (double) end.getPending())
            .recordValue(
                "The job's resident memory",
                "MB",
                BenchmarkContext.readMemoryMegabytes(train, "VmRSS"));
      } finally {
        train.destroyForcibly().waitFor();
      }
    }
    measureStandaloneJoiner(context, config);
  }

  private static long countEvents(JoinCounts counts) {
    return counts.getDecisions() + counts.getRewards();
  }

  private static JoinCounts awaitEventCount(
      Process train, ProgressTracker tracker, long minEventCount) throws InterruptedException {
    while (tracker
        .getJoinCounts()
        .filter(counts -> countEvents(counts) >= minEventCount)
        .isEmpty()) {
      if (train.waitFor(Duration.ofMillis(10))) {
        throw new IllegalStateException(
            "freshet train exited early with code " + train.exitValue());
      }
    }
    return tracker.getJoinCounts().orElseThrow();
  }

  static IntFunction<Chunk> createDecisionFactory(LearnerConfig config) {
    List<Chunk> chunks = new ArrayList<>();
    RandomGenerator random = new SplittableRandom(0);
    Spaces spaces = config.general().spaces();
    float[] observation =
        FeatureEncoder.encodeObservation(spaces.observation(), sampleFeatures(random));
    new ChunkBuilder(
            new Chunk.Origin("bench", "decider", UUID.randomUUID().toString()),
            spaces,
            1,
            chunks::add)
        .addStep(
            new ChunkBuilder.Step(observation, new float[1], -1, 0, observation, true, false),
            OptionalLong.of(0));
    Chunk template = chunks.get(0);
    return index ->
        new Chunk(
            template.origin(),
            index,
            System.currentTimeMillis(),
            Optional.of(toDecisionId(index)),
            template.version(),
            1,
            new Chunk.Ending(true, false, null),
            template.columns());
  }

  static String toDecisionId(int index) {
    return new UUID(index, 0).toString();
  }

  private static RewardRecord createReward(int index) {
    return new RewardRecord("bench", toDecisionId(index), 1, Optional.empty(), Optional.of("e"));
  }

  private static void sendEvents(
      Topics topics, LearnerConfig config, int first, int count, boolean withRewards) {
    IntFunction<Chunk> decisions = createDecisionFactory(config);
    sendRecords(
        topics,
        IntStream.range(first, first + count)
            .boxed()
            .mapMulti((index, records) -> {
              records.accept(decisions.apply(index).encode());
              if (withRewards) {
                records.accept(createReward(index - PENDING_DECISIONS / 2).encode());
              }
            }));
  }

  @SuppressWarnings("FutureReturnValueIgnored") // close() flushes; the join counts verify delivery.
  static void sendRecords(Topics topics, Stream<byte[]> records) {
    Properties settings = topics.kafka().createProducerProperties();
    settings.putAll(Map.of("linger.ms", "20", "batch.size", "262144"));
    try (Producer<String, byte[]> producer =
        new KafkaProducer<>(settings, new StringSerializer(), new ByteArraySerializer())) {
      records.forEach(record -> producer.send(new ProducerRecord<>(topics.decisions(), record)));
    }
  }

  /**
   * Measures the joiner on one thread, without Kafka or checkpoints, in the steady state where
   * decisions are finalized as fast as they arrive.
   */
  private static void measureStandaloneJoiner(BenchmarkContext context, LearnerConfig config) {
    LongAdder bytes = new LongAdder();
    RewardJoiner joiner =
        new RewardJoiner(
            new JoinSettings(PENDING_DECISIONS / DECISIONS_PER_MILLISECOND, 0, 0, true),
            new RewardJoiner.Output() {
              @Override
              public void emitFinalizedDecision(byte[] chunk, double[] rewards) {
                bytes.add(
                    new DecisionRecord(Chunk.decode(chunk))
                        .toRewardedChunk(rewards, 0)
                        .encode()
                        .length);
              }

              @Override
              public void rejectOverdueDecision(JoinEvent decision) {
                throw new IllegalStateException(
                    "unexpected overdue decision: events are generated in timestamp order");
              }
            });
    IntFunction<Chunk> decisions = createDecisionFactory(config);
    byte[] body = decisions.apply(0).encode();
    for (int round = 0; round < 4; round++) {
      long start = System.nanoTime();
      for (int index = round * PENDING_DECISIONS;
          index < (round + 1) * PENDING_DECISIONS;
          index++) {
        long time = index / DECISIONS_PER_MILLISECOND;
        joiner.processEvent(
            JoinEvent.decode(
                JoinEvent.fromDecision(
                        new DecisionRecord(decisions.apply(index)), body, 0, index, time)
                    .encode()));
        joiner.processEvent(
            JoinEvent.decode(
                JoinEvent.fromReward(createReward(index - PENDING_DECISIONS / 2), 0, index, time)
                    .encode()));
      }
      context
          .results()
          .recordValue(
              "The join alone",
              "events/s",
              2 * PENDING_DECISIONS / BenchmarkContext.secondsSince(start));
    }
  }

  public static void runRecommendationExample(BenchmarkContext context)
      throws IOException, InterruptedException {
    for (int seed = 0; seed < 3; seed++) {
      int port = PortAllocator.findFreePort();
      Process train =
          context
              .buildFreshetCommand(
                  List.of(
                      "train",
                      "examples/recommend.yaml",
                      "--port",
                      "" + port,
                      "--seed",
                      "" + seed,
                      "--out",
                      context.createTempDirectory().toString()))
              .start();
      try {
        JsonNode shares =
            context
                .runProcess(
                    context.buildScriptCommand(
                        "actor", "examples/recommend.py", "localhost:" + port, "--seed", "" + seed))
                .json();
        for (int second = 9; second < shares.size(); second += 10) {
          context
              .results()
              .recordValue(
                  "Share of the best click rate in second " + (second + 1),
                  "%",
                  100 * shares.get(second).doubleValue());
        }
      } finally {
        train.destroyForcibly().waitFor();
      }
    }
  }
}
