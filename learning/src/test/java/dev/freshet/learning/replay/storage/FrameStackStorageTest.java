package dev.freshet.learning.replay.storage;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.replay.HostBatch;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.replay.ReplayConfig;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.ElementType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FrameStackStorageTest {
  private static final SampleSpec SPEC = new SampleSpec(1, 0.5, 1);
  private static final int BATCH_SIZE = 32;

  private final RandomGenerator random = new SplittableRandom(0);
  @TempDir private Path directory;

  /** Generates one session's stacks, each a sequence of groups that shift by one frame a step. */
  private final class Actor {
    private final Spaces spaces;
    private final int groupBytes;
    private final int frameBytes;
    private final double irregularity;
    private List<byte[]> observation;
    private long previousId = ReplayBuffer.NO_STEP;

    /** With probability {@code irregularity}, a stack has a byte that violates the shift. */
    Actor(Spaces spaces, int groupBytes, int frameBytes, double irregularity) {
      this.spaces = spaces;
      this.groupBytes = groupBytes;
      this.frameBytes = frameBytes;
      this.irregularity = irregularity;
      observation = resetObservation();
    }

    /** Pads with zeros, as VecFrameStack does, or with the first frame, as Gymnasium does. */
    private List<byte[]> resetObservation() {
      boolean repeatsFrame = random.nextBoolean();
      return spaces.observationColumns().stream()
          .map(column -> {
            byte[] leaf = shiftLeaf(new byte[column.getRowBytes()]);
            for (int i = leaf.length - 1; repeatsFrame && i >= 0; i--) {
              boolean padding =
                  leaf.length >= groupBytes && i % groupBytes < groupBytes - frameBytes;
              leaf[i] = padding ? leaf[i + frameBytes] : leaf[i];
            }
            return leaf;
          })
          .toList();
    }

    /** A leaf that is shorter than a group is not a stack. */
    private byte[] shiftLeaf(byte[] leaf) {
      byte[] next = new byte[leaf.length];
      random.nextBytes(next);
      for (int start = 0; start + groupBytes <= leaf.length; start += groupBytes) {
        System.arraycopy(leaf, start + frameBytes, next, start, groupBytes - frameBytes);
      }
      if (random.nextDouble() < irregularity) {
        int[] indexes = {0, random.nextInt(next.length), Math.max(0, next.length - frameBytes - 1)};
        next[indexes[random.nextInt(indexes.length)]]++;
      }
      return next;
    }

    /** Returns the next chunk, and appends each step's two observations to {@code expected}. */
    Chunk createChunk(int steps, boolean terminated, List<List<byte[]>> expected) {
      List<List<byte[]>> rows = new ArrayList<>(List.of(observation));
      for (int step = 0; step < steps; step++) {
        List<byte[]> next = observation.stream().map(this::shiftLeaf).toList();
        expected.add(Stream.concat(observation.stream(), next.stream()).toList());
        rows.add(next);
        observation = next;
      }
      Map<Column, byte[]> columns = new LinkedHashMap<>();
      for (Column column : spaces.observationColumns()) {
        int leaf = columns.size();
        ByteBuffer data = ByteBuffer.allocate(rows.size() * column.getRowBytes());
        rows.forEach(row -> data.put(row.get(leaf)));
        columns.put(column, data.array());
      }
      columns.put(spaces.actionColumns().getFirst(), new byte[steps * Integer.BYTES]);
      columns.put(Column.REWARD, new byte[steps * Float.BYTES]);
      if (random.nextDouble() < irregularity) {
        byte[] masks = new byte[steps * 2];
        Arrays.fill(masks, (byte) 1);
        columns.put(ActionMask.getColumn(spaces.action()), masks);
      }
      observation = terminated ? resetObservation() : observation;
      return new Chunk(
          new Chunk.Origin("p", "a", "s"),
          0,
          0,
          Optional.empty(),
          OptionalLong.empty(),
          steps,
          new Chunk.Ending(terminated, false, null),
          columns);
    }
  }

  private static Space createLeaf(String shape, ElementType type) {
    List<Integer> axes = Arrays.stream(shape.split("x", -1)).map(Integer::valueOf).toList();
    return type == ElementType.FLOAT32 ? new Space.Array(axes) : new Space.Integers(axes, type);
  }

  private static ReplayBuffer createReplay(
      Spaces spaces, int capacity, boolean onDisk, PageFile pageFile) {
    return new ReplayBuffer(
        spaces, ReplayConfig.createUniform(capacity, onDisk), SPEC, BATCH_SIZE, pageFile);
  }

  private static Snapshot saveState(ReplayBuffer replay) {
    Snapshot snapshot = new Snapshot();
    replay.saveState(snapshot);
    return snapshot;
  }

  private static Map<String, byte[]> readStateBytes(ReplayBuffer replay) {
    Snapshot snapshot = saveState(replay);
    Map<String, byte[]> state = new TreeMap<>(snapshot.sections());
    snapshot.pages().forEach((name, page) -> state.put(name, page.get()));
    return state;
  }

  private void assertBatchMatches(ReplayBuffer replay, List<List<byte[]>> expected) {
    HostBatch batch = replay.sampleBatch(random);
    List<ByteBuffer> leaves =
        Stream.concat(batch.observations().stream(), batch.nextObservations().stream()).toList();
    for (int row = 0; row < BATCH_SIZE; row++) {
      for (int leaf = 0; leaf < leaves.size(); leaf++) {
        byte[] bytes = expected.get((int) batch.ids()[row]).get(leaf);
        assertThat(
                leaves
                    .get(leaf)
                    .slice(row * bytes.length, bytes.length)
                    .mismatch(ByteBuffer.wrap(bytes)))
            .as("first differing byte of buffer %d, step %d", leaf, batch.ids()[row])
            .isEqualTo(-1);
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    // Shape, element type, bytes of a group, bytes of a frame in a group, frames in a stack.
    "84x84x4, UINT8, 4, 1, 4",
    "4x84x84, UINT8, 28224, 7056, 4",
    "48x48x9, UINT8, 9, 3, 3",
    "9x48x48, UINT8, 20736, 6912, 3",
    "4x48x48x3, UINT8, 27648, 6912, 4",
    "48x48x2, FLOAT32, 8, 4, 2",
    "84x84x3, UINT8, 21168, 21168, 1"
  })
  void storesAboutOneFramePerStep(
      String shape, ElementType type, int groupBytes, int frameBytes, int frameCount) {
    Spaces spaces = new Spaces(createLeaf(shape, type), new Space.Discrete(2));
    int stepCount = 256;
    ReplayBuffer replay =
        createReplay(spaces, stepCount, false, new PageFile(directory, spaces, SPEC));
    Actor actor = new Actor(spaces, groupBytes, frameBytes, 0);
    List<List<byte[]>> expected = new ArrayList<>();
    while (expected.size() < stepCount) {
      actor.previousId =
          replay.addChunk(
              actor.createChunk(32, expected.size() == 32, expected), actor.previousId, 0);
    }

    double bytesPerStep =
        readStateBytes(replay).values().stream().mapToDouble(bytes -> bytes.length).sum()
            / stepCount;
    double bytesPerFrame = (double) expected.getFirst().getFirst().length / frameCount;
    assertThat(bytesPerStep).isBetween(bytesPerFrame, 1.061 * bytesPerFrame);
    assertBatchMatches(replay, expected);
  }

  /** Covers interleaved sessions, violated shifts, masks, several leaves, eviction and restore. */
  @ParameterizedTest
  @CsvSource({
    "41x43x4, UINT8, 4, 1, false",
    "41x43x4, UINT8, 4, 1, true",
    "4x41x43, UINT8, 7052, 1763, true",
    "29x31x9, UINT8, 9, 3, false",
    "3x23x29, FLOAT32, 8004, 2668, false"
  })
  void samplesExactlyWhatWasAdded(
      String shape, ElementType type, int groupBytes, int frameBytes, boolean onDisk) {
    Space stack = createLeaf(shape, type);
    Spaces spaces =
        new Spaces(
            new Space.Parts(
                Map.of("a", stack, "b", createLeaf("3", ElementType.UINT8), "c", stack)),
            new Space.Discrete(2));
    try (PageFile pageFile = new PageFile(directory, spaces, SPEC)) {
      ReplayBuffer uninterrupted = createReplay(spaces, 600, false, pageFile);
      ReplayBuffer replay = createReplay(spaces, 600, onDisk, pageFile);
      List<Actor> actors =
          Stream.generate(() -> new Actor(spaces, groupBytes, frameBytes, 0.1)).limit(3).toList();
      List<List<byte[]>> expected = new ArrayList<>();
      while (expected.size() < 1300) {
        Actor actor = actors.get(random.nextInt(actors.size()));
        // A step can get two successors.
        for (int branches = random.nextInt(10) == 0 ? 2 : 1; branches > 0; branches--) {
          List<byte[]> start = actor.observation;
          Chunk chunk = actor.createChunk(random.nextInt(1, 12), random.nextInt(6) == 0, expected);
          uninterrupted.addChunk(chunk, actor.previousId, 0);
          long lastId = replay.addChunk(chunk, actor.previousId, 0);
          actor.previousId = branches > 1 ? actor.previousId : lastId;
          actor.observation = branches > 1 ? start : actor.observation;
        }
        if (random.nextInt(20) == 0) {
          Snapshot snapshot = saveState(replay);
          replay = createReplay(spaces, 600, onDisk, pageFile);
          replay.restoreState(snapshot);
        }
        assertBatchMatches(replay, expected);
      }
      assertThat(readStateBytes(replay)).containsExactlyEntriesOf(readStateBytes(uninterrupted));
    }
  }

  /** Format version 1 has 16 steps to a page of these stacks, each with its whole next stack. */
  @Test
  void restoresAndExtendsStoreOfFormatVersion1() {
    Spaces spaces = new Spaces(createLeaf("84x84x4", ElementType.UINT8), new Space.Discrete(2));
    Actor actor = new Actor(spaces, 4, 1, 0);
    List<List<byte[]>> expected = new ArrayList<>();
    actor.createChunk(20, false, expected);
    PageFile pageFile = new PageFile(directory, spaces, SPEC);
    Snapshot snapshot = saveState(createReplay(spaces, 100, false, pageFile));
    snapshot.writeSection(
        "replay",
        1,
        out -> {
          out.writeLong(0);
          out.writeLong(20);
        });
    snapshot.pages().put("replay/0", () -> encodeVersion1Page(expected, 0, 16));
    snapshot.sections().put("replay/last", encodeVersion1Page(expected, 16, 20));

    ReplayBuffer replay = createReplay(spaces, 100, false, pageFile);
    replay.restoreState(snapshot);
    assertBatchMatches(replay, expected);
    replay.addChunk(actor.createChunk(50, false, expected), 19, 0);
    ReplayBuffer restored = createReplay(spaces, 100, false, pageFile);
    restored.restoreState(saveState(replay));

    assertThat(restored.size()).isEqualTo(70);
    assertBatchMatches(restored, expected);
  }

  private static byte[] encodeVersion1Page(List<List<byte[]>> steps, int from, int to) {
    int headerBytes = 17;
    int stackBytes = 84 * 84 * 4;
    int rowBytes = headerBytes + stackBytes;
    ByteBuffer page =
        ByteBuffer.allocate(16 * rowBytes + stackBytes).order(ByteOrder.LITTLE_ENDIAN);
    page.put(16 * rowBytes, steps.get(from).getFirst());
    for (int id = from; id < to; id++) {
      int offset = (id - from) * rowBytes;
      page.putInt(offset, id == 0 ? 0 : 1)
          .putInt(offset + 4, id == from ? 16 * rowBytes : offset - stackBytes)
          .put(offset + headerBytes, steps.get(id).getLast());
    }
    return page.array();
  }
}
