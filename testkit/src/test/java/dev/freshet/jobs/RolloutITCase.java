package dev.freshet.jobs;

import static dev.freshet.testkit.Await.waitUntil;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Decider;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.client.admin.PurgeCriteria;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Action;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.RolloutStatus;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.SharedClusterExtension;
import dev.freshet.testkit.TestRecords;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(SharedClusterExtension.class)
class RolloutITCase {
  private static final int ACTION_COUNT = 4;
  private static final int POISONED_STEPS = 3000;

  /** No step leaves the replay buffer, so only a purge can remove the poison. */
  private static final LearnerConfig CONFIG =
      LearnerConfig.parse(
          """
          policy: p
          observation: {discrete: 4}
          action: {discrete: 4}
          join: {window: 200ms, grace: 1s}
          algorithm:
            name: bandit
            batch_size: 64
            learning_rate: 0.01
            exploration: {floor: 0.1, updates: 50}
            network: {hidden: [16]}
          replay: {capacity: 1000000, min_size: 500, samples_per_insert: 4}
          rollout: {strategy: canary, screening_samples: 200}
          checkpoints: {interval: 500ms}
          """);

  /**
   * A service whose users click with probability 0.8 if the action equals their segment, or else
   * 0.2.
   */
  private static final class Service implements AutoCloseable {
    private static final int WINDOW_DECISIONS = 1000;

    /** On a loaded machine, the service would otherwise leave the learner ever further behind. */
    private static final int MAX_UNPROCESSED_DECISIONS = 8000;

    /** The expected reward of each window of decisions. */
    final List<Double> windowRewards = new CopyOnWriteArrayList<>();

    /** Counts the decisions of versions that prefer a wrong action. */
    final AtomicInteger misdirectedCount = new AtomicInteger();

    volatile int segmentCount = 3;

    private final Decider decider;
    private final ProgressTracker tracker;
    private final RandomGenerator random = new SplittableRandom(0);
    private final ScheduledExecutorService executor = Executors.newSingleThreadScheduledExecutor();
    private final Future<?> task;
    private int decisionCount;
    private double rewardSum;

    Service(JobHarness harness) {
      decider = new Decider(harness.topics, "p");
      tracker = new ProgressTracker(harness.topics, "p", 0);
      task = executor.scheduleWithFixedDelay(this::serveRequests, 0, 10, TimeUnit.MILLISECONDS);
    }

    private void serveRequests() {
      try {
        long processedCount =
            tracker
                .getLatestProgress()
                .map(progress -> progress.getLedger().getAdmitted())
                .orElse(0L);
        for (int request = 0;
            request < 20 && decisionCount < processedCount + MAX_UNPROCESSED_DECISIONS;
            request++) {
          int segment = random.nextInt(segmentCount);
          String id = "visit-" + decisionCount++;
          Action action = decider.decide(id, new float[] {segment}, null);
          if (action.index() != segment && Math.exp(action.logProb()) > 0.5) {
            misdirectedCount.incrementAndGet();
          }
          double clickRate = action.index() == segment ? 0.8 : 0.2;
          if (random.nextDouble() < clickRate) {
            decider.reward(id, 1);
          }
          rewardSum += clickRate;
          if (decisionCount % WINDOW_DECISIONS == 0) {
            windowRewards.add(rewardSum / WINDOW_DECISIONS);
            rewardSum = 0;
          }
        }
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    }

    /** Waits for a window that starts after this call and earns {@code minReward}. */
    double awaitWindow(double minReward) {
      int firstIndex = windowRewards.size() + 1;
      waitUntil(() ->
          task.isDone()
              || (windowRewards.size() > firstIndex && windowRewards.getLast() >= minReward));
      assertThat(task).as("the service's task").isNotDone();
      return windowRewards.getLast();
    }

    @Override
    public void close() {
      executor.close();
      decider.close();
      tracker.close();
    }
  }

  /** Claims a large reward for a wrong action in each segment. */
  private static List<Chunk> createPoisonedChunks() {
    List<Chunk> chunks = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "rogue", "rogue"), CONFIG.general().spaces(), 1, chunks::add);
    for (int step = 0; step < POISONED_STEPS; step++) {
      float[] segment = {step % ACTION_COUNT};
      float[] action = {(step + 1) % ACTION_COUNT};
      builder.addStep(
          new ChunkBuilder.Step(segment, action, -1, 5, segment, true, false),
          OptionalLong.empty());
    }
    return chunks;
  }

  private static Progress awaitRollout(JobHarness harness, Predicate<RolloutStatus> condition) {
    return harness.await(progress -> condition.test(progress.getRollout()));
  }

  @Test
  void keepsServedRewardThroughPoisonAndFailureAndRecoversAfterPurge() throws Exception {
    try (JobHarness harness = new JobHarness(CONFIG);
        Service service = new Service(harness)) {
      service.awaitWindow(0.74);
      RolloutStatus healthy =
          awaitRollout(harness, rollout -> rollout.getPromotions() > 0).getRollout();
      harness.takeCheckpoint();
      double earlierReward = service.awaitWindow(0.74);
      int firstPoisonedWindow = service.windowRewards.size();
      service.misdirectedCount.set(0);

      TestRecords.sendChunks(harness.topics, createPoisonedChunks());
      Progress rejected =
          awaitRollout(harness, rollout -> rollout.getRejections() > healthy.getRejections());
      harness.restartTaskManager();
      harness.await(progress -> progress.getStarted() > rejected.getStarted());
      awaitRollout(
          harness, rollout -> rollout.getRejections() > rejected.getRollout().getRejections());
      // Screening may reject several poisoned candidates before one has traffic.
      waitUntil(() -> service.misdirectedCount.get() >= 10);
      service.awaitWindow(0);
      List<Double> windowRewards = List.copyOf(service.windowRewards);
      double lowestReward =
          Collections.min(windowRewards.subList(firstPoisonedWindow, windowRewards.size()));

      assertThat(lowestReward).isGreaterThan(0.85 * earlierReward);

      try (ControlClient control = new ControlClient(harness.topics, "p")) {
        assertThat(
                control
                    .purgeSteps(PurgeCriteria.forActor("rogue"), Await.DEFAULT_TIMEOUT)
                    .getOutcome())
            .isEqualTo(Outcome.APPLIED);
      }
      harness.await(progress -> progress.getPurged() == POISONED_STEPS);
      // Only a version that is trained and promoted from now on can serve the new segment well.
      service.segmentCount = 4;
      service.awaitWindow(0.74);
    }
  }
}
