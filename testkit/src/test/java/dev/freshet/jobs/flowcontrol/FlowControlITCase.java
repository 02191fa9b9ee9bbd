package dev.freshet.jobs.flowcontrol;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Actor;
import dev.freshet.client.Client;
import dev.freshet.environments.Simulators;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.testkit.JobHarness;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FlowControlITCase {
  private static LearnerConfig createConfig(String algorithm, String pace, String maxLag) {
    return LearnerConfig.parse(
        """
        policy: p
        env: CartPole-v1
        observation: {shape: [4]}
        action: {discrete: 2}
        algorithm: {batch_size: 60, network: {hidden: [8]}}
        actors: {envs: 3}
        """,
        "algorithm.name=" + algorithm,
        "actors.pace=" + pace,
        "staleness.max_lag=" + maxLag);
  }

  /**
   * Each actor group sends its first step without credit, which may make another group's step
   * stale.
   */
  @ParameterizedTest
  @CsvSource({"ppo, lockstep, 0", "impala, 3, 3", "dqn, 20, 20"})
  void simulatorsProduceAlmostNoStaleSteps(String algorithm, String pace, String maxLag)
      throws Exception {
    LearnerConfig config = createConfig(algorithm, pace, maxLag);
    try (JobHarness harness = new JobHarness(config);
        Simulators actors = new Simulators(config.general(), harness.topics, 4, 0, 6000)) {
      Progress end = harness.await(progress -> progress.getLedger().getReceived() == 6000);

      assertThat(actors.getStepCount()).isEqualTo(6000);
      assertThat(end.getLedger().getStale()).isLessThan(60);
      assertThat(end.getUpdates()).isGreaterThan(90);
    }
  }

  @Test
  void deadActorWithUnusedCreditDoesNotStallOthers() throws Exception {
    LearnerConfig config = createConfig("ppo", "lockstep", "1");
    try (JobHarness harness = new JobHarness(config);
        Client client = new Client(harness.topics, "p");
        Actor deadActor = client.simulator("dying", new SplittableRandom(0))) {
      for (int step = 0; step < 2; step++) {
        deadActor.act(new float[4]);
        deadActor.observe(1, new float[4], false, false);
      }
      try (Simulators others = new Simulators(config.general(), harness.topics, 2, 0, 3000)) {
        assertThat(harness.awaitIdle(3002).getUpdates()).isEqualTo(50);
        assertThat(others.getStepCount()).isEqualTo(3000);
      }
    }
  }

  @Test
  void stepCountersBalanceWithoutFlowControl() throws Exception {
    LearnerConfig config =
        LearnerConfig.parse(
            createConfig("ppo", "free", "2").yaml(), "staleness.max_age=1", "algorithm.epochs=100");
    try (JobHarness harness = new JobHarness(config);
        Simulators actors = new Simulators(config.general(), harness.topics, 1, 0, 200_000)) {
      Progress end = harness.awaitIdle(200_000);
      LedgerCounts counts = end.getLedger();

      assertThat(counts.getAdmitted() + counts.getStale()).isEqualTo(actors.getStepCount());
      assertThat(end.getUpdates()).isBetween(1L, 200_000L / 60 / 10);
      assertThat(60 * end.getUpdates() + end.getExpired() + end.getReplaySize())
          .isEqualTo(counts.getAdmitted());
    }
  }
}
