package dev.freshet.jobs.flowcontrol;

import static dev.freshet.jobs.JobFixtures.applyCommand;
import static dev.freshet.jobs.JobFixtures.createChunks;
import static dev.freshet.jobs.JobFixtures.createConfig;
import static dev.freshet.jobs.JobFixtures.processChunk;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.Learner;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.Credit;
import dev.freshet.schemas.wire.Verb;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CreditIssuerTest {
  private static final long SECOND = 1_000_000_000;

  /** Returns an issuer that has recorded the first chunk of each session, at time 0. */
  private static CreditIssuer createIssuer(Learner learner, String... sessions) {
    CreditIssuer issuer = new CreditIssuer(learner, 0);
    for (String session : sessions) {
      Chunk chunk = createChunks(session, 1).getFirst();
      processChunk(learner, chunk);
      issuer.recordChunk(chunk, 0);
    }
    return issuer;
  }

  private static Map<String, Long> pollLimits(
      CreditIssuer issuer, long publishedVersion, long nowNanos) {
    return issuer.pollCredit(publishedVersion, nowNanos).orElseThrow().getLimits();
  }

  @Test
  void grantsOnlyStepsThatAreProcessedWithinMaxLag() {
    try (Learner learner = new Learner(createConfig("actors.pace=8"))) {
      // Step 19 is processed after the 8 updates that steps 11 to 18 allow.
      assertThat(pollLimits(createIssuer(learner, "a"), 0, 0)).isEqualTo(Map.of("a", 19L));
    }
  }

  @Test
  void dividesCapacityBetweenGroups() {
    try (Learner learner = new Learner(createConfig("actors.pace=8"))) {
      assertThat(pollLimits(createIssuer(learner, "a", "b"), 0, 0))
          .isEqualTo(Map.of("a", 10L, "b", 9L));
    }
  }

  @Test
  void sharesOneLimitBetweenSessionsOfAGroup() {
    try (Learner learner = new Learner(createConfig("actors.pace=8"))) {
      assertThat(pollLimits(createIssuer(learner, "a/0", "a/1"), 0, 0)).isEqualTo(Map.of("a", 19L));
    }
  }

  @Test
  void raisesLimitOnlyWhenNewVersionIsPublished() {
    try (Learner learner = new Learner(createConfig("actors.pace=4"))) {
      CreditIssuer issuer = createIssuer(learner, "a");
      assertThat(pollLimits(issuer, 0, 0)).isEqualTo(Map.of("a", 15L));
      for (Chunk chunk : createChunks("a", 3).subList(1, 3)) {
        processChunk(learner, chunk);
        issuer.recordChunk(chunk, 0);
      }
      while (learner.hasPendingUpdates()) {
        learner.runUpdate();
      }

      assertThat(issuer.pollCredit(0, 1)).isEmpty();
      assertThat(issuer.requiresFlush(0)).isFalse();
      assertThat(issuer.requiresFlush(5)).isTrue();
      assertThat(pollLimits(issuer, 5, 1)).isEqualTo(Map.of("a", 20L));
    }
  }

  @Test
  void repeatsUnchangedLimitsOnlyAtHeartbeat() {
    try (Learner learner = new Learner(createConfig("actors.pace=8"))) {
      CreditIssuer issuer = createIssuer(learner, "a");
      Map<String, Long> limits = pollLimits(issuer, 0, 0);
      issuer.recordUpdate(1, SECOND / 2);

      assertThat(issuer.pollCredit(0, SECOND - 1)).isEmpty();
      assertThat(pollLimits(issuer, 0, SECOND)).isEqualTo(limits);

      issuer.requestHeartbeat(SECOND + 1);
      assertThat(pollLimits(issuer, 0, SECOND + 1)).isEqualTo(limits);
    }
  }

  @Test
  void signalsStarvationAndRevokesUnusedCreditAfterOneIdleHeartbeat() {
    try (Learner learner = new Learner(createConfig("actors.pace=8"))) {
      CreditIssuer issuer = createIssuer(learner, "a");
      assertThat(issuer.pollCredit(0, 0).orElseThrow().getStarved()).isFalse();

      Credit credit = issuer.pollCredit(0, SECOND).orElseThrow();
      assertThat(credit.getStarved()).isTrue();
      assertThat(credit.getLimits()).isEmpty();
    }
  }

  @ParameterizedTest
  @CsvSource({
    "COLLECT, true, false",
    "PAUSE, false, false",
    "FINISH, false, true",
    "STOP, false, true",
    "END, false, true"
  })
  void reflectsLearnerMode(Verb verb, boolean expectedOpen, boolean expectedStopped) {
    try (Learner learner = new Learner(createConfig())) {
      applyCommand(learner, verb);

      Credit credit = createIssuer(learner).pollCredit(0, 10 * SECOND).orElseThrow();
      assertThat(credit.getOpen()).isEqualTo(expectedOpen);
      assertThat(credit.getStopped()).isEqualTo(expectedStopped);
      assertThat(credit.getStarved()).as("only an open learner can starve").isEqualTo(expectedOpen);
    }
  }

  @Test
  void shrinksAutomaticWindowWhenUpdatesAreSlow() {
    try (Learner learner = new Learner(createConfig("actors.pace=auto"))) {
      CreditIssuer issuer = createIssuer(learner, "a");
      assertThat(pollLimits(issuer, 0, 0)).isEqualTo(Map.of("a", 5L + 128));

      issuer.recordUpdate(SECOND, SECOND);
      assertThat(pollLimits(issuer, 0, SECOND)).isEqualTo(Map.of("a", 5L + 4));
    }
  }

  private static void processAndRecordChunk(Learner learner, CreditIssuer issuer, Chunk chunk) {
    processChunk(learner, chunk);
    issuer.recordChunk(chunk, 0);
  }

  @ParameterizedTest
  @CsvSource({"a, 128, true", "a b, 64, false"})
  void busyLearnerRenewsLimitAfterHalfOfGroupWindow(
      String sessions, long window, boolean expectedFlush) {
    try (Learner learner = new Learner(createConfig("actors.pace=auto", "replay.min_size=5"))) {
      CreditIssuer issuer = createIssuer(learner, sessions.split(" ", -1));
      assertThat(pollLimits(issuer, 0, 0)).containsEntry("a", 5 + window);
      List<Chunk> chunks = createChunks("a", (int) Math.ceilDiv(window / 2, 5) + 1);
      for (Chunk chunk : chunks.subList(1, chunks.size())) {
        assertThat(issuer.requiresFlush(0)).isFalse();
        assertThat(issuer.pollCredit(0, 0)).isEmpty();
        processAndRecordChunk(learner, issuer, chunk);
      }
      assertThat(issuer.requiresFlush(0)).isEqualTo(expectedFlush);
      assertThat(pollLimits(issuer, 0, 0)).isEqualTo(Map.of("a", 5L * chunks.size() + window));
    }
  }

  @Test
  void idleLearnerRenewsLimitAfterAnyChunk() {
    try (Learner learner = new Learner(createConfig("actors.pace=auto", "replay.min_size=100"))) {
      CreditIssuer issuer = createIssuer(learner, "a");
      assertThat(pollLimits(issuer, 0, 0)).isEqualTo(Map.of("a", 5L + 128));
      processAndRecordChunk(learner, issuer, createChunks("a", 2).getLast());
      assertThat(pollLimits(issuer, 0, 0)).isEqualTo(Map.of("a", 10L + 128));
    }
  }

  @Test
  void dropsInactiveGroupFromAutomaticWindow() {
    try (Learner learner = new Learner(createConfig("actors.pace=auto"))) {
      CreditIssuer issuer = createIssuer(learner, "a", "b");
      assertThat(pollLimits(issuer, 0, 0)).isEqualTo(Map.of("a", 5L + 64, "b", 5L + 64));

      Chunk chunk = createChunks("a", 2).getLast();
      processChunk(learner, chunk);
      issuer.recordChunk(chunk, 6 * SECOND);
      assertThat(pollLimits(issuer, 0, 6 * SECOND)).isEqualTo(Map.of("a", 10L + 128));
    }
  }

  @Test
  void announcesPositionsOfRestoredSessions() {
    try (Learner learner = new Learner(createConfig("actors.pace=auto"))) {
      createChunks("a", 2).forEach(chunk -> processChunk(learner, chunk));

      assertThat(pollLimits(createIssuer(learner), 0, 0)).isEqualTo(Map.of("a", 10L + 128));
    }
  }

  @Test
  void imposesNoLimitWhenFlowControlIsDisabled() {
    try (Learner learner = new Learner(createConfig("actors.pace=free"))) {
      assertThat(pollLimits(createIssuer(learner, "a"), 0, 0).get("a"))
          .isGreaterThan(Long.MAX_VALUE / 4);
    }
  }
}
