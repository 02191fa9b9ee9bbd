package dev.freshet.learning.diagnostics;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;

/** Generates seeded random steps for a learner's spaces. */
public final class SyntheticInputs {
  private static final int EPISODE_LENGTH = 10;
  private static final float[] FEATURE_SCALES = {1, 10, -1};

  private SyntheticInputs() {}

  /** Returns {@code stepCount} valid steps of one session, which are the same on every call. */
  static List<LearnerInput> generateInputs(LearnerConfig config, int stepCount) {
    RandomGenerator random = new SplittableRandom(0);
    Spaces spaces = config.general().spaces();
    float[] recurrentState = new float[2 * config.algorithm().common().encoding().lstmSize()];
    List<LearnerInput> inputs = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin(config.general().policy(), "actor", "session"),
            spaces,
            EPISODE_LENGTH,
            chunk ->
                inputs.add(
                    new LearnerInput.ChunkInput(
                        new LearnerInput.Position(0, inputs.size()), chunk, true)));
    float[] observation = sampleSpace(spaces.observation(), random);
    for (int step = 1; step <= stepCount; step++) {
      float[] nextObservation = sampleSpace(spaces.observation(), random);
      builder.addStep(
          new ChunkBuilder.Step(
              observation,
              sampleSpace(spaces.action(), random),
              -1,
              random.nextDouble(),
              nextObservation,
              step % EPISODE_LENGTH == 0,
              false),
          OptionalLong.of(0),
          recurrentState);
      observation = nextObservation;
    }
    builder.flush();
    return inputs;
  }

  /** Returns a random element of {@code space}. */
  public static float[] sampleSpace(Space space, RandomGenerator random) {
    float[] value = new float[space.width()];
    for (Space.Leaf leaf : space.leaves("")) {
      for (int i = 0; i < leaf.column().getElementCount(); i++) {
        value[leaf.offset() + i] =
            switch (leaf.space()) {
              case Space.Discrete discrete -> random.nextInt(discrete.count());
              case Space.MultiDiscrete multiDiscrete ->
                  random.nextInt(multiDiscrete.counts().get(i));
              case Space.Box box ->
                  box.halfRange(i) > 0 && Float.isFinite(box.halfRange(i))
                      ? random.nextFloat(box.low().get(i), box.high().get(i))
                      : Math.clamp(random.nextFloat(-1, 1), box.low().get(i), box.high().get(i));
              case Space.Integers unused -> random.nextInt(256);
              case Space.Array unused ->
                  random.nextFloat() * FEATURE_SCALES[i % FEATURE_SCALES.length];
            };
      }
    }
    return value;
  }
}
