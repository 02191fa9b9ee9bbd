package dev.freshet.client;

import static dev.freshet.client.BrokerFixture.createJobTopics;
import static dev.freshet.client.BrokerFixture.encodePolicy;
import static dev.freshet.client.BrokerFixture.readChunks;
import static dev.freshet.client.BrokerFixture.readDecisions;
import static dev.freshet.client.BrokerFixture.readRewards;
import static dev.freshet.client.BrokerFixture.writeRecords;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.RewardRecord;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ShutdownITCase {
  private static final int DRAINED_REQUEST_COUNT = 20;

  /** A service whose shutdown hook serves requests after the library's hooks have finished. */
  public static final class DrainingService {
    private DrainingService() {}

    public static void main(String[] arguments) throws InterruptedException {
      Topics topics = new Topics(KafkaClientFactory.withDefaults(arguments[0]), arguments[1]);
      Decider closedDecider = new Decider(topics, "p");
      Rewards unclosedRewards = new Rewards(topics, "p");
      Actor unclosedActor = new Client(topics, "p").simulator("simulator", new SplittableRandom(0));
      Actor unclosedRobot = new Client(topics, "p").realTime("robot", new SplittableRandom(0), 1);
      closedDecider.decide("before", new float[4], null);
      unclosedActor.act(new float[4]);
      Runnable drain =
          () -> {
            try {
              waitUntilLibraryHooksEnd();
              for (int request = 0; request < DRAINED_REQUEST_COUNT; request++) {
                closedDecider.decide("drained-" + request, new float[4], null);
              }
              closedDecider.close();
              try (Rewards lateRewards = new Rewards(topics, "p")) {
                lateRewards.reward("late", 1);
              }
              unclosedActor.observe(1, new float[4], false, false);
              unclosedRewards.reward("last", 1);
            } catch (InterruptedException e) {
              throw new IllegalStateException(e);
            }
          };
      Runtime.getRuntime().addShutdownHook(new Thread(drain));
      unclosedRobot.act(new float[4]);
      unclosedRobot.observe(1, new float[4], false, false);
      unclosedRewards.reward("before", 1);
      System.exit(0);
    }

    private static void waitUntilLibraryHooksEnd() throws InterruptedException {
      // The JVM starts its hooks in no particular order, so poll after a delay.
      do {
        Thread.sleep(200);
      } while (Thread.getAllStackTraces().keySet().stream()
          .anyMatch(thread -> thread.getName().equals("freshet-exit")));
    }
  }

  @Test
  void deliversCallsMadeBeforeAndDuringShutdownWithOrWithoutClose(@TempDir Path directory)
      throws Exception {
    Topics topics = createJobTopics();
    writeRecords(topics, topics.weights(), "p", List.of(encodePolicy(0, 8)));
    Path log = directory.resolve("service.log");
    Process service =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path"),
                DrainingService.class.getName(),
                topics.servers(),
                topics.prefix())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    try {
      assertThat(service.waitFor(2, TimeUnit.MINUTES)).isTrue();
    } finally {
      service.destroyForcibly();
    }

    assertThat(log).content().doesNotContain("Exception in thread");
    assertThat(readDecisions(topics))
        .extracting(Chunk::label)
        .hasSizeGreaterThan(DRAINED_REQUEST_COUNT)
        .contains(Optional.of("before"), Optional.of("drained-19"));
    assertThat(readChunks(topics))
        .extracting(chunk -> chunk.origin().actor())
        .containsExactlyInAnyOrder("robot", "simulator");
    assertThat(readRewards(topics)).extracting(RewardRecord::id).contains("before", "late");
    // The JVM halted immediately after the last reward, so it may be only in the spool.
    try (Rewards successor = new Rewards(topics, "p")) {
      successor.reward("successor", 1);
    }
    assertThat(readRewards(topics)).extracting(RewardRecord::id).contains("last");
  }
}
