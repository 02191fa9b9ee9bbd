package dev.freshet.learning.stats;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import java.util.BitSet;

/**
 * Counts the steps that came from an expert (demonstrations and interventions) rather than from the
 * policy.
 */
public final class InterventionStats implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "assistance";

  /** The intervention rate is computed over this many of the most recent actor steps. */
  private static final int RATE_WINDOW_STEPS = 1000;

  private final BitSet recentInterventions = new BitSet();
  private long actorSteps;
  private long interventionSteps;
  private long demonstrationSteps;

  /** Call for each valid chunk that is not a duplicate. */
  public void recordChunk(Chunk chunk) {
    StepSource source = chunk.getSource();
    if (source == StepSource.DEMONSTRATION) {
      demonstrationSteps += chunk.steps();
      return;
    }
    interventionSteps += source == StepSource.INTERVENTION ? chunk.steps() : 0;
    for (int step = 0; step < chunk.steps(); step++) {
      recentInterventions.set(
          (int) (actorSteps++ % RATE_WINDOW_STEPS), source == StepSource.INTERVENTION);
    }
  }

  public void fillProgress(Progress progress) {
    progress.setDemonstrations(demonstrationSteps);
    progress.setInterventions(interventionSteps);
    progress.setInterventionRate(
        recentInterventions.cardinality()
            / (double) Math.max(1, Math.min(actorSteps, RATE_WINDOW_STEPS)));
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(actorSteps);
          out.writeLong(interventionSteps);
          out.writeLong(demonstrationSteps);
          Snapshot.writeBytes(out, recentInterventions.toByteArray());
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          actorSteps = in.readLong();
          interventionSteps = in.readLong();
          demonstrationSteps = in.readLong();
          recentInterventions.or(BitSet.valueOf(Snapshot.readBytes(in)));
        });
  }
}
