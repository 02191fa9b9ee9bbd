package dev.freshet.learning;

import static java.util.Map.entry;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Pins the strings that existing checkpoints and results depend on. Do not update to match code.
 */
class PersistedNamesTest {
  @Test
  void immutableSettingsKeepTheirKeysValuesAndOrder() {
    assertThat(
            InputFixtures.createConfig("dqn", "join={window: 2s, grace: 1s}").immutableSettings())
        .containsExactly(
            entry("policy", "p"),
            entry("algorithm.name", "dqn"),
            entry("observation", "{shape: [3]}"),
            entry("action", "{discrete: 3}"),
            entry("algorithm.network.hidden", "[8, 8]"),
            entry("algorithm.normalize_observations", "false"),
            entry("algorithm.network.memory", "none"),
            entry("the replay", "sampled, with no staleness.max_age"),
            entry("algorithm.dueling", "false"),
            entry("topics.prefix", "freshet"),
            entry("join.window with join.grace", "3000ms"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "replay.selector=fifo | a queue",
        "staleness.max_age=5 | sampled, with staleness.max_age"
      })
  void replayTypesKeepTheirDescriptions(String setting, String expected) {
    assertThat(InputFixtures.createConfig("dqn", setting).immutableSettings())
        .containsEntry("the replay", expected);
  }

  @Test
  void snapshotKeepsItsSectionNames() {
    LearnerConfig config =
        InputFixtures.createConfig(
            "dqn", "replay.selector=prioritized", "algorithm.normalize_observations=true");
    try (Learner learner = InputFixtures.trained(config, InputFixtures.random(config, 0, 50))) {
      learner.processInput(new LearnerInput.ConfigChange(config.yaml()));

      assertThat(learner.snapshotState().sections())
          .containsOnlyKeys(
              "settings",
              "resumed",
              "sessions",
              "ledger",
              "returns",
              "episode_metrics",
              "assistance",
              "saves",
              "steering",
              "model",
              "pacer",
              "items",
              "priorities",
              "replay",
              "replay/last",
              "replay/provenance",
              "demonstrations",
              "interventions",
              "holdout",
              "holdout/replay",
              "holdout/items",
              "holdout/demonstrations",
              "holdout/interventions",
              "outliers",
              "normalizer",
              "parameters/metric/q_value",
              "parameters/metric/q_value/count",
              "parameters/q",
              "parameters/q_target",
              "optimizer/q");
    }
    try (Learner learner = new Learner(InputFixtures.createConfig("ppo"))) {
      assertThat(learner.snapshotState().sections()).containsKey("reward_scale");
    }
  }

  @Test
  void randomStreamsKeepTheirNames() {
    assertThat(TrainableModel.UPDATE_STREAM).isEqualTo("update");
    assertThat(TrainableModel.VALIDATION_STREAM).isEqualTo("validation");
  }
}
