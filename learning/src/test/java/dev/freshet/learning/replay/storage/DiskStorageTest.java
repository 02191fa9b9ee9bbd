package dev.freshet.learning.replay.storage;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DiskStorageTest {
  /** Covers page writes, eviction, restore, and a config change that reuses the pages on disk. */
  @ParameterizedTest
  @ValueSource(strings = {"dqn algorithm.n_step=3", "bc algorithm.action_chunk=3"})
  void diskStorageProducesSameStateAsHeapStorage(String algorithm) {
    String[] tokens = algorithm.split(" ", -1);
    LearnerConfig heap =
        InputFixtures.createConfig(
            tokens[0],
            tokens[1],
            "replay.capacity=20000",
            "replay.selector=prioritized",
            "replay.samples_per_insert=0.1",
            "staleness.max_lag=none");
    LearnerConfig disk = LearnerConfig.parse(heap.yaml(), "replay.storage=disk");
    List<LearnerInput> inputs = new ArrayList<>(InputFixtures.random(heap, 0, 50_000));
    inputs.add(
        inputs.size() * 3 / 4,
        InputFixtures.createCommand("1", "SET algorithm.learning_rate=0.01"));
    int half = inputs.size() / 2;

    Snapshot saved;
    try (Learner first = InputFixtures.trained(disk, inputs.subList(0, half))) {
      saved = InputFixtures.materializeSnapshot(first);
    }
    try (Learner expected = InputFixtures.trained(heap, inputs);
        Learner second = new Learner(disk)) {
      second.restoreState(saved);
      inputs.subList(half, inputs.size()).forEach(second::processInput);
      InputFixtures.runPendingUpdates(second);
      expected.processInput(new LearnerInput.ConfigChange(heap.yaml()));
      second.processInput(new LearnerInput.ConfigChange(disk.yaml()));
      for (Learner learner : List.of(expected, second)) {
        InputFixtures.createConstantInputs(heap, "later", 5000, 1, OptionalLong.empty())
            .forEach(learner::processInput);
        InputFixtures.runPendingUpdates(learner);
      }
      assertThat(second.snapshotState().pages()).hasSizeGreaterThan(8);
      Map<String, byte[]> expectedState = InputFixtures.getStateBytes(expected);
      Map<String, byte[]> actualState = InputFixtures.getStateBytes(second);
      // This section holds the config text, which differs in replay.storage.
      expectedState.remove("resumed");
      actualState.remove("resumed");
      assertThat(actualState).hasSameSizeAs(expectedState).containsAllEntriesOf(expectedState);
    }
  }
}
