package dev.freshet.learning.algorithms.supervised;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;

/** Collects a scripted teacher's steps, and trains a small clone on them. */
final class Demonstrations {
  private final LearnerConfig config;
  private final int updateCount;
  private final List<LearnerInput> inputs = new ArrayList<>();
  private final ChunkBuilder builder;

  Demonstrations(int updateCount, String... overrides) {
    this.updateCount = updateCount;
    Stream<String> defaults =
        Stream.of(
            "algorithm.learning_rate=0.01",
            "algorithm.schedule={name: cosine, updates: " + updateCount + "}",
            "algorithm.batch_size=64",
            "algorithm.network.hidden=[32, 32]",
            "replay.capacity=10000",
            "replay.samples_per_insert=0");
    config =
        InputFixtures.createConfig(
            "bc", Stream.concat(defaults, Stream.of(overrides)).toArray(String[]::new));
    builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", "s"),
            config.general().spaces(),
            32,
            chunk ->
                inputs.add(
                    new LearnerInput.ChunkInput(
                        new LearnerInput.Position(0, inputs.size()), chunk, true)));
  }

  void addStep(float[] observation, float[] action, float[] nextObservation, boolean isLast) {
    builder.addStep(
        new ChunkBuilder.Step(observation, action, 0, 0, nextObservation, false, isLast),
        OptionalLong.empty());
  }

  Policy trainClone() {
    inputs.add(InputFixtures.createCommand("1", "TRAIN " + updateCount));
    try (Learner learner = InputFixtures.trained(config, inputs)) {
      return new Policy(learner.exportPolicy());
    }
  }
}
