package dev.freshet.learning.replay;

import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.learning.replay.storage.RowLayout;
import dev.freshet.learning.replay.storage.TransitionStore;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.Optional;
import java.util.random.RandomGenerator;

/**
 * Stores demonstrations and interventions, which the policy's steps never evict. At capacity, the
 * oldest intervention is evicted. Only a demonstration can evict a demonstration.
 */
final class ExpertBuffer implements Saveable {
  // Section names, persisted in checkpoints.
  private static final String DEMONSTRATIONS_SECTION = "demonstrations";
  private static final String INTERVENTIONS_SECTION = "interventions";

  private final int capacity;
  final TransitionStore demonstrations;
  final TransitionStore interventions;

  ExpertBuffer(RowLayout layout, Optional<PageFile> pageFile, int capacity) {
    this.capacity = capacity;
    demonstrations = new TransitionStore(DEMONSTRATIONS_SECTION, layout, pageFile);
    interventions = new TransitionStore(INTERVENTIONS_SECTION, layout, pageFile);
  }

  int size() {
    return demonstrations.size() + interventions.size();
  }

  /** Returns the number of demonstration steps evicted for lack of capacity. */
  long getOverflowedSteps() {
    return demonstrations.getEvictedCount();
  }

  /**
   * Like {@link ReplayBuffer#addChunk}. The step {@code previousId} must have the same source as
   * {@code chunk}.
   */
  long addChunk(Chunk chunk, Provenance provenance, long previousId, boolean keepMasks) {
    TransitionStore store = chunk.isDemonstration() ? demonstrations : interventions;
    TransitionStore.ChunkColumns columns = store.beginChunk(chunk, provenance, keepMasks);
    long id = previousId;
    for (int step = 0; step < chunk.steps(); step++) {
      id = store.addStep(columns, step, id);
      evictToCapacity();
    }
    return chunk.ending().endsEpisode() ? TransitionStore.NONE : id;
  }

  private void evictToCapacity() {
    while (size() > capacity) {
      (interventions.size() > 0 ? interventions : demonstrations).removeFirst();
    }
  }

  /** Fills {@code row} of the batch with an n-step transition from a uniformly sampled step. */
  void sampleRow(RandomGenerator random, NStepReader reader, HostBatch batch, int row) {
    int index = random.nextInt(size());
    boolean isDemonstration = index < demonstrations.size();
    batch.ids()[row] =
        isDemonstration
            ? demonstrations.getFirstId() + index
            : interventions.getEndId() - (size() - index);
    reader.readRow(isDemonstration ? demonstrations : interventions, batch, row);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    demonstrations.saveState(snapshot);
    interventions.saveState(snapshot);
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    demonstrations.restoreState(snapshot);
    interventions.restoreState(snapshot);
    evictToCapacity();
  }
}
