package dev.freshet.learning.replay;

import dev.freshet.learning.replay.selector.PrioritizedSelector;
import dev.freshet.learning.replay.selector.QueueSelector;
import dev.freshet.learning.replay.selector.ReplayItemIndex;
import dev.freshet.learning.replay.selector.Selector;
import dev.freshet.learning.replay.selector.UniformSelector;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.learning.replay.storage.ProvenanceLog;
import dev.freshet.learning.replay.storage.RowLayout;
import dev.freshet.learning.replay.storage.StepIdMapping;
import dev.freshet.learning.replay.storage.TransitionStore;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/**
 * Stores transitions and samples batches. It combines a {@link TransitionStore}, a {@link Selector}
 * and an {@link ExpertBuffer}.
 */
public final class ReplayBuffer implements Saveable {
  /** The step id that means "no predecessor". */
  public static final long NO_STEP = TransitionStore.NONE;

  /** Persisted in checkpoints. */
  private static final String SECTION = "replay";

  private final Spaces spaces;
  private final RowLayout layout;
  private final TransitionStore store;
  private final ReplayItemIndex items = new ReplayItemIndex();
  private final ExpertBuffer experts;
  private ReplayConfig config;
  private Selector selector;
  private SampleSpec spec;
  private int batchSize;
  private NStepReader nStepReader;
  private Optional<SequenceReader> sequenceReader;
  private HostBatch batch;

  /** The ids that the selector chose for the last batch. */
  private long[] selectedIds = new long[0];

  private float[] weights = new float[0];

  public ReplayBuffer(
      Spaces spaces, ReplayConfig config, SampleSpec spec, int batchSize, PageFile pageFile) {
    this.spaces = spaces;
    this.config = config;
    layout = new RowLayout(spaces, spec);
    Optional<PageFile> diskStorage = Optional.of(pageFile).filter(any -> config.onDisk());
    store = new TransitionStore(SECTION, layout, diskStorage);
    experts = new ExpertBuffer(layout, diskStorage, config.experts().capacity());
    selector = createSelector();
    createReaders(spec, batchSize);
  }

  private void createReaders(SampleSpec spec, int batchSize) {
    this.spec = spec;
    this.batchSize = batchSize;
    nStepReader = new NStepReader(layout, spec);
    sequenceReader =
        spec.sequenceSpec().map(any -> new SequenceReader(spaces, store, layout, spec, batchSize));
    batch = new HostBatch(spaces, sequenceReader.isPresent() ? 0 : batchSize, spec.actionCount());
  }

  /**
   * Applies new settings without copying any step. The result equals that of restoring a snapshot
   * into a buffer built with them. The storage type, the expert capacity and the stored columns
   * cannot change.
   */
  public void reconfigure(ReplayConfig newConfig, SampleSpec newSpec, int newBatchSize) {
    boolean selectorChanged =
        newConfig.capacity() != config.capacity()
            || !newConfig.priorities().equals(config.priorities())
            || !newConfig.queue().equals(config.queue());
    config = newConfig;
    if (selectorChanged) {
      Snapshot selectorState = new Snapshot();
      selector.saveState(selectorState);
      evictToCapacity();
      selector = createSelector();
      selector.restoreState(selectorState);
    }
    if (newSpec.equalsIgnoringGamma(spec) && newBatchSize == batchSize) {
      // Keeps the host batch, to which the model's device transfer is bound.
      spec = newSpec;
      nStepReader.setGamma(spec.gamma());
      sequenceReader.ifPresent(reader -> reader.setGamma(newSpec.gamma()));
    } else {
      createReaders(newSpec, newBatchSize);
    }
  }

  /** Evicts the oldest steps after a capacity reduction. Does not notify the selector. */
  private void evictToCapacity() {
    while (store.size() > config.capacity()) {
      store.removeFirst();
    }
    items.removeBefore(store.getFirstId(), config.queue().isPresent());
  }

