package dev.freshet.benchmarks.harness;

import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.StepRecorder;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.config.Config;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;

/** Generates random steps from a fixed seed. */
public final class SyntheticChunks {
  static final int DEFAULT_EPISODE_LENGTH = 100;
  private static final int STACK_DEPTH = 4;

  private SyntheticChunks() {}

  /** Generates the chunks of one session. They have no policy version, so they are never stale. */
  public static void generateChunks(Config config, int stepCount, Consumer<Chunk> sink) {
    generateChunks(config, stepCount, DEFAULT_EPISODE_LENGTH, sink);
  }

  public static void generateChunks(
      Config config, int stepCount, int episodeLength, Consumer<Chunk> sink) {
    generateChunks(config, createNoise(config.spaces(), episodeLength), stepCount, sink);
  }

  /** Packs the next {@code stepCount} of {@code steps} into the chunks of a new session. */
  public static void generateChunks(
      Config config, StepSource steps, int stepCount, Consumer<Chunk> sink) {
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin(config.policy(), "noise", UUID.randomUUID().toString()),
            config.spaces(),
            ChunkBuilder.DEFAULT_STEPS,
            sink);
    for (int step = 0; step < stepCount; step++) {
      builder.addStep(steps.nextStep(), OptionalLong.empty());
    }
    builder.flush();
  }

  /** Writes the steps of {@link #generateChunks} to a recording file. */
  public static Path writeRecording(Config config, int stepCount, Path file) throws IOException {
    try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(file))) {
      StepRecorder recorder =
          new StepRecorder(out, RecordingFormat.fromFileName(file), config.spaces(), false);
      StepSource steps = createNoise(config.spaces(), DEFAULT_EPISODE_LENGTH);
      for (int step = 0; step < stepCount; step++) {
        recorder.addStep(steps.nextStep());
      }
      recorder.flush();
    }
    return file;
  }

  /** Returns random steps, in episodes whose mean length is {@code episodeLength}. */
  public static StepSource createNoise(Spaces spaces, int episodeLength) {
    return createSteps(
        spaces, episodeLength, (_, random) -> sampleSpace(spaces.observation(), random));
  }

  /**
   * Like {@link #createNoise}, for an image whose last axis is a stack of four frames. Each step
   * replaces the oldest frame.
   */
  public static StepSource createFrameStacks(Spaces spaces, int episodeLength) {
    return createSteps(
        spaces,
        episodeLength,
        (observation, random) -> {
          float[] next = new float[observation.length];
          for (int i = 0; i < next.length; i++) {
            next[i] = (i + 1) % STACK_DEPTH == 0 ? (float) random.nextInt(256) : observation[i + 1];
          }
          return next;
        });
  }

  private static StepSource createSteps(
      Spaces spaces, int episodeLength, BiFunction<float[], RandomGenerator, float[]> transition) {
    RandomGenerator random = new SplittableRandom(0);
    return new StepSource() {
      private float[] observation = sampleSpace(spaces.observation(), random);

      @Override
      public ChunkBuilder.Step nextStep() {
        float[] next = transition.apply(observation, random);
        boolean terminated = random.nextInt(episodeLength) == 0;
        ChunkBuilder.Step step =
            new ChunkBuilder.Step(
                observation,
                sampleSpace(spaces.action(), random),
                Float.NaN,
                random.nextGaussian(),
                next,
                terminated,
                false);
        observation = terminated ? sampleSpace(spaces.observation(), random) : next;
        return step;
      }
    };
  }

  public static float[] sampleSpace(Space space, RandomGenerator random) {
    float[] value = new float[space.width()];
    if (space instanceof Space.Parts composite) {
      FloatBuffer row = FloatBuffer.wrap(value);
      composite.parts().values().forEach(part -> row.put(sampleSpace(part, random)));
      return value;
    }
    for (int i = 0; i < value.length; i++) {
      value[i] =
          space instanceof Space.Discrete discrete
              ? (float) random.nextInt(discrete.count())
              : space instanceof Space.Integers
                  ? (float) random.nextInt(256)
                  : random.nextFloat(-1, 1);
    }
    return value;
  }
}
