package dev.freshet.learning.replay;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.ElementType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SequencedMap;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Compares a buffer with a plain list of steps, under random insertions, purges and restores. A
 * step's number determines its frame stack, reward, action, mask, recurrent state and TD error.
 */
class ReplayPurgeTest {
  private static final int FRAME_COUNT = 4;
  private static final int FRAME_BYTES = 16 * 16;
  private static final int STACK_BYTES = FRAME_COUNT * FRAME_BYTES;
  private static final Spaces SPACES =
      new Spaces(
          new Space.Integers(List.of(FRAME_COUNT, 16, 16), ElementType.UINT8),
          new Space.Discrete(3));
  private static final int CAPACITY = 5000;
  private static final int BATCH_SIZE = 32;
  private static final int N_STEPS = 3;
  private static final int ACTOR_COUNT = 3;
  private static final int STEPS_PER_ACTOR = 100_000;

  private record Step(int number, Provenance provenance, boolean terminated, boolean hasState) {}

  /** The stored steps by number, oldest first. An actor's consecutive steps differ by 1. */
  private final SequencedMap<Integer, Step> model = new LinkedHashMap<>();

  /** The numbers of the steps that a queue has not returned yet, oldest first. */
  private final List<Integer> queued = new ArrayList<>();

  private final Map<Integer, Float> priorities = new HashMap<>();
  private final int[] stepCounts = new int[ACTOR_COUNT];
  private final long[] previousIds = {-1, -1, -1};
  private float maxPriority = 1;
  private long nextOffset;
  @TempDir private Path directory;

  private static byte[] createStack(int number) {
    ByteBuffer stack = ByteBuffer.allocate(STACK_BYTES);
    for (int frame = number; frame < number + FRAME_COUNT; frame++) {
      byte[] pixels = new byte[FRAME_BYTES];
      new SplittableRandom(frame).nextBytes(pixels);
      stack.put(ByteBuffer.wrap(pixels).putInt(0, frame));
    }
    return stack.array();
  }

  /** Returns the number of the stack in {@code row}, after verifying all its frames. */
  private static int readNumber(List<ByteBuffer> leaves, int row) {
    byte[] stack = new byte[STACK_BYTES];
    leaves.getFirst().get(row * STACK_BYTES, stack);
    int number = ByteBuffer.wrap(stack).getInt();
    assertThat(ByteBuffer.wrap(stack)).isEqualTo(ByteBuffer.wrap(createStack(number)));
    return number;
  }

  private static ByteBuffer allocateWords(int count) {
    return ByteBuffer.allocate(4 * count).order(ByteOrder.LITTLE_ENDIAN);
  }

  private void addChunk(ReplayBuffer buffer, RandomGenerator random) {
    int actor = random.nextInt(ACTOR_COUNT);
    int stepCount = random.nextInt(1, 4);
    boolean terminated = random.nextInt(20) == 0;
    int first = actor * STEPS_PER_ACTOR + stepCounts[actor];
    // The gap after an episode keeps its last step from having a successor in the model.
    stepCounts[actor] += stepCount + (terminated ? 1 : 0);
    ByteBuffer stacks = ByteBuffer.allocate((stepCount + 1) * STACK_BYTES).put(createStack(first));
    ByteBuffer actions = allocateWords(stepCount);
    ByteBuffer rewards = allocateWords(stepCount);
    byte[] masks = new byte[3 * stepCount];
    for (int step = 0; step < stepCount; step++) {
      stacks.put(createStack(first + step + 1));
      actions.putInt((first + step) % 3);
      rewards.putFloat(first + step);
      masks[3 * step + (first + step) % 3] = 1;
    }
    Chunk chunk =
        new Chunk(
            new Chunk.Origin("p", "actor-" + actor, "s"),
            0,
            0,
            Optional.empty(),
            OptionalLong.empty(),
            stepCount,
            new Chunk.Ending(terminated, false, null),
            Map.of(
                SPACES.observationColumns().getFirst(),
                stacks.array(),
                SPACES.actionColumns().getFirst(),
                actions.array(),
                Column.REWARD,
                rewards.array(),
                ActionMask.getColumn(SPACES.action()),
                masks,
                ActionMask.getNextColumn(SPACES.action()),
                new byte[] {1, 1, 1},
                Column.forRecurrentState(1),
                allocateWords(1).putFloat(first + 1).array()));
    Provenance provenance = Provenance.fromChunk(chunk, 0, nextOffset++);
    previousIds[actor] = buffer.addChunk(chunk, provenance, previousIds[actor], 0);
    for (int number = first; number < first + stepCount; number++) {
      model.put(
          number,
          new Step(
              number, provenance, terminated && number == first + stepCount - 1, number == first));
      queued.add(number);
      priorities.put(number, maxPriority);
      if (model.size() > CAPACITY) {
        model.pollFirstEntry();
      }
    }
  }

