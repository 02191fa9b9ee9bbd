package dev.freshet.learning.control;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.state.Snapshot;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StoredSettingsTest {
  private static final String LOSS = "algorithm.loss";
  private static final String RANDOM_SHIFT = "algorithm.random_shift";

  /** Takes the defaults of every key that these tests examine. */
  private static final String YAML =
      """
      policy: p
      device: cpu
      observation: {shape: [16, 16, 1], dtype: uint8}
      action: {discrete: 2}
      algorithm:
        name: dqn
        batch_size: 4
        network: {hidden: [4], encoder: {channels: [2], features: 2}}
      replay: {capacity: 200, min_size: 8, samples_per_insert: 1}
      """;

  private static Snapshot createSnapshot(LearnerConfig config, LearnerInput... inputs) {
    try (Learner learner = InputFixtures.trained(config, List.of(inputs))) {
      return InputFixtures.materializeSnapshot(learner);
    }
  }

  private static Map<String, String> restoreValues(Snapshot snapshot, String... overrides) {
    try (Learner learner = new Learner(LearnerConfig.parse(YAML, overrides))) {
      learner.restoreState(snapshot);
      return learner.getConfig().values();
    }
  }

  /** Returns a snapshot of a run with the previous defaults, as the first release wrote it. */
  private static Snapshot createReleasedSnapshot() {
    Snapshot snapshot = createSnapshot(LearnerConfig.parseStored(YAML));
    new StoredSettings(StoredSettings.readFrom(snapshot).immutableSettings(), Map.of(), Map.of())
        .writeTo(snapshot);
    return snapshot;
  }

  @Test
  void releasedCheckpointTakesPreviousDefaultsAndValuesThatDependOnThem() {
    assertThat(LearnerConfig.parse(YAML).values())
        .containsEntry(LOSS, "mse")
        .containsEntry(RANDOM_SHIFT, "0");
    assertThat(restoreValues(createReleasedSnapshot()))
        .containsEntry(LOSS, "huber")
        .containsEntry(RANDOM_SHIFT, "1")
        .containsEntry("algorithm.max_grad_norm", "10.0");
  }

  @Test
  void explicitValueWinsEvenIfItEqualsNewDefault() {
    assertThat(restoreValues(createReleasedSnapshot(), LOSS + "=mse"))
        .containsEntry(LOSS, "mse")
        .containsEntry(RANDOM_SHIFT, "1");
  }

  @ParameterizedTest
  @ValueSource(strings = {"seed=0", RANDOM_SHIFT + "=3", LOSS + "=huber"})
  void currentCheckpointKeepsItsValues(String assignment) {
    LearnerConfig stored = LearnerConfig.parse(YAML, assignment);
    assertThat(restoreValues(createSnapshot(stored))).isEqualTo(stored.values());
  }

  @Test
  void overrideOfInheritedValueSurvivesRestore() {
    Snapshot snapshot =
        createSnapshot(
            LearnerConfig.parseStored(YAML),
            InputFixtures.createCommand("1", "SET " + RANDOM_SHIFT + "=2"));
    assertThat(restoreValues(snapshot))
        .containsEntry(RANDOM_SHIFT, "2")
        .containsEntry(LOSS, "huber");
  }

  @Test
  void replacedBaseConfigWithoutKeyTakesPreviousDefault() {
    LearnerConfig config = LearnerConfig.parseStored(YAML);
    assertThat(restoreValues(createSnapshot(config, new LearnerInput.ConfigChange(YAML))))
        .isEqualTo(config.values());
  }

  @Test
  void restoredRunContinuesToSameWeightsAsUninterruptedRun() {
    LearnerConfig previous = LearnerConfig.parseStored(YAML);
    List<LearnerInput> inputs = InputFixtures.random(previous, 0, 100);
    int half = inputs.size() / 2;
    try (Learner uninterrupted = InputFixtures.trained(previous, inputs);
        Learner stored = InputFixtures.trained(previous, inputs.subList(0, half));
        Learner restored = new Learner(LearnerConfig.parse(YAML))) {
      restored.restoreState(InputFixtures.materializeSnapshot(stored));
      inputs.subList(half, inputs.size()).forEach(restored::processInput);
      InputFixtures.runPendingUpdates(restored);

      assertThat(restored.getVersion()).isGreaterThan(stored.getVersion());
      assertThat(restored.exportPolicy().encode()).isEqualTo(uninterrupted.exportPolicy().encode());
    }
  }
}
