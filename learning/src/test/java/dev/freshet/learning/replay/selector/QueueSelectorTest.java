package dev.freshet.learning.replay.selector;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.replay.HostBatch;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

class QueueSelectorTest {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(1)), new Space.Discrete(2));

  private final RandomGenerator random = new SplittableRandom(0);
  private LearnerConfig config;
  private ReplayBuffer replay;
  private int stepCount;

  private void configureReplay(String... settings) {
    config =
        LearnerConfig.parse(
            "policy: p\nobservation: {shape: [1]}\naction: {discrete: 2}\nalgorithm: {name: dqn, batch_size: 4}",
            settings);
    replay = createEmptyReplay();
  }

  private ReplayBuffer createEmptyReplay() {
    SampleSpec spec = config.algorithm().common().window();
    return new ReplayBuffer(
        SPACES, config.replay(), spec, 4, new PageFile(Path.of(""), SPACES, spec));
  }

  /** Adds steps whose observation is a test-wide counter, and whose reward is {@code version}. */
  private void addSteps(int steps, long version) {
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", "s"),
            SPACES,
            steps,
            chunk -> replay.addChunk(chunk, ReplayBuffer.NO_STEP, version));
    for (int i = 0; i < steps; i++) {
      builder.addStep(
          new ChunkBuilder.Step(
              new float[] {stepCount},
              new float[1],
              0,
              (double) version,
              new float[] {++stepCount},
              false,
              false),
          OptionalLong.of(version));
    }
  }

  /** Snapshots and restores the buffer, then samples a batch. */
  private HostBatch sampleAfterRestore() {
    Snapshot snapshot = new Snapshot();
    replay.saveState(snapshot);
    replay = createEmptyReplay();
    replay.restoreState(snapshot);
    return replay.sampleBatch(random);
  }

  private List<Integer> sampleObservations() {
    FloatBuffer observations = sampleAfterRestore().observations().get(0).asFloatBuffer();
    return IntStream.range(0, 4).mapToObj(row -> (int) observations.get(row)).toList();
  }

  private Progress getProgress() {
    Progress progress = new Progress();
    replay.fillProgress(progress);
    return progress;
  }

  @Test
  void fifoSamplesEachStepOnceInOrderAndCountsOverflow() {
    configureReplay("replay={selector: fifo, capacity: 40}");
    addSteps(3, 9);
    assertThat(replay.canSample()).isFalse();
    addSteps(7, 0);
    assertThat(List.of(sampleObservations(), sampleObservations()))
        .containsExactly(List.of(0, 1, 2, 3), List.of(4, 5, 6, 7));
    assertThat(replay.canSample()).isFalse();

    addSteps(41, 0);
    assertThat(getProgress())
        .returns(3L, Progress::getOverflowed)
        .returns(40L, Progress::getReplaySize);
    assertThat(sampleObservations()).containsExactly(11, 12, 13, 14);
  }

  @Test
  void freshestRanksByVersionMinusUsePenaltyUntilMaxUses() {
    configureReplay("replay={selector: freshest, max_uses: 3, use_penalty: 2, cooldown: 0}");
    addSteps(4, 7);
    addSteps(4, 10);

    assertThat(Stream.generate(() -> sampleObservations().get(0)).limit(6))
        .containsExactly(4, 4, 0, 4, 0, 0);
    assertThat(replay.size()).isZero();
  }

  @Test
  void ignoresCooldownOnlyToFillBatch() {
    configureReplay("replay={selector: freshest, max_uses: 9, use_penalty: 0, cooldown: 1}");
    addSteps(2, 0);
    addSteps(4, 10);

    assertThat(List.of(sampleObservations(), sampleObservations(), sampleObservations()))
        .containsExactly(List.of(2, 3, 4, 5), List.of(0, 1, 2, 3), List.of(4, 5, 2, 3));
  }

  @ParameterizedTest
  @FieldSource("dev.freshet.learning.replay.ReplayConfig#SELECTORS")
  void neverSamplesExpiredStepsAndCountsEachStepOnce(String selector) {
    configureReplay(
        "replay={capacity: 100000, min_size: 4, max_uses: 1, selector: " + selector + "}",
        "staleness.max_age=5");
    long consumedSteps = 0;
    for (long version = 0; version < 300; version++) {
      for (int chunk = 0; chunk < 8; chunk++) {
        addSteps(5, version - random.nextInt(8));
      }
      replay.expireSteps(version);
      FloatBuffer versions = sampleAfterRestore().rewards().asFloatBuffer();
      replay.updatePriorities(() -> new float[] {1, 2, 3, 4});
      consumedSteps += config.replay().queue().isPresent() ? 4 : 0;

      for (int row = 0; row < 4; row++) {
        assertThat(versions.get(row)).isGreaterThanOrEqualTo((float) version - 5);
      }
      assertThat(replay.size()).isLessThanOrEqualTo(6 * 40);
      assertThat(getProgress().getExpired() + consumedSteps + replay.size()).isEqualTo(stepCount);
    }
  }
}
