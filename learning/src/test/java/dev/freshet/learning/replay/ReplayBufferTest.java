package dev.freshet.learning.replay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.replay.selector.SumTree;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.state.Snapshot;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ReplayBufferTest {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(1)), new Space.Discrete(2));
  private final RandomGenerator random = new SplittableRandom(0);

  /** The contents of a sampled row. */
  private record Row(float observation, float reward, float discount, float next) {}

  /** Creates steps of reward 1 whose observations increment from {@code from}. */
  private static Chunk createChunk(int from, int steps, boolean terminated, boolean truncated) {
    List<Chunk> chunks = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(new Chunk.Origin("p", "a", "s"), SPACES, steps, chunks::add);
    for (int index = from; index < from + steps; index++) {
      boolean last = index == from + steps - 1;
      builder.addStep(
          new ChunkBuilder.Step(
              new float[] {index},
              new float[1],
              0,
              1,
              new float[] {index + 1},
              last && terminated,
              last && truncated),
          OptionalLong.empty());
    }
    return chunks.get(0);
  }

  private static ReplayBuffer createReplay(
      int capacity, int nSteps, Optional<ReplayConfig.PriorityConfig> priorities) {
    return new ReplayBuffer(
        SPACES,
        new ReplayConfig(
            capacity,
            1,
            1,
            priorities,
            Optional.empty(),
            Optional.empty(),
            false,
            new ReplayConfig.ExpertConfig(0, 0)),
        new SampleSpec(nSteps, 0.5, nSteps),
        1000,
        new PageFile(Path.of(""), SPACES, new SampleSpec(1, 0, 1)));
  }

  private static List<Row> readRows(HostBatch batch) {
    return IntStream.range(0, batch.ids().length)
        .map(row -> row * Float.BYTES)
        .mapToObj(index ->
            new Row(
                batch.observations().get(0).getFloat(index),
                batch.rewards().getFloat(index),
                batch.discounts().getFloat(index),
                batch.nextObservations().get(0).getFloat(index)))
        .toList();
  }

  @Test
  void nStepReturnStaysInSessionAndStopsAtEpisodeEndOrGap() {
    ReplayBuffer replay = createReplay(100, 3, Optional.empty());
    long first = replay.addChunk(createChunk(0, 1, false, false), ReplayBuffer.NO_STEP, 0);
    long other = replay.addChunk(createChunk(50, 1, false, true), ReplayBuffer.NO_STEP, 0);
    first = replay.addChunk(createChunk(1, 2, true, false), first, 0);
    replay.addChunk(createChunk(51, 1, false, false), other, 0);
    first = replay.addChunk(createChunk(3, 1, false, false), first, 0);
    replay.addChunk(createChunk(9, 1, false, false), first, 0);
    assertThat(Set.copyOf(readRows(replay.sampleBatch(random))))
        .containsExactlyInAnyOrder(
            new Row(0, 1.75f, 0, 3),
            new Row(1, 1.5f, 0, 3),
            new Row(2, 1, 0, 3),
            new Row(3, 1, 0.5f, 4),
            new Row(9, 1, 0.5f, 10),
            new Row(50, 1, 0.5f, 51),
            new Row(51, 1, 0.5f, 52));
  }

  @Test
  void retainsNewestStepsAcrossPagesAndRestore() {
    ReplayBuffer saved = createReplay(3000, 2, Optional.empty());
    long lastStepId = ReplayBuffer.NO_STEP;
    for (int from = 0; from < 7000; from += 7) {
      lastStepId = saved.addChunk(createChunk(from, 7, false, false), lastStepId, 0);
    }
    Snapshot snapshot = new Snapshot();
    saved.saveState(snapshot);
    ReplayBuffer replay = createReplay(3000, 2, Optional.empty());
    replay.restoreState(snapshot);
    Set<Row> seen = new HashSet<>();
    for (int i = 0; i < 60; i++) {
      seen.addAll(readRows(replay.sampleBatch(random)));
    }
    Set<Row> expected = new HashSet<>(Set.of(new Row(6999, 1, 0.5f, 7000)));
    IntStream.range(4000, 6999)
        .forEach(index -> expected.add(new Row(index, 1.5f, 0.25f, index + 2)));
    assertThat(seen).isEqualTo(expected);
  }

  @Test
  void samplesInProportionToPriorityWithImportanceWeights() {
    ReplayBuffer replay = createReplay(4, 1, Optional.of(new ReplayConfig.PriorityConfig(1, 1, 0)));
    replay.addChunk(createChunk(0, 5, false, false), ReplayBuffer.NO_STEP, 0);
    List<Row> first = readRows(replay.sampleBatch(random));
    float[] errors = new float[first.size()];
    for (int i = 0; i < errors.length; i++) {
      errors[i] = first.get(i).observation();
    }
    replay.updatePriorities(() -> errors);
    HostBatch batch = replay.sampleBatch(random);
    List<Row> rows = readRows(batch);
    for (int i = 0; i < rows.size(); i++) {
      assertThat(batch.weights().getFloat(i * Float.BYTES))
          .isCloseTo(1 / rows.get(i).observation(), within(1e-4f));
    }
    rows.stream()
        .collect(Collectors.groupingBy(Row::observation, Collectors.counting()))
        .forEach(
            (error, count) -> assertThat(count).isCloseTo(100 * error.longValue(), within(2L)));
  }

  @Test
  void samplesUniformlyAfterPrioritiesAreDisabled() {
    ReplayBuffer saved = createReplay(4, 1, Optional.of(new ReplayConfig.PriorityConfig(1, 1, 0)));
    saved.addChunk(createChunk(0, 2, false, false), ReplayBuffer.NO_STEP, 0);
    float[] errors = new float[readRows(saved.sampleBatch(random)).size()];
    errors[errors.length - 1] = 9;
    saved.updatePriorities(() -> errors);
    Snapshot snapshot = new Snapshot();
    saved.saveState(snapshot);
    ReplayBuffer uniform =
        createReplay(4, 1, Optional.of(new ReplayConfig.PriorityConfig(0, 0, 0)));
    uniform.restoreState(snapshot);
    uniform.addChunk(createChunk(2, 2, false, false), ReplayBuffer.NO_STEP, 0);
    assertThat(
            readRows(uniform.sampleBatch(random)).stream()
                .collect(Collectors.groupingBy(Row::observation, Collectors.counting()))
                .values())
        .containsExactly(250L, 250L, 250L, 250L);
  }

  @Test
  void prioritySumsDoNotDriftOverTenMillionUpdates() {
    SumTree tree = new SumTree(300);
    for (int i = 0; i < 10_000_000; i++) {
      tree.setWeight(random.nextInt(300), Math.scalb(random.nextFloat(), random.nextInt(-30, 30)));
    }
    IntStream.range(0, 300)
        .forEach(slot -> tree.setWeight(slot, slot == 7 ? 1e-9f : slot == 200 ? 3e-9f : 0));
    Map<Integer, Long> sampleCounts =
        IntStream.rangeClosed(0, 1000)
            .mapToObj(i -> tree.findSlot(tree.getTotalWeight() * i / 1000))
            .collect(Collectors.groupingBy(slot -> slot, Collectors.counting()));
    assertThat(sampleCounts).containsOnlyKeys(7, 200);
    assertThat(sampleCounts.get(7)).isBetween(250L, 251L);
  }
}
