package dev.freshet.client.producer;

import static dev.freshet.client.BrokerFixture.waitUntil;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.Actor;
import dev.freshet.client.BrokerFixture;
import dev.freshet.client.Client;
import dev.freshet.client.Rewards;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.decision.RewardRecord;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DiskSpoolITCase {
  private static void runSteps(Actor actor, int steps) throws InterruptedException {
    for (int step = 0; step < steps; step++) {
      actor.act(new float[4]);
      actor.observe(1, new float[4], false, false);
    }
  }

  @Test
  void resendsSpooledStepsInOrderOnlyToOriginalCluster(
      @TempDir Path logDirectory, @TempDir Path otherLogDirectory) throws Exception {
    int port = PortAllocator.findFreePort();
    Topics topics = new Topics("127.0.0.1:" + port);
    try (EmbeddedKafka kafka = startBroker(logDirectory, port);
        Client client = new Client(topics, "p");
        Actor actor = client.realTime("robot", new SplittableRandom(0), 50)) {
      runSteps(actor, 10);
      waitUntil(() -> countSteps(topics) == 10);
      kafka.close();
      runSteps(actor, 1000);
    }

    for (Path directory : List.of(otherLogDirectory, logDirectory)) {
      try (EmbeddedKafka kafka = startBroker(directory, port)) {
        try (Client client = new Client(new Topics(kafka.getAddress()), "p");
            Actor actor = client.realTime("restarted", new SplittableRandom(0), 50)) {
          runSteps(actor, 5);
          waitUntil(() -> countSteps(topics) >= (directory.equals(logDirectory) ? 1015 : 5));
        }
        SequenceTracker tracker = new SequenceTracker(0);
        assertThat(BrokerFixture.readChunks(topics))
            .filteredOn(chunk -> chunk.origin().actor().equals("robot"))
            .allMatch(chunk ->
                tracker.classifyChunk(chunk, true) == SequenceTracker.Outcome.NEW
                    && tracker.getMissingCount() == 0);
        assertThat(countSteps(topics)).isEqualTo(directory.equals(logDirectory) ? 1015 : 5);
      }
    }
  }

  @Test
  void deliversSpoolInReleasedLayout() throws Exception {
    Topics topics = BrokerFixture.createJobTopics();
    Path directory;
    try (TopicInspector inspector = new TopicInspector(topics)) {
      directory =
          ClientDirectories.getSpoolRoot()
              .resolve(Path.of(inspector.getClusterId(), topics.decisions(), "p"));
    }
    Path file =
        Files.createDirectories(directory)
            .resolve("001790000000000-" + UUID.randomUUID() + "-000000000001.chunk");
    Files.writeString(
        file,
        "{\"policy\":\"p\",\"id\":\"old\",\"value\":1.0,\"time\":1790000000000,\"event\":\"1f\"}");

    try (Rewards rewards = new Rewards(topics, "p")) {
      rewards.reward("new", 1);
    }

    assertThat(BrokerFixture.readRewards(topics))
        .extracting(RewardRecord::id)
        .containsExactly("old", "new");
    assertThat(file).doesNotExist();
  }

  private static int countSteps(Topics topics) {
    return BrokerFixture.readChunks(topics).stream().mapToInt(Chunk::steps).sum();
  }

  private static EmbeddedKafka startBroker(Path logDirectory, int port) throws Exception {
    EmbeddedKafka kafka = new EmbeddedKafka(logDirectory, port);
    Topics topics = new Topics(kafka.getAddress());
    try (TopicInspector inspector = new TopicInspector(topics)) {
      new TopicProvisioner(inspector).provisionJobTopics(1, 1);
    }
    BrokerFixture.writeRecords(
        topics, topics.weights(), "p", List.of(BrokerFixture.encodePolicy(0, 8)));
    return kafka;
  }
}
