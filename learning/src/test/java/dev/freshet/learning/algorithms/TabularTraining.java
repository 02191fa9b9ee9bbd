package dev.freshet.learning.algorithms;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;

/** Trains offline on a problem with two observations and two actions, whose values are known. */
final class TabularTraining {
  private static final String BASE_CONFIG =
      """
      policy: p
      observation: {discrete: 2}
      action: {discrete: 2}
      algorithm: {learning_rate: 0.02, batch_size: 64, network: {hidden: [16]}}
      replay: {min_size: 1, samples_per_insert: 0}
      """;

  private TabularTraining() {}

  /** Creates a config from space-separated {@code overrides}, with a decaying learning rate. */
  static LearnerConfig createConfig(String overrides, int updateCount) {
    String schedule = "algorithm.schedule={name: cosine, updates: " + updateCount + "}";
    return LearnerConfig.parse(
        BASE_CONFIG,
        Stream.concat(Stream.of(schedule), Stream.of(overrides.split(" "))).toArray(String[]::new));
  }

  static ChunkBuilder.Step createStep(
      int observation, int action, double reward, boolean terminated) {
    return new ChunkBuilder.Step(
        new float[] {observation},
        new float[] {action},
        0,
        reward,
        new float[] {1},
        terminated,
        false);
  }

  static float[] computeOutputs(Policy policy, int observation) {
    return policy.predict(new float[][] {{observation}}, new float[][] {{}}).outputs()[0];
  }

  /** Returns the policy after {@code updateCount} updates on {@code steps}. */
  static Policy trainPolicy(
      LearnerConfig config, List<ChunkBuilder.Step> steps, int maxChunkSteps, int updateCount) {
    try (Learner learner = new Learner(config)) {
      ChunkBuilder builder =
          new ChunkBuilder(
              new Chunk.Origin("p", "a", "s"),
              config.general().spaces(),
              maxChunkSteps,
              chunk ->
                  learner.processInput(
                      new LearnerInput.ChunkInput(
                          new LearnerInput.Position(0, chunk.sequence()), chunk, true)));
      steps.forEach(step -> builder.addStep(step, OptionalLong.empty()));
      builder.flush();
      learner.processInput(InputFixtures.createCommand("1", "TRAIN " + updateCount));
      InputFixtures.runPendingUpdates(learner);
      return new Policy(learner.exportPolicy());
    }
  }
}
