package dev.freshet.learning.control;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerComponents;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.algorithms.DqnSettings;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Outcome;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class ConfigOverridesTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          dqn    | seed=0                      | algorithm.learning_rate=0.05
          dqn    | seed=0                      | algorithm.gamma=0.5
          dqn    | seed=0                      | algorithm.n_step=3
          dqn    | seed=0                      | algorithm.batch_size=4
          dqn    | seed=0                      | algorithm.weight_decay=0.5
          dqn    | seed=0                      | algorithm.max_grad_norm=0.01
          dqn    | seed=0                      | algorithm.target_update_interval=3
          dqn    | seed=0                      | replay.samples_per_insert=7
          dqn    | seed=0                      | replay.expert_share=0.25
          dqn    | seed=0                      | replay.selector=prioritized
          dqn    | seed=0                      | staleness.max_lag=none
          dqn    | replay.selector=prioritized | replay.selector=uniform
          dqn    | replay.selector=prioritized | replay.priority_exponent=0
          dqn    | replay.selector=prioritized | replay.importance_exponent=0.5
          dqn    | replay.selector=freshest    | replay.max_uses=4
          dqn    | staleness.max_age=20        | staleness.max_age=8
          dqn    | staleness.max_age=20        | replay.min_size=60
          sac    | seed=0                      | algorithm.tau=0.5
          sac    | seed=0                      | algorithm.target_entropy=-7
          ppo    | seed=0                      | algorithm.gamma=0.5
          ppo    | seed=0                      | algorithm.epochs=3
          impala | seed=0                      | algorithm.gamma=0.5
          impala | seed=0                      | replay.selector=freshest
          r2d2   | seed=0                      | algorithm.gamma=0.5
          r2d2   | seed=0                      | algorithm.sequence_length=6
          bc     | seed=0                      | algorithm.batch_size=4
          """)
  void overrideProducesSameStateAsRestoreUnderNewConfig(
      String algorithm, String initialSetting, String assignment) {
    LearnerConfig config = InputFixtures.createConfig(algorithm, initialSetting);
    List<LearnerInput> inputs = InputFixtures.withExpertSteps(InputFixtures.random(config, 0, 600));
    int half = inputs.size() / 2;
    try (Learner overridden = InputFixtures.trained(config, inputs.subList(0, half));
        Learner rebuilt = new Learner(LearnerConfig.parse(config.yaml(), assignment));
        Learner unchanged = new Learner(config)) {
      rebuilt.restoreState(InputFixtures.materializeSnapshot(overridden));
      unchanged.restoreState(InputFixtures.materializeSnapshot(overridden));
      overridden.processInput(InputFixtures.createCommand("1", "SET " + assignment));
      assertThat(overridden.getCommandResponses().getLast().getOutcome())
          .isEqualTo(Outcome.APPLIED);

      for (Learner learner : List.of(overridden, rebuilt, unchanged)) {
        inputs.subList(half, inputs.size()).forEach(learner::processInput);
        InputFixtures.runPendingUpdates(learner);
      }

      assertThat(getTrainingState(overridden))
          .hasSameSizeAs(getTrainingState(rebuilt))
          .containsAllEntriesOf(getTrainingState(rebuilt));
      assertThat(overridden.exportPolicy().encode())
          .isEqualTo(rebuilt.exportPolicy().encode())
          .isNotEqualTo(unchanged.exportPolicy().encode());
    }
  }

  /** Omits the sections that record the command itself. */
  private static Map<String, byte[]> getTrainingState(Learner learner) {
    Map<String, byte[]> sections = InputFixtures.getStateBytes(learner);
    sections.keySet().removeAll(List.of("settings", "steering"));
    return sections;
  }

  @ParameterizedTest
  @CsvSource({
    "algorithm.learning_rate=0.05, false",
    "algorithm.gamma=0.5, false",
    "algorithm.target_update_interval=3, false",
    "replay.selector=prioritized, false",
    "staleness.max_lag=5, false",
    "algorithm.batch_size=4, true",
    "algorithm.n_step=3, true"
  })
  void rebuildsOnlyTheModelAndOnlyForStructuralKeys(
      String assignment, boolean rebuildsModel, @TempDir Path directory) {
    try (ConfigOverrides overrides =
        new ConfigOverrides(InputFixtures.createConfig("dqn"), directory)) {
      LearnerComponents before = overrides.getLearnerComponents();
      overrides.applyOverride(assignment);

      assertThat(overrides.getLearnerComponents().replay()).isSameAs(before.replay());
      assertThat(overrides.getLearnerComponents().model() != before.model())
          .isEqualTo(rebuildsModel);
    }
  }

  static Stream<RuntimeException> createPluginErrors() {
    return Stream.of(
        new InputException("batch is too small"),
        new IllegalArgumentException("batch is too small"));
  }

  @ParameterizedTest
  @MethodSource("createPluginErrors")
  void overrideRejectedByPluginLeavesStateUnchanged(
      RuntimeException error, @TempDir Path directory) {
    LearnerConfig config = InputFixtures.createConfig("dqn");
    LearnerConfig parsed = LearnerConfig.parse(config.yaml(), "algorithm.batch_size=4");
    LearnerConfig rejected =
        new LearnerConfig(
            parsed.general(),
            ((DqnSettings) parsed.algorithm())
                .withLoss(_ -> {
                  throw error;
                }),
            parsed.replay(),
            parsed.staleness(),
            parsed.outliers(),
            parsed.yaml(),
            parsed.explicitYaml(),
            parsed.values(),
            parsed.immutableSettings());
    try (Learner learner = InputFixtures.trained(config, InputFixtures.random(config, 0, 200));
        ConfigOverrides overrides = new ConfigOverrides(config, directory)) {
      overrides.restoreState(InputFixtures.materializeSnapshot(learner));
      LearnerComponents components = overrides.getLearnerComponents();
      Snapshot before = new Snapshot();
      overrides.saveState(before);

      assertThatThrownBy(() -> overrides.applyConfig("algorithm.batch_size", () -> rejected))
          .isInstanceOf(InputException.class)
          .hasMessageEndingWith("batch is too small");

      // Saving reads every parameter and optimizer tensor, so it fails on a closed model.
      Snapshot after = new Snapshot();
      overrides.saveState(after);
      assertThat(after.sections())
          .hasSameSizeAs(before.sections())
          .containsAllEntriesOf(before.sections());
      assertThat(overrides.getLearnerComponents()).isSameAs(components);
      assertThat(components.replay().sampleBatch(new SplittableRandom(0)).getRowCount())
          .isEqualTo(8);
    }
  }
}