  private void purgeSteps(ReplayBuffer buffer, RandomGenerator random) {
    long startOffset = Math.max(0, nextOffset - random.nextInt(3000));
    PurgeRule rule =
        new PurgeRule(
            random.nextBoolean()
                ? Provenance.hashName("actor-" + random.nextInt(ACTOR_COUNT))
                : Provenance.NO_NAME,
            Provenance.NO_NAME,
            List.of(startOffset),
            List.of(startOffset + random.nextInt(20, 600)),
            PurgeRule.NO_TIME,
            PurgeRule.NO_TIME,
            PurgeRule.NO_TIME);
    int previousSize = model.size();
    model.values().removeIf(step -> rule.matches(step.provenance()));

    PurgeResult result = buffer.purgeSteps(rule);

    assertThat(result.removedSteps()).isEqualTo(previousSize - model.size());
    assertThat(result.uncheckedSteps()).isZero();
    for (int actor = 0; actor < ACTOR_COUNT; actor++) {
      previousIds[actor] = result.onlineIds().getNewId(previousIds[actor]);
    }
    if (result.onlineIds().hasChangedIds()) {
      maxPriority = model.keySet().stream().map(priorities::get).reduce(1f, Math::max);
    }
  }

  private void verifyStep(HostBatch batch, int row, int number) {
    assertThat(model.containsKey(number)).as("step %d is stored", number).isTrue();
    assertThat(batch.actions().getFirst().getInt(4 * row)).isEqualTo(number % 3);
    for (int action = 0; action < 3; action++) {
      assertThat(batch.actionMasks().getBuffers().getFirst().getFloat(4 * (3 * row + action)))
          .isEqualTo(action == number % 3 ? 0 : ActionMaskBuffers.MASKED);
    }
  }

  /** Returns the numbers of the sampled steps. */
  private List<Integer> verifyTransitions(HostBatch batch) {
    List<Integer> numbers = new ArrayList<>();
    for (int row = 0; row < BATCH_SIZE; row++) {
      int first = readNumber(batch.observations(), row);
      verifyStep(batch, row, first);
      int last = first;
      float reward = first;
      while (last - first + 1 < N_STEPS && model.containsKey(last + 1)) {
        reward += ++last;
      }
      assertThat(batch.rewards().getFloat(4 * row)).isEqualTo(reward);
      assertThat(readNumber(batch.nextObservations(), row)).isEqualTo(last + 1);
      assertThat(batch.discounts().getFloat(4 * row))
          .isEqualTo(requireNonNull(model.get(last)).terminated() ? 0 : 1);
      numbers.add(first);
    }
    return numbers;
  }

  private void verifySequences(HostBatch batch) {
    SequenceLayout layout = batch.sequences().orElseThrow();
    int row = 0;
    for (int sequence = 0; sequence < layout.getSequenceCount(); sequence++, row++) {
      int number = readNumber(batch.observations(), row);
      assertThat(layout.initialStates.getFloat(4 * sequence))
          .isEqualTo(requireNonNull(model.get(number)).hasState() ? number + 1 : 0);
      int firstRow = row;
      for (; layout.transitionMask.getFloat(4 * row) == 1; row++, number++) {
        verifyStep(batch, row, number);
        assertThat(batch.rewards().getFloat(4 * row)).isEqualTo(number);
        assertThat(readNumber(batch.observations(), row + 1)).isEqualTo(number + 1);
      }
      // A sequence is short only where its episode has no further stored step.
      assertThat(row - firstRow >= 4 + N_STEPS - 1 || !model.containsKey(number)).isTrue();
    }
  }

