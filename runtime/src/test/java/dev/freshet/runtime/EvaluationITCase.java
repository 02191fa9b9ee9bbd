package dev.freshet.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.PurgeCriteria;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EvaluationITCase {
  private static final Duration TIMEOUT = Duration.ofMinutes(3);

  private static final String CONFIG =
      """
      policy: p
      env: CartPole-v1
      device: cpu
      algorithm:
        name: dqn
        learning_rate: 0.002
        n_step: 12
        network: {hidden: [32]}
        epsilon: {end: 0.1, updates: 200}
      replay: {min_size: 200, samples_per_insert: 8}
      actors: {count: 2}
      evaluation: {max_steps: 50}
      rollout: {strategy: canary, traffic: 0.5, min_samples: 5, max_samples: 40}
      """;

  @TempDir Path directory;

  private volatile Progress latestProgress;

  private RunOptions createOptions(String name) {
    return RunOptions.builder()
        .outputDirectory(directory.resolve(name))
        .listener(
            new RunListener() {
              @Override
              public void onProgress(RunProgress progress) {
                latestProgress = progress.learner();
              }
            })
        .build();
  }

  private Progress awaitProgress(Predicate<Progress> condition) {
    return await()
        .atMost(TIMEOUT)
        .until(() -> latestProgress, progress -> progress != null && condition.test(progress));
  }

  private RunSummary replayRun(LearnerConfig config, String name) throws Exception {
    try (OfflineRun run =
        OfflineRun.start(config, OfflineSource.of(directory.resolve("run")), createOptions(name))) {
      return run.awaitCompletion(TIMEOUT);
    }
  }

  @Test
  void reproducesRunWithEvaluationsPromotionsAndPurge() throws Exception {
    LearnerConfig config = ConfigLoader.parse(CONFIG);
    RunDirectory files = new RunDirectory(directory.resolve("run"));
    RunSummary live;
    try (TrainingRun run = TrainingRun.start(config, createOptions("run"))) {
      awaitProgress(progress ->
          progress.getRollout().getPromotions() > 0 && progress.getEvaluation().getCount() > 0);
      Topics topics =
          new Topics(KafkaClientFactory.withDefaults(files.readBrokerAddress()), "freshet");
      try (ControlClient control = new ControlClient(topics, "p")) {
        control.purgeSteps(
            PurgeCriteria.forActor("actor-" + ProcessHandle.current().pid() + "-0"), TIMEOUT);
        Progress purged = awaitProgress(progress -> progress.getPurged() > 0);
        awaitProgress(progress ->
            progress.getUpdates() > purged.getUpdates() + 200
                && progress.getRollout().getCandidateVersion() != null);
        control.submitCommand(Verb.STOP, "");
        live = run.awaitCompletion(TIMEOUT);
      }
    }
    assertThat(live.getEvaluation().orElseThrow().getVersion())
        .isEqualTo(Policy.load(files.getPolicyFile()).version())
        .isEqualTo(live.progress().getRollout().getStableVersion());
    assertThat(live.getBestEvaluation().orElseThrow().getVersion())
        .isEqualTo(Policy.load(files.getBestPolicyFile()).version());
    assertThat(live.getBestEvaluation().orElseThrow().getMeanReturn())
        .as("evaluation.max_steps")
        .isLessThanOrEqualTo(50);

    RunSummary reproduction = replayRun(config, "reproduction");
    assertThat(reproduction.reproduced()).contains(true);
    assertThat(reproduction.progress())
        .extracting(
            Progress::getEvaluation, Progress::getRollout, Progress::getPurged, Progress::getLosses)
        .containsExactly(
            live.progress().getEvaluation(),
            live.progress().getRollout(),
            live.progress().getPurged(),
            live.progress().getLosses());
    assertThat(new RunDirectory(directory.resolve("reproduction")).getBestPolicyFile())
        .hasSameBinaryContentAs(files.getBestPolicyFile());

    // Training from scratch has no traffic for a canary, so it evaluates and saves its last
    // version.
    RunSummary offline =
        replayRun(ConfigLoader.parse(CONFIG, "seed=1", "replay.samples_per_insert=1"), "offline");
    RunDirectory offlineFiles = new RunDirectory(directory.resolve("offline"));
    assertThat(offline.getEvaluation().orElseThrow().getVersion())
        .isPositive()
        .isEqualTo(offline.getVersion())
        .isEqualTo(Policy.load(offlineFiles.getPolicyFile()).version());
    assertThat(Policy.load(offlineFiles.getBestPolicyFile()).version())
        .isEqualTo(offline.getBestEvaluation().orElseThrow().getVersion());
  }
}
