package dev.freshet.client;

import static dev.freshet.client.BrokerFixture.createJobTopics;
import static dev.freshet.client.BrokerFixture.readChunks;
import static dev.freshet.client.BrokerFixture.readDecisions;
import static dev.freshet.client.BrokerFixture.waitUntil;
import static dev.freshet.client.BrokerFixture.writeRecords;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.Trial;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.Canary;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.chunk.Column;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class CanaryITCase {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(1)), new Space.Discrete(2));
  private static final float[] OBSERVATION = {0};
  private static final int UNMARKED = -1;

  /** Creates a policy with greedy action {@code version % 2} and epsilon {@code version / 10}. */
  private static PolicyFile createPolicy(int version) {
    return new PolicyFile(
        new PolicyFile.Description(
            version,
            SPACES,
            List.of(new Layer.Dense("a", 2, false)),
            new ActionSelector.EpsilonGreedy(version / 10.0)),
        Map.of(
            "a.weight",
            new Tensor(List.of(2, 1), new float[2]),
            "a.bias",
            Tensor.ofVector(new float[] {0.5f, version % 2})));
  }

  private static void publishRecord(
      Topics topics, int stableVersion, int candidateVersion, Trial trial) {
    Canary canary = new Canary(trial.trialId(), trial.traffic(), createPolicy(candidateVersion));
    writeRecords(
        topics,
        topics.weights(),
        "p",
        List.of(createPolicy(stableVersion).withCanary(canary).encode()));
  }

  private static void awaitRecord(Client client, int stableVersion, Optional<Trial> trial) {
    waitUntil(() ->
        client
            .getPolicy()
            .filter(policy ->
                policy.version() == stableVersion && policy.metadata().trial().equals(trial))
            .isPresent());
  }

  private static void runSteps(Actor actor, int stepCount, boolean endsEpisode)
      throws InterruptedException {
    for (int step = 1; step <= stepCount; step++) {
      actor.act(OBSERVATION);
      actor.observe(1, OBSERVATION, endsEpisode && step == stepCount, false);
    }
  }

  private static int getTrialId(Chunk chunk) {
    new ChunkValidator(SPACES).validateChunk(chunk);
    return chunk.columns().containsKey(Column.TRIAL)
        ? chunk.getColumnBuffer(Column.TRIAL).getInt()
        : UNMARKED;
  }

  /** Asserts that the chunk's first action has its probability under the logged version. */
  private static void assertProbabilityMatchesVersion(Chunk chunk) {
    long version = chunk.version().orElseThrow();
    int action = chunk.getColumnBuffer(SPACES.actionColumns().getFirst()).getInt();
    assertThat(Math.exp(chunk.getColumnBuffer(Column.LOG_PROB).getFloat()))
        .isCloseTo(action == version % 2 ? 1 - version / 20.0 : version / 20.0, within(1e-6));
  }

  @Test
  void deciderAssignsByIdAndMarksBothArms() throws Exception {
    Topics topics = createJobTopics();
    Trial trial = new Trial(7, 0.3);
    publishRecord(topics, 2, 5, trial);
    // Records under other keys must not replace the policy's own.
    writeRecords(topics, topics.weights(), "p/evaluation", List.of(createPolicy(9).encode()));
    try (Decider decider = new Decider(topics, "p")) {
      for (int id = 0; id < 200; id++) {
        decider.decide("id-" + id, OBSERVATION, null);
      }
    }

    List<Chunk> decisions = readDecisions(topics);
    assertThat(decisions)
        .hasSize(200)
        .allSatisfy(chunk -> {
          assertThat(chunk.version())
              .hasValue(trial.assignsCandidate(chunk.label().orElseThrow()) ? 5 : 2);
          assertThat(getTrialId(chunk)).isEqualTo(7);
          assertProbabilityMatchesVersion(chunk);
        });
    assertThat(decisions)
        .filteredOn(chunk -> chunk.version().orElseThrow() == 5)
        .hasSizeBetween(40, 80);
  }

  @Test
  void actorAssignsEachEpisodeAndSendsItsFirstStepAtOnce() throws Exception {
    Topics topics = createJobTopics();
    Trial trial = new Trial(7, 0.5);
    publishRecord(topics, 2, 5, trial);
    try (Client client = new Client(topics, "p")) {
      Actor actor = client.realTime("robot", new SplittableRandom(0), 1);
      for (int episode = 0; episode < 50; episode++) {
        runSteps(actor, 3, true);
      }
    }

    List<Chunk> chunks = readChunks(topics);
    assertThat(chunks)
        .allSatisfy(chunk -> {
          String key = chunk.origin().session() + "/" + chunk.episode();
          assertThat(chunk.version()).hasValue(trial.assignsCandidate(key) ? 5 : 2);
          assertThat(getTrialId(chunk)).isEqualTo(7);
          assertProbabilityMatchesVersion(chunk);
        });
    assertThat(chunks)
        .filteredOn(chunk -> chunk.sequence() % 3 == 0)
        .hasSize(50)
        .allMatch(chunk -> chunk.steps() == 1);
  }

  @Test
  void episodeKeepsItsAssignmentWhenTrialsStartAndEnd() throws Exception {
    Topics topics = createJobTopics();
    try (Client client = new Client(topics, "p")) {
      Actor actor = client.realTime("robot", new SplittableRandom(0), 1);
      publishRecord(topics, 2, 2, new Trial(0, 0));
      awaitRecord(client, 2, Optional.empty());
      runSteps(actor, 1, false);
      publishRecord(topics, 2, 5, new Trial(1, 1));
      awaitRecord(client, 2, Optional.of(new Trial(1, 1)));
      runSteps(actor, 1, true);
      runSteps(actor, 2, false);
      publishRecord(topics, 3, 6, new Trial(2, 1));
      awaitRecord(client, 3, Optional.of(new Trial(2, 1)));
      runSteps(actor, 1, true);
      runSteps(actor, 1, true);
      publishRecord(topics, 6, 6, new Trial(2, 0));
      awaitRecord(client, 6, Optional.empty());
      runSteps(actor, 1, true);
    }

    assertThat(
            readChunks(topics).stream()
                .flatMap(chunk -> Collections.nCopies(chunk.steps(), chunk).stream())
                .map(chunk ->
                    tuple(chunk.episode(), chunk.version().orElseThrow(), getTrialId(chunk))))
        .containsExactly(
            tuple(0L, 2L, UNMARKED),
            tuple(0L, 2L, UNMARKED),
            tuple(1L, 5L, 1),
            tuple(1L, 5L, 1),
            tuple(1L, 3L, 1),
            tuple(2L, 6L, 2),
            tuple(3L, 6L, UNMARKED));
  }
}
