package dev.freshet.learning.replay;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.state.Snapshot;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each observation is a step's index, which determines its mask. */
class MaskedReplayTest {
  private static final int ACTION_COUNT = 11;
  private static final int[] ALL_ACTIONS = IntStream.range(0, ACTION_COUNT).toArray();
  private static final int BATCH_SIZE = 256;
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(1)), new Space.Discrete(ACTION_COUNT));
  private static final SampleSpec SEQUENCES =
      new SampleSpec(2, 0.9, 1, Optional.of(new SequenceSpec(4, 0, 0, false)));

  @TempDir private Path directory;
  private final List<PageFile> pageFiles = new ArrayList<>();

  @AfterEach
  void closePageFiles() {
    pageFiles.forEach(PageFile::close);
  }

  private ReplayBuffer createBuffer(SampleSpec spec, boolean onDisk) {
    pageFiles.add(new PageFile(directory, SPACES, spec));
    ReplayConfig config =
        new ReplayConfig(
            5000,
            1,
            0,
            Optional.empty(),
            Optional.empty(),
            Optional.empty(),
            onDisk,
            new ReplayConfig.ExpertConfig(5000, 0.5));
    return new ReplayBuffer(SPACES, config, spec, BATCH_SIZE, pageFiles.getLast());
  }

  /** Returns null for every other run of 50 observations. */
  private static int @Nullable [] getAllowed(int observation) {
    return observation / 50 % 2 == 1 ? null : new int[] {0, 1 + observation % (ACTION_COUNT - 1)};
  }

  private static ChunkBuilder.Step createStep(int observation, boolean truncated) {
    return new ChunkBuilder.Step(
        new float[] {observation},
        new float[] {0},
        0,
        0,
        new float[] {observation + 1},
        false,
        truncated);
  }

  private static List<Chunk> buildChunks(List<ChunkBuilder.Step> steps) {
    List<Chunk> chunks = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(new Chunk.Origin("p", "a", "s"), SPACES, 3, chunks::add);
    steps.forEach(step -> builder.addStep(step, OptionalLong.empty()));
    builder.flush();
    return chunks;
  }

  private static int[] readAllowed(ByteBuffer masks, int index) {
    return IntStream.range(0, ACTION_COUNT)
        .filter(action -> masks.getFloat((index * ACTION_COUNT + action) * Float.BYTES) == 0)
        .toArray();
  }

  private static void assertMasksMatch(ByteBuffer observations, ByteBuffer masks, int rowCount) {
    for (int row = 0; row < rowCount; row++) {
      int[] expected = getAllowed((int) observations.getFloat(row * Float.BYTES));
      assertThat(readAllowed(masks, row)).isEqualTo(expected == null ? ALL_ACTIONS : expected);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "n-step, false",
    "n-step, true",
    "expert, true",
    "sequences, false",
    "sequences, true"
  })
  void restoredBufferReturnsMaskOfEveryObservation(String type, boolean onDisk) {
    SampleSpec spec = type.equals("sequences") ? SEQUENCES : new SampleSpec(3, 0.9, 1);
    // Only a truncated step gives its next mask, so other chunks need their successor's.
    List<ChunkBuilder.Step> steps =
        IntStream.range(0, 7000)
            .mapToObj(i ->
                createStep(i, i % 7 == 6)
                    .withMasks(getAllowed(i), i % 7 == 6 ? getAllowed(i + 1) : null))
            .toList();
    ReplayBuffer original = createBuffer(spec, onDisk);
    long previousId = ReplayBuffer.NO_STEP;
    for (Chunk chunk : buildChunks(steps)) {
      previousId =
          type.equals("expert")
              ? original.addExpertChunk(chunk, Provenance.fromChunk(chunk, 0, 0), previousId)
              : original.addChunk(chunk, previousId, 0);
    }
    Snapshot snapshot = new Snapshot();
    original.saveState(snapshot);
    snapshot.pages().replaceAll((name, page) -> page.get()::clone);
    ReplayBuffer restored = createBuffer(spec, onDisk);
    restored.restoreState(snapshot);

    for (int seed = 0; seed < 3; seed++) {
      HostBatch batch = restored.sampleBatch(new SplittableRandom(seed));
      List<ByteBuffer> masks = batch.actionMasks().getBuffers();
      assertMasksMatch(batch.observations().getFirst(), masks.getFirst(), batch.getRowCount());
      if (batch.sequences().isEmpty()) {
        assertMasksMatch(batch.nextObservations().getFirst(), masks.get(1), BATCH_SIZE);
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"false", "true"})
  void reducesWeightUntilNextChunkGivesNextMask(boolean sequences) {
    ReplayBuffer replay = createBuffer(sequences ? SEQUENCES : new SampleSpec(1, 0.9, 1), false);
    Chunk first =
        buildChunks(List.of(createStep(0, false).withMasks(getAllowed(0), null))).getFirst();
    Chunk second =
        buildChunks(List.of(createStep(1, false).withMasks(getAllowed(1), getAllowed(2))))
            .getFirst();

    long firstId = replay.addChunk(first, ReplayBuffer.NO_STEP, 0);
    assertThat(replay.sampleBatch(new SplittableRandom(0)).weights().getFloat(0)).isEqualTo(0.01f);

    replay.addChunk(second, firstId, 0);
    HostBatch batch = replay.sampleBatch(new SplittableRandom(0));
    for (int row = 0; row < batch.getRowCount(); row++) {
      assertThat(batch.weights().getFloat(row * Float.BYTES)).isOne();
    }
  }

  @Test
  void allowsActionThatWasTakenDespiteItsMask() {
    ReplayBuffer replay = createBuffer(new SampleSpec(1, 0.9, 1), false);
    ChunkBuilder.Step step = createStep(0, true).withMasks(new int[] {9}, new int[] {10});
    replay.addChunk(buildChunks(List.of(step)).getFirst(), ReplayBuffer.NO_STEP, 0);

    List<ByteBuffer> masks = replay.sampleBatch(new SplittableRandom(0)).actionMasks().getBuffers();

    assertThat(readAllowed(masks.get(0), 0)).containsExactly(0, 9);
    assertThat(readAllowed(masks.get(1), 0)).containsExactly(10);
  }
}
