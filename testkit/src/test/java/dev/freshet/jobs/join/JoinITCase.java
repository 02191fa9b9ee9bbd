package dev.freshet.jobs.join;

import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Client;
import dev.freshet.client.Decider;
import dev.freshet.client.Topics;
import dev.freshet.client.actor.PredictorSubscription;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.RewardRecord;
import dev.freshet.schemas.wire.JoinCounts;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;

class JoinITCase {
  private static LearnerConfig createConfig(String... overrides) {
    return LearnerConfig.parse(
        """
        policy: p
        observation: {user: {hashed: 8}}
        action: {discrete: 3}
        join: {window: 1s, grace: 1s, default_reward: -1}
        algorithm: {name: bandit, batch_size: 8, network: {hidden: [8]}}
        replay: {min_size: 8}
        staleness: {max_lag: 20}
        checkpoints: {interval: 300ms}
        topics: {partitions: 3}
        """,
        overrides);
  }

  @Test
  void rejectsDecisionOnOldWeightsAsStale() throws Exception {
    LearnerConfig config = createConfig();
    try (JobHarness harness = new JobHarness(config);
        Client client = new Client(harness.topics, "p")) {
      harness.await(_ -> true);
      Predictor first = client.awaitPolicy();
      PredictorSubscription.Source frozenSource =
          (policy, listener) -> {
            listener.accept(first);
            return WeightsSubscriber.createLocalSource(
                    harness.topics, InputLayer.Script.Runner.NONE)
                .subscribe(policy, newer -> {});
          };
      try (Decider decider = new Decider(harness.topics, "p", frozenSource)) {
        AtomicInteger ids = new AtomicInteger();
        waitUntil(() -> {
          decider.decide("" + ids.incrementAndGet(), new float[1], null);
          return harness.await(_ -> true).getLedger().getStale() > 0;
        });
        assertThat(harness.await(_ -> true).getLedger().getAdmitted()).isGreaterThan(28);
      }
    }
  }

  @Test
  void keepsPendingDecisionsAcrossMoveToDiskFailoverAndShorterWindow() throws Exception {
    int decisionCount = 4000;
    Topics topics = allocateTopics();
    long startMillis = System.currentTimeMillis();
    Path savepoint;
    try (JobHarness harness =
        JobHarness.builder(createUpgradeConfig("1h", "heap")).topics(topics).start()) {
      harness.await(_ -> true);
      try (Decider decider = new Decider(topics, "p")) {
        for (int index = 0; index < decisionCount; index++) {
          decider.decide("id-" + index, new float[1], null);
        }
      }
      harness.awaitJoinCounts(counts -> counts.getPending() == decisionCount);
      savepoint = harness.stopWithSavepoint();
    }

    try (JobHarness harness =
            JobHarness.builder(createUpgradeConfig("24h", "disk"))
                .topics(topics)
                .checkpointDirectory(savepoint)
                .start();
        Producer<String, byte[]> producer = topics.kafka().createProducer()) {
      harness.takeCheckpoint();
      harness.restartTaskManager();
      for (int index = 0; index < decisionCount; index += 2) {
        // The reward's time precedes its decision, so it is within every window.
        RewardRecord reward =
            new RewardRecord("p", "id-" + index, 1, Optional.of(startMillis), Optional.empty());
        var _ = producer.send(new ProducerRecord<>(topics.decisions(), reward.encode()));
      }
      assertThat(
              harness
                  .awaitJoinCounts(counts -> counts.getWaiting() == decisionCount / 2)
                  .getPending())
          .isEqualTo(decisionCount);
      savepoint = harness.stopWithSavepoint();
    }

    try (JobHarness harness =
        JobHarness.builder(createUpgradeConfig("1s", "disk"))
            .topics(topics)
            .checkpointDirectory(savepoint)
            .start()) {
      assertThat(harness.awaitJoinCounts(counts -> counts.getPending() == 0))
          .extracting(JoinCounts::getJoined, JoinCounts::getDefaulted)
          .containsOnly(decisionCount / 2L);
      assertThat(harness.awaitIdle(decisionCount).getLedger().getAdmitted())
          .isEqualTo(decisionCount);
    }
  }

  private static LearnerConfig createUpgradeConfig(String window, String storage) {
    return createConfig(
        "join.window=" + window, "join.storage=" + storage, "replay.samples_per_insert=0.1");
  }

  @Test
  void openTransactionBlocksJoinUntilCommittedAndBacklogIsRead() throws Exception {
    LearnerConfig config = createConfig("observation={shape: [1]}");
    Topics topics = allocateTopics();
    try (TopicInspector inspector = new TopicInspector(topics)) {
      new TopicProvisioner(inspector).provisionJoinTopic(3, false);
    }
    Properties properties = topics.kafka().createProducerProperties();
    properties.putAll(Map.of("transactional.id", topics.prefix(), "delivery.timeout.ms", "60000"));
    try (Producer<String, byte[]> producer = topics.kafka().createProducer();
        Producer<String, byte[]> transactionalProducer =
            new KafkaProducer<>(properties, new StringSerializer(), new ByteArraySerializer())) {
      transactionalProducer.initTransactions();
      transactionalProducer.beginTransaction();
      long first =
          transactionalProducer.send(createRewardRecord(topics, 0, "hidden")).get().timestamp();
      Chunk step = TestRecords.generateChunks(config, "s", 1, OptionalLong.empty()).get(0);
      Chunk decision =
          new Chunk(
              step.origin(),
              0,
              first,
              Optional.of("hidden"),
              step.version(),
              1,
              new Chunk.Ending(true, false, null),
              step.columns());
      producer.send(new ProducerRecord<>(topics.decisions(), 1, "s", decision.encode())).get();
      AtomicInteger orphanCount = new AtomicInteger();
      // The 6 s exceed the maximum timestamp skew between partitions.
      waitUntil(() ->
          producer
                  .send(createRewardRecord(topics, 2, "n" + orphanCount.incrementAndGet()))
                  .get()
                  .timestamp()
              > first + 6000);

      try (JobHarness harness = JobHarness.builder(config).topics(topics).start()) {
        harness.await(_ -> true);
        assertThat(harness.awaitJoinCounts(_ -> true).getDefaulted()).isZero();
        transactionalProducer.commitTransaction();
        assertThat(
                harness
                    .awaitJoinCounts(counts -> counts.getOrphaned() >= orphanCount.get())
                    .getJoined())
            .isOne();
      }
    }
  }

  private static ProducerRecord<String, byte[]> createRewardRecord(
      Topics topics, int partition, String id) {
    return new ProducerRecord<>(
        topics.decisions(),
        partition,
        id,
        new RewardRecord("p", id, 1, Optional.empty(), Optional.empty()).encode());
  }
}
