package dev.freshet.jobs;

import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Verb;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;

/** Small configs and inputs for the unit tests of this module. */
public final class JobFixtures {
  public static final int CHUNK_STEPS = 5;

  /** The first two chunks fill {@code min_size}, and each later step allows exactly one update. */
  private static final String CONFIG =
      """
      policy: p
      observation: {shape: [2]}
      action: {discrete: 2}
      device: cpu
      algorithm: {name: dqn, batch_size: 4, n_step: 1, network: {hidden: [4]}}
      replay: {capacity: 1000, min_size: 10, samples_per_insert: 4}
      """;

  private JobFixtures() {}

  /** Returns a config for policy {@code p}, with {@code key=value} overrides. */
  public static LearnerConfig createConfig(String... overrides) {
    return LearnerConfig.parse(CONFIG, overrides);
  }

  /**
   * Returns the first {@code count} chunks of a session. Each is one episode, acted by version 0.
   */
  public static List<Chunk> createChunks(String session, int count) {
    List<Chunk> chunks = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "actor", session),
            createConfig().general().spaces(),
            CHUNK_STEPS,
            chunks::add);
    float[] observation = {1, 0};
    for (int step = 1; step <= count * CHUNK_STEPS; step++) {
      builder.addStep(
          new ChunkBuilder.Step(
              observation,
              new float[] {step % 2},
              0,
              1,
              observation,
              step % CHUNK_STEPS == 0,
              false),
          OptionalLong.of(0));
    }
    return chunks;
  }

  public static void processChunk(Learner learner, Chunk chunk) {
    learner.processInput(new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true));
  }

  public static void applyCommand(Learner learner, Verb verb) {
    learner.processInput(
        new LearnerInput.CommandInput(new Command("p", verb.name(), verb, "", List.of())));
  }
}