  /** With both exponents at 1, a weight is inversely proportional to the priority. */
  private void verifyAndUpdatePriorities(
      ReplayBuffer buffer, HostBatch batch, List<Integer> numbers) {
    float minPriority = numbers.stream().map(priorities::get).reduce(Math::min).orElseThrow();
    float[] errors = new float[BATCH_SIZE];
    for (int row = 0; row < BATCH_SIZE; row++) {
      assertThat(batch.weights().getFloat(4 * row))
          .isCloseTo(minPriority / requireNonNull(priorities.get(numbers.get(row))), within(1e-4f));
      errors[row] = 1 + numbers.get(row) % 7;
    }
    buffer.updatePriorities(() -> errors);
    for (int row = 0; row < BATCH_SIZE; row++) {
      priorities.put(numbers.get(row), errors[row]);
      maxPriority = Math.max(maxPriority, errors[row]);
    }
  }

  private void verifyBatch(ReplayBuffer buffer, String type, RandomGenerator random) {
    queued.retainAll(model.keySet());
    assertThat(buffer.size()).isEqualTo(type.equals("fifo") ? queued.size() : model.size());
    if (buffer.size() < BATCH_SIZE) {
      return;
    }
    HostBatch batch = buffer.sampleBatch(random);
    switch (type) {
      case "sequences" -> verifySequences(batch);
      case "prioritized" -> verifyAndUpdatePriorities(buffer, batch, verifyTransitions(batch));
      case "fifo" -> {
        assertThat(verifyTransitions(batch)).isEqualTo(queued.subList(0, BATCH_SIZE));
        queued.subList(0, BATCH_SIZE).clear();
      }
      default -> verifyTransitions(batch);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "uniform, false, 1",
    "uniform, true, 2",
    "prioritized, false, 3",
    "prioritized, true, 4",
    "fifo, false, 5",
    "fifo, true, 6",
    "sequences, false, 7",
    "sequences, true, 8"
  })
  void matchesListOfSteps(String type, boolean onDisk, long seed) {
    RandomGenerator random = new SplittableRandom(seed);
    SampleSpec spec =
        new SampleSpec(
            N_STEPS,
            1,
            1,
            Optional.of(new SequenceSpec(4, 2, 1, false)).filter(any -> type.equals("sequences")));
    ReplayConfig config =
        new ReplayConfig(
            CAPACITY,
            1,
            0,
            Optional.of(new ReplayConfig.PriorityConfig(1, 1, 0))
                .filter(any -> type.equals("prioritized")),
            Optional.of(new ReplayConfig.QueueConfig(false, 1, 0, 0))
                .filter(any -> type.equals("fifo")),
            Optional.empty(),
            onDisk,
            new ReplayConfig.ExpertConfig(0, 0));
    try (PageFile pageFile = new PageFile(directory, SPACES, spec)) {
      ReplayBuffer buffer = new ReplayBuffer(SPACES, config, spec, BATCH_SIZE, pageFile);
      for (int round = 0; round < 20; round++) {
        for (int count = random.nextInt(1000); count > 0; count--) {
          addChunk(buffer, random);
        }
        purgeSteps(buffer, random);
        if (random.nextBoolean()) {
          Snapshot snapshot = new Snapshot();
          buffer.saveState(snapshot);
          buffer = new ReplayBuffer(SPACES, config, spec, BATCH_SIZE, pageFile);
          buffer.restoreState(snapshot);
        }
        for (int count = 0; count < 8; count++) {
          verifyBatch(buffer, type, random);
        }
      }
    }
  }
}
