package dev.freshet.learning.preprocessing;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.DataType;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.InputTransfer;
import dev.freshet.learning.compute.cpu.ScratchAllocator;
import dev.freshet.learning.replay.HostBatch;
import dev.freshet.learning.replay.SequenceLayout;
import dev.freshet.learning.replay.SequencePadding;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Column;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Converts host batches to device batches, with one host-to-device transfer for each, and a second
 * for any action masks.
 */
public final class BatchAssembler {
  private final Trainer trainer;
  private final Spaces spaces;
  private final ActionLeaves actionLeaves;
  private final Agent agent;
  private final ObservationPreprocessor preprocessor;
  private final CommonSettings settings;
  private final IdentityHashMap<HostBatch, InputBindings> bindingsByBatch = new IdentityHashMap<>();
  private final IdentityHashMap<HostBatch, InputTransfer> maskTransfers = new IdentityHashMap<>();

  /** The transfer for one host batch. Its blocks form consecutive groups of {@code groupSizes}. */
  private record InputBindings(
      List<ByteBuffer> noise, InputTransfer transfer, List<Integer> groupSizes) {}

  public BatchAssembler(
      Trainer trainer,
      Spaces spaces,
      Agent agent,
      ObservationPreprocessor preprocessor,
      CommonSettings settings) {
    this.settings = settings;
    this.trainer = trainer;
    this.spaces = spaces;
    actionLeaves = new ActionLeaves(spaces.actionColumns());
    this.agent = agent;
    this.preprocessor = preprocessor;
  }

  /** Transfers {@code hostBatch} and the agent's own inputs to the device. */
  public Batch assembleBatch(HostBatch hostBatch, long version, RandomGenerator random) {
    Batch batch = transferBatch(hostBatch, version, random);
    agent.prepareInputs(batch);
    return batch;
  }

  private Batch transferBatch(HostBatch hostBatch, long version, RandomGenerator random) {
    InputBindings bindings = bindingsByBatch.computeIfAbsent(hostBatch, this::createBindings);
    for (ByteBuffer noiseBuffer : bindings.noise()) {
      for (int offset = 0,
              end = noiseBuffer.capacity() / hostBatch.ids().length * hostBatch.getRowCount();
          offset < end;
          offset += Float.BYTES) {
        noiseBuffer.putFloat(offset, (float) random.nextGaussian());
      }
    }
    if (trainer.prefersFixedShapes() && agent.acceptsPadding()) {
      SequencePadding.padBatch(hostBatch);
    }
    List<NDArray> tensors = bindings.transfer().sendToDevice();
    Deque<List<NDArray>> groups = new ArrayDeque<>();
    for (int size : bindings.groupSizes()) {
      groups.add(tensors.subList(0, size));
      tensors = tensors.subList(size, tensors.size());
    }
    List<NDArray> statistics = groups.pop();
    List<NDArray> states = groups.pop();
    Optional<SequenceLayout> sequences = hostBatch.sequences();
    Supplier<List<NDArray>> nextGroup =
        () ->
            sequences.isEmpty()
                ? groups.pop()
                : groups.pop().stream()
                    .map(tensor -> RowOps.sliceRows(tensor, 0, hostBatch.getRowCount()))
                    .toList();
    List<NDArray> observations = preprocessor.preprocessObservations(nextGroup.get(), statistics);
    List<NDArray> nextObservations =
        preprocessor.preprocessObservations(nextGroup.get(), statistics);
    List<NDArray> actions = actionLeaves.mergeLeaves(nextGroup.get());
    List<NDArray> stepTensors = nextGroup.get();
    List<NDArray> noise = nextGroup.get();
    List<NDArray> sequenceTensors = nextGroup.get();
    List<NDArray> masks = sendMasksToDevice(hostBatch);
    return new Batch(
        version,
        new Observations(
            observations,
            sequences.map(layout ->
                new Observations.Sequences(
                    sequenceTensors.get(2),
                    RowOps.sliceRows(states.get(0), 0, layout.getSequenceCount()),
                    layout.getMaxLength()))),
        actions.get(0),
        actions.size() > 1 ? Optional.of(actions.get(1)) : Optional.empty(),
        stepTensors.get(0),
        stepTensors.get(1),
        stepTensors.get(2),
        new Observations(nextObservations),
        stepTensors.get(3),
        masks.isEmpty()
            ? Optional.empty()
            : Optional.of(RowOps.sliceRows(masks.get(0), 0, hostBatch.getRowCount())),
        masks.size() > 1 ? Optional.of(masks.get(1)) : Optional.empty(),
        noise,
        random,
        sequences.map(layout ->
            new Batch.SequenceTensors(
                sequenceTensors.get(0),
                sequenceTensors.get(1),
                RowOps.sliceRows(sequenceTensors.get(3), 0, layout.getPostBurnInRowCount()),
                layout.getMaxLength(),
                layout.getLossRows())));
  }

  private List<NDArray> sendMasksToDevice(HostBatch hostBatch) {
    List<ByteBuffer> buffers = hostBatch.actionMasks().getBuffers();
    if (buffers.isEmpty()) {
      return List.of();
    }
    return maskTransfers
        .computeIfAbsent(
            hostBatch,
            any ->
                trainer.createInputTransfer(
                    buffers.stream()
                        .map(buffer -> new InputTransfer.Block(buffer, hostBatch.ids().length))
                        .toList()))
        .sendToDevice();
  }

  private InputBindings createBindings(HostBatch hostBatch) {
    int rowCount = hostBatch.ids().length;
    List<ByteBuffer> noise =
        agent.noise().stream()
            .map(dimension -> ScratchAllocator.allocateDirect(rowCount * dimension))
            .toList();
    List<List<InputTransfer.Block>> groups =
        List.of(
            preprocessor.getStatisticsBlocks(),
            hostBatch.sequences().stream()
                .map(sequences ->
                    new InputTransfer.Block(sequences.initialStates, settings.batchSize()))
                .toList(),
            createBlocks(hostBatch.observations(), spaces.observationColumns(), rowCount),
            createBlocks(
                agent.looksAhead() ? hostBatch.nextObservations() : List.of(),
                spaces.observationColumns(),
                rowCount),
            createBlocks(hostBatch.actions(), spaces.actionColumns(), rowCount),
            Stream.of(
                    hostBatch.lossMask(),
                    hostBatch.rewards(),
                    hostBatch.discounts(),
                    hostBatch.weights())
                .map(data -> new InputTransfer.Block(data, rowCount))
                .toList(),
            noise.stream()
                .map(noiseBuffer -> new InputTransfer.Block(noiseBuffer, rowCount))
                .toList(),
            hostBatch.sequences().stream()
                .flatMap(sequences ->
                    Stream.of(
                        new InputTransfer.Block(sequences.transitionMask, rowCount),
                        new InputTransfer.Block(sequences.logProbs, rowCount),
                        new InputTransfer.Block(
                            sequences.timeMajorIndices, rowCount, DataType.INT32),
                        new InputTransfer.Block(
                            sequences.postBurnInRows, rowCount, DataType.INT32)))
                .toList());
    return new InputBindings(
        noise,
        trainer.createInputTransfer(groups.stream().flatMap(List::stream).toList()),
        groups.stream().map(List::size).toList());
  }

  private static List<InputTransfer.Block> createBlocks(
      List<ByteBuffer> leaves, List<Column> columns, int rowCount) {
    return IntStream.range(0, leaves.size())
        .mapToObj(i ->
            new InputTransfer.Block(
                leaves.get(i), rowCount, DataType.valueOf(columns.get(i).type().name())))
        .toList();
  }
}
