package dev.freshet.client;

import static dev.freshet.client.BrokerFixture.encodePolicy;
import static dev.freshet.client.BrokerFixture.readChunks;
import static dev.freshet.client.BrokerFixture.readDecisions;
import static dev.freshet.client.BrokerFixture.readRewards;
import static dev.freshet.client.BrokerFixture.waitUntil;
import static dev.freshet.client.BrokerFixture.writeRecords;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.RewardRecord;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Starts clients while Kafka is down, at an address where two clusters alternate. */
class OutageStartupITCase {
  private static final StartupOptions NO_WAIT = StartupOptions.DEFAULT.withTimeout(Duration.ZERO);

  private final int port = PortAllocator.findFreePort();

  // The prefix is unique, because the spool and the cache outlive the test.
  private final Topics topics =
      new Topics(KafkaClientFactory.withDefaults("127.0.0.1:" + port), "t" + UUID.randomUUID());

  private EmbeddedKafka startBroker(Path logDirectory) throws Exception {
    EmbeddedKafka kafka = new EmbeddedKafka(logDirectory, port);
    BrokerFixture.provisionTopics(topics);
    return kafka;
  }

  private void publishWeights(long version) {
    writeRecords(topics, topics.weights(), "p", List.of(encodePolicy(version, 8)));
  }

  private static void runStep(Actor actor) throws InterruptedException {
    actor.act(new float[4]);
    actor.observe(1, new float[4], false, false);
  }

  @Test
  void startsFromSpoolAndCacheOfOnlyTheSameClusterAndPolicy(
      @TempDir Path firstCluster, @TempDir Path secondCluster) throws Exception {
    try (Rewards rewards = new Rewards(topics, "p")) {
      rewards.reward("before-any-cluster", 1);
    }
    try (EmbeddedKafka kafka = startBroker(firstCluster);
        Decider decider = new Decider(topics, "p")) {
      publishWeights(7);
      decider.awaitPolicy();
      waitUntil(() -> decider.getMetrics().deliveredStepCount() == 1);
      assertThat(readRewards(topics))
          .extracting(RewardRecord::id)
          .containsExactly("before-any-cluster");
    }

    try (Decider otherPolicy = new Decider(topics, "q", NO_WAIT);
        Decider uncached = new Decider(topics, "p", NO_WAIT.withoutWeightsCache())) {
      for (Decider decider : List.of(otherPolicy, uncached)) {
        assertThatThrownBy(() -> decider.decide("d", new float[4], null))
            .isInstanceOf(NotReadyException.class);
      }
    }

    try (Decider decider = new Decider(topics, "p");
        // Clients of one policy share a spool, so the decider could send this reward a second time.
        Rewards rewards = new Rewards(topics, "rewards-only");
        Client client = new Client(topics, "p");
        Actor actor = client.realTime("robot", new SplittableRandom(0), 1)) {
      assertThat(decider.decide("cached", new float[4], null).isFallback()).isFalse();
      runStep(actor);
      rewards.reward("for-any-cluster", 1);
      assertThat(List.of(decider.getMetrics(), actor.getMetrics()))
          .allMatch(metrics ->
              metrics.usingCachedWeights() && metrics.weightsVersion().equals(OptionalLong.of(7)));
      assertThat(client.simulator("simulator", new SplittableRandom(0)).isReady()).isFalse();
      waitUntil(() -> decider.getMetrics().spooledStepCount() == 1);
      actor.act(new float[4]);

      try (EmbeddedKafka kafka = startBroker(secondCluster)) {
        waitUntil(() -> !decider.isReady() && !actor.isReady());
        actor.observe(1, new float[4], false, false);
        publishWeights(0);
        decider.decide("fresh", new float[4], null);
        runStep(actor);
        waitUntil(() ->
            decider.getMetrics().deliveredStepCount() > 0
                && actor.getMetrics().deliveredStepCount() > 0);
        assertThat(waitUntil(() -> readRewards(topics), found -> !found.isEmpty()))
            .extracting(RewardRecord::id)
            .containsExactly("for-any-cluster");
        assertThat(List.of(readDecisions(topics), readChunks(topics)))
            .allSatisfy(chunks ->
                assertThat(chunks)
                    .singleElement()
                    .returns(OptionalLong.of(0), Chunk::version)
                    .returns(0L, Chunk::sequence));
      }

      decider.decide("for-second-cluster", new float[4], null);
      try (EmbeddedKafka kafka = startBroker(firstCluster)) {
        waitUntil(() -> decider.getMetrics().pendingStepCount() == 0);
        try (Decider successor = new Decider(topics, "p");
            Client successorClient = new Client(topics, "p");
            Actor successorActor =
                successorClient.realTime("successor", new SplittableRandom(0), 1)) {
          successor.decide("successor", new float[4], null);
          runStep(successorActor);
        }
        assertThat(
                readDecisions(topics).stream().map(chunk -> chunk.label().orElseThrow()).distinct())
            .containsExactly("cached", "successor");
        assertThat(
                readChunks(topics).stream()
                    .filter(chunk -> chunk.origin().actor().equals("robot"))
                    .map(Chunk::sequence)
                    .distinct())
            .containsExactly(0L, 1L);
      }
    }
  }
}
