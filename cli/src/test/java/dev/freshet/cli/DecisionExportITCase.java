package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.client.Decider;
import dev.freshet.client.Rewards;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Action;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.JoinCounts;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.util.function.FunctionUtils;
import org.junit.jupiter.api.Test;

/** Joins decisions with rewards, and reads the result with {@code export} and {@code estimate}. */
class DecisionExportITCase {
  private static LearnerConfig createConfig(String... overrides) {
    return LearnerConfig.parse(
        """
        policy: p
        observation: {user: {hashed: 8}}
        action: {discrete: 3}
        join: {window: 1s, grace: 5s, default_reward: -1}
        algorithm: {name: bandit, batch_size: 8, network: {hidden: [8]}}
        replay: {min_size: 8}
        staleness: {max_lag: 20}
        checkpoints: {interval: 300ms}
        topics: {partitions: 3}
        """,
        overrides);
  }

  private static void writeJsonRecords(JobHarness harness, String... records) {
    TestRecords.writeRecords(
        harness.topics,
        harness.topics.decisions(),
        "key",
        Stream.of(records).map(text -> text.replace('\'', '"').getBytes(UTF_8)).toList());
  }

  @Test
  void joinsRewardsAcrossFailoverWithoutStaleDecisions() throws Exception {
    LearnerConfig config = createConfig();
    Map<String, Action> actionsById = new ConcurrentHashMap<>();
    try (JobHarness harness =
            JobHarness.builder(List.of(config, createConfig("policy=other")))
                .parallelism(2)
                .start();
        Decider decider = new Decider(harness.topics, "p");
        Rewards rewards = new Rewards(harness.topics, "p")) {
      harness.await(_ -> true);
      decider.awaitPolicy();
      harness.awaitJoinCounts(_ -> true);
      String earlyReward = "{'policy': 'p', 'id': 1, 'value': 7, 'event': 'once'}";
      writeJsonRecords(
          harness,
          earlyReward,
          earlyReward,
          "{'policy': 'p', 'id': 'nobody', 'value': 1}",
          "{'policy': 'p', 'id': 3}");
      IntStream.range(0, 300)
          .parallel()
          .forEach(
              FunctionUtils.<Integer>uncheckedConsumer(i -> {
                actionsById.put(
                    "" + i,
                    decider.decide("" + i, Map.of("user", "u" + i % 5), new int[] {2, i % 2}));
                for (int count = i % 3 == 0 ? 2 : 0; count > 0; count--) {
                  rewards.reward("" + i, 0.25);
                }
              })
                  ::accept);
      harness.awaitJoinCounts(counts -> counts.getPending() == 300);
      harness.takeCheckpoint();
      harness.restartTaskManager();
      harness.awaitJoinCounts(counts -> counts.getPending() == 0);
      rewards.reward("2", 5);

      JoinCounts counts =
          harness.awaitJoinCounts(now -> now.getRewards() == 204 && now.getWaiting() == 0);
      assertThat(
              List.of(
                  counts.getJoined(),
                  counts.getDefaulted(),
                  counts.getMatched(),
                  counts.getSurplus(),
                  counts.getLate() + counts.getOrphaned(),
                  counts.getRefused()))
          .containsExactly(101L, 199L, 201L, 1L, 2L, 1L);
      Progress end =
          harness.await(p -> p.getLedger().getAdmitted() + p.getLedger().getStale() == 300);
      assertThat(end.getLedger().getStale()).isZero();
      assertThat(end.getVersion()).isGreaterThan(100);
      assertThat(TestRecords.readRecords(harness.topics, harness.topics.deadLetters()))
          .isNotEmpty()
          .allSatisfy(record ->
              assertThat(AvroCodec.DEAD_LETTER.decode(record.value()).getReason())
                  .contains("\"value\""));
      assertExportMatchesDecisions(harness, config, actionsById);
    }
  }

  private static void assertExportMatchesDecisions(
      JobHarness harness, LearnerConfig config, Map<String, Action> actionsById) throws Exception {
    Path directory = createTempDirectory();
    Path yaml = Files.writeString(directory.resolve("c.yaml"), config.yaml());
    String source = "kafka://" + harness.topics.servers() + "/" + harness.topics.transitions();
    Set<JsonNode> estimates =
        new HashSet<>(
            Set.of(runForJson("estimate", "uniform", "--config", yaml, "--from", source)));
    for (String name : List.of("log.csv", "log.jsonl", "log.avro")) {
      runForJson("export", "--from", source, "--config", yaml, "--to", directory.resolve(name));
      estimates.add(
          runForJson("estimate", "uniform", "--config", yaml, "--from", directory.resolve(name)));
    }
    assertThat(estimates).hasSize(1);
    assertThat(Files.readAllLines(directory.resolve("log.jsonl")))
        .hasSize(300)
        .allSatisfy(line -> {
          JsonNode step = new ObjectMapper().readTree(line);
          int id = step.get("episode").asInt();
          assertThat(step.get("reward").asDouble()).isEqualTo(id == 1 ? 7 : id % 3 == 0 ? 0.5 : -1);
          assertThat(step.get("action").asInt())
              .isEqualTo(actionsById.get("" + id).index())
              .isIn(2, id % 2);
          assertThat(step.get("log_prob").floatValue())
              .isEqualTo(actionsById.get("" + id).logProb());
          assertThat(step.get("allowed").asText()).isEqualTo(id % 2 + " 2");
        });
  }
}