  private Selector createSelector() {
    if (config.queue().isPresent()) {
      return new QueueSelector(items, config.queue().get());
    }
    // With expiry, the valid ids are not contiguous. Equal priorities sample them uniformly.
    return config.priorities().isPresent() || config.tracksItems()
        ? new PrioritizedSelector(
            store,
            config.capacity(),
            config.priorities().orElse(new ReplayConfig.PriorityConfig(0, 0, 0)))
        : new UniformSelector(store);
  }

  /**
   * Returns the heap usage per stored step. Assumes a chunk, with a recurrent state, for every
   * fourth step. With {@code singleStepEpisodes}, each step is a chunk, and no observation is
   * shared between steps.
   */
  public static long estimateHeapBytesPerStep(
      Spaces spaces, ReplayConfig config, SampleSpec spec, boolean singleStepEpisodes) {
    RowLayout layout = new RowLayout(spaces, spec);
    return (config.onDisk()
            ? 0L
            : layout.rowBytes
                + layout.stateBytes / 4
                + (singleStepEpisodes ? layout.observationBytes : 0))
        + ProvenanceLog.ENTRY_BYTES / (singleStepEpisodes ? 1 : 4)
        + Integer.BYTES
        + Float.BYTES;
  }

  /** Stores a valid chunk that has no log position, as if it were the log's first record. */
  public long addChunk(Chunk chunk, long previousId, long version) {
    return addChunk(chunk, Provenance.fromChunk(chunk, 0, 0), previousId, version);
  }

  /**
   * Stores a valid chunk, evicting the oldest steps at capacity.
   *
   * @param provenance what {@link #purgeSteps} matches
   * @param previousId the step that precedes the chunk, or {@link #NO_STEP}
   * @param version the learner's version minus the chunk's policy lag
   * @return the {@code previousId} for the session's next chunk
   */
  public long addChunk(Chunk chunk, Provenance provenance, long previousId, long version) {
    TransitionStore.ChunkColumns columns = store.beginChunk(chunk, provenance, spec.actionMasks());
    long id = previousId;
    for (int step = 0; step < chunk.steps(); step++) {
      if (store.size() == config.capacity()) {
        selector.onStepRemoved(store.getFirstId());
        store.removeFirst();
      }
      id = store.addStep(columns, step, id);
      selector.onStepAdded(id);
    }
    if (config.tracksItems()) {
      boolean expirable = chunk.version().isPresent() && chunk.getSource() == StepSource.POLICY;
      items.addItem(store.getEndId() - chunk.steps(), chunk.steps(), version, expirable);
      items.removeBefore(store.getFirstId(), config.queue().isPresent());
    }
    return chunk.ending().endsEpisode() ? NO_STEP : id;
  }

  /**
   * Like {@link #addChunk}, for the expert buffer. The step {@code previousId} must have the same
   * source as {@code chunk}.
   */
  public long addExpertChunk(Chunk chunk, Provenance provenance, long previousId) {
    return experts.addChunk(chunk, provenance, previousId, spec.actionMasks());
  }

  /**
   * Removes the steps that {@code rule} matches, including expert steps. The other steps keep their
   * order, links and priorities, but may get new ids.
   */
  public PurgeResult purgeSteps(PurgeRule rule) {
    // An intervention is in two stores until either evicts it, and must be counted once.
    Map<Provenance, Integer> expertOnlySteps = new HashMap<>();
    StepIdMapping interventionIds = experts.interventions.purgeSteps(rule, expertOnlySteps::put);
    StepIdMapping demonstrationIds = experts.demonstrations.purgeSteps(rule, (chunk, steps) -> {});
    StepIdMapping onlineIds =
        store.purgeSteps(
            rule,
            (chunk, steps) ->
                expertOnlySteps.computeIfPresent(
                    chunk, (any, count) -> Math.max(0, count - steps)));
    items.remapSteps(onlineIds);
    selector.remapSteps(onlineIds);
    return new PurgeResult(
        expertOnlySteps.values().stream().mapToLong(count -> count).sum()
            + onlineIds.getRemovedCount()
            + demonstrationIds.getRemovedCount(),
        Stream.of(store, experts.demonstrations, experts.interventions)
            .mapToLong(TransitionStore::countStepsWithoutProvenance)
            .sum(),
        onlineIds,
        demonstrationIds,
        interventionIds);
  }

