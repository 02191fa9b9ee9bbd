package dev.freshet.client.actor;

import static dev.freshet.client.BrokerFixture.createJobTopics;
import static dev.freshet.client.BrokerFixture.waitUntil;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Actor;
import dev.freshet.client.BrokerFixture;
import dev.freshet.client.Client;
import dev.freshet.client.Topics;
import dev.freshet.schemas.chunk.Chunk;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.stream.LongStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class WeightsSubscriberITCase {
  private Topics topics;

  @BeforeEach
  void createTopics() throws Exception {
    topics = createJobTopics();
  }

  private void publishVersions(String policy, LongStream versions) {
    // Each is about 270 KB, so that one fetch cannot return the entire backlog.
    BrokerFixture.writeRecords(
        topics,
        topics.weights(),
        policy,
        versions.mapToObj(version -> BrokerFixture.encodePolicy(version, 9600)).toList());
  }

  @Test
  void newActorUsesLatestWeightsByOffsetNotVersion() throws Exception {
    publishVersions("p", LongStream.concat(LongStream.range(0, 50), LongStream.of(7)));
    publishVersions("other", LongStream.range(100, 120));

    try (Client client = new Client(topics, "p");
        Actor actor = client.realTime("late", new SplittableRandom(0), 1)) {
      actor.act(new float[4]);
      actor.observe(1, new float[4], true, false);
    }

    assertThat(BrokerFixture.readChunks(topics))
        .map(Chunk::version)
        .containsExactly(OptionalLong.of(7));
  }

  @Test
  void laggingSubscriberSkipsToLatestWeights() throws Exception {
    List<Long> receivedVersions = new CopyOnWriteArrayList<>();
    Semaphore busy = new Semaphore(0);
    publishVersions("p", LongStream.of(0));
    WeightsSubscriber subscriber =
        new WeightsSubscriber(
            topics,
            "p",
            policy -> {
              receivedVersions.add(policy.description().version());
              busy.acquireUninterruptibly();
            });
    try (subscriber) {
      waitUntil(() -> !receivedVersions.isEmpty());
      publishVersions("p", LongStream.rangeClosed(1, 50));
      busy.release(100);

      waitUntil(() -> receivedVersions.contains(50L));
      assertThat(receivedVersions).containsExactly(0L, 50L);
    }
  }

  @Test
  void closingClientUnblocksActorAwaitingWeights() {
    Client client = new Client(topics, "p");
    Actor actor = client.simulator("early", new SplittableRandom(0));
    FutureTask<?> acting = new FutureTask<>(() -> actor.act(new float[4]));
    Thread thread = Thread.ofPlatform().daemon().start(acting);
    waitUntil(() -> thread.getState() == Thread.State.TIMED_WAITING);
    client.close();
    assertThat(acting)
        .failsWithin(BrokerFixture.DEFAULT_TIMEOUT)
        .withThrowableThat()
        .withMessageContaining("closed");
  }
}