  /**
   * Removes the steps that exceed {@code staleness.max_age} at {@code version}. Call before {@link
   * #size} or {@link #canSample}.
   */
  public void expireSteps(long version) {
    if (config.maxAge().isPresent()) {
      items.expireOlderThan(version - config.maxAge().get(), selector::onStepRemoved);
    }
  }

  /** Returns the number of steps that can still be sampled, excluding the expert buffer. */
  public int size() {
    return config.tracksItems() ? items.getStepCount() : store.size();
  }

  public int getExpertSize() {
    return experts.size();
  }

  /** Returns false if expiry or dequeuing has left too few steps for a batch. */
  public boolean canSample() {
    return !config.tracksItems() || items.getStepCount() >= getMinStepsToSample();
  }

  private int getMinStepsToSample() {
    return config.queue().isPresent() ? batchSize : config.minSize();
  }

  /** Returns the minimum number of additional steps needed to sample {@code batchCount} batches. */
  public long getStepsRequiredFor(long batchCount) {
    long stepsForFirstBatch =
        config.tracksItems() ? Math.max(0, getMinStepsToSample() - items.getStepCount()) : 0;
    return config
        .queue()
        .map(queue ->
            Math.max(
                stepsForFirstBatch,
                (batchCount * batchSize - items.getRemainingUses(queue.maxUses()))
                    / queue.maxUses()))
        .orElse(stepsForFirstBatch);
  }

  /** Samples a batch. Requires {@link #canSample}, and at least one online or expert step. */
  public HostBatch sampleBatch(RandomGenerator random) {
    return sampleBatch(random, DoubleUnaryOperator.identity());
  }

  /** Samples a batch, and applies {@code rewardTransform} to each reward before any n-step sum. */
  public HostBatch sampleBatch(RandomGenerator random, DoubleUnaryOperator rewardTransform) {
    nStepReader.setRewardTransform(rewardTransform);
    if (sequenceReader.isPresent()) {
      sequenceReader.get().setRewardTransform(rewardTransform);
    }
    int expertRows =
        experts.size() == 0 ? 0 : (int) (config.experts().batchFraction() * batchSize + 1e-9);
    int onlineRows = store.size() == 0 ? 0 : batchSize - expertRows;
    if (selectedIds.length != onlineRows) {
      selectedIds = new long[onlineRows];
      weights = new float[onlineRows];
    }
    selector.selectSteps(random, selectedIds, weights);
    if (sequenceReader.isPresent()) {
      return sequenceReader.get().readBatch(selectedIds, weights);
    }
    store.prefetchRows(selectedIds);
    batch.actionMasks().clearMasks();
    System.arraycopy(selectedIds, 0, batch.ids(), 0, onlineRows);
    for (int row = 0; row < onlineRows; row++) {
      batch.weights().putFloat(row * Float.BYTES, weights[row]);
      nStepReader.readRow(store, batch, row);
    }
    for (int row = onlineRows; row < batchSize; row++) {
      batch.weights().putFloat(row * Float.BYTES, 1);
      experts.sampleRow(random, nStepReader, batch, row);
    }
    return batch;
  }

  /**
   * Reports the TD error of each row of the last batch. {@code errors} is called only if the
   * selector uses priorities.
   */
  public void updatePriorities(Supplier<float[]> errors) {
    selector.updatePriorities(
        selectedIds,
        sequenceReader.isPresent()
            ? () -> sequenceReader.get().aggregateErrors(errors.get())
            : errors);
  }

  public void fillProgress(Progress progress) {
    progress.setReplaySize(size());
    progress.setReplayCapacity(config.capacity());
    items.fillProgress(progress);
    progress.setOverflowed(progress.getOverflowed() + experts.getOverflowedSteps());
  }

  @Override
  public void saveState(Snapshot snapshot) {
    List.of(store, items, selector, experts).forEach(component -> component.saveState(snapshot));
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    store.restoreState(snapshot);
    items.restoreState(snapshot);
    evictToCapacity();
    selector.restoreState(snapshot);
    experts.restoreState(snapshot);
  }
}
