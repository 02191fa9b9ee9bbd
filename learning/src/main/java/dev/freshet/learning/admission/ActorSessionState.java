package dev.freshet.learning.admission;

import dev.freshet.learning.replay.PurgeResult;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.stats.ValidationSet;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.state.SnapshotSectionInput;
import java.io.DataOutput;
import java.io.IOException;

/**
 * The received sequence numbers of one actor session, and its episode's position in the replay
 * buffer.
 */
public final class ActorSessionState {
  public final SequenceTracker sequenceTracker;

  /** The discounted sum of the current episode's rewards so far. */
  public double discountedReturn;

  private long lastStepId = ReplayBuffer.NO_STEP;
  private long nextSequence;
  private long episode = Long.MIN_VALUE;
  private boolean heldOut;

  /** The id of the session's last step in the expert buffer, if that is its most recent step. */
  private long lastExpertStepId = ReplayBuffer.NO_STEP;

  private boolean lastWasDemonstration;
  private long lastIntervenedEpisode = Long.MIN_VALUE;

  /** The last episode in which a reward was an outlier on arrival. */
  public long lastOutlierEpisode = Long.MIN_VALUE;

  ActorSessionState(SequenceTracker sequenceTracker) {
    this.sequenceTracker = sequenceTracker;
  }

  /**
   * Stores a chunk, linked to the session's last stored step if the two are consecutive. Returns
   * false if its episode belongs to the validation set.
   */
  public boolean storeChunk(
      Chunk chunk,
      Provenance provenance,
      long version,
      ReplayBuffer replay,
      ValidationSet validationSet) {
    StepSource source = chunk.getSource();
    boolean demonstration = source == StepSource.DEMONSTRATION;
    if (!continuesEpisode(chunk) || demonstration != lastWasDemonstration) {
      lastStepId = ReplayBuffer.NO_STEP;
      lastExpertStepId = ReplayBuffer.NO_STEP;
    }
    if (chunk.episode() != episode) {
      episode = chunk.episode();
      discountedReturn = 0;
      heldOut = !demonstration && validationSet.assignNextEpisode();
    }
    // Interventions are also stored with their episode, so that n-step returns span them.
    if (!demonstration) {
      lastStepId =
          (heldOut ? validationSet.replay : replay)
              .addChunk(chunk, provenance, lastStepId, version);
    }
    lastExpertStepId =
        source == StepSource.POLICY || heldOut
            ? ReplayBuffer.NO_STEP
            : replay.addExpertChunk(chunk, provenance, lastExpertStepId);

    lastWasDemonstration = demonstration;
    nextSequence = chunk.sequence() + chunk.steps();
    return !heldOut;
  }

  /** Follows the session's last step to its new id, or unlinks it if the purge removed it. */
  public void remapSteps(PurgeResult replay, PurgeResult validationSet) {
    lastStepId = (heldOut ? validationSet : replay).onlineIds().getNewId(lastStepId);
    lastExpertStepId =
        (lastWasDemonstration ? replay.demonstrationIds() : replay.interventionIds())
            .getNewId(lastExpertStepId);
  }

  /** Returns whether {@code chunk} directly follows the last stored chunk in its episode. */
  public boolean continuesEpisode(Chunk chunk) {
    return chunk.episode() == episode && chunk.sequence() == nextSequence;
  }

  /**
   * Records whether the chunk came from an expert. Call for every chunk, including rejected ones.
   */
  void recordStepSource(Chunk chunk) {
    lastIntervenedEpisode =
        chunk.getSource() == StepSource.POLICY
            ? lastIntervenedEpisode
            : Math.max(lastIntervenedEpisode, chunk.episode());
  }

  /** Returns whether any step of the episode came from a source other than the policy. */
  public boolean hasInterventions(long episodeNumber) {
    return episodeNumber == lastIntervenedEpisode;
  }

  void writeTo(DataOutput out) throws IOException {
    sequenceTracker.writeState(out);
    out.writeLong(lastStepId);
    out.writeLong(nextSequence);
    out.writeLong(episode);
    out.writeBoolean(heldOut);
    out.writeLong(lastExpertStepId);
    out.writeBoolean(lastWasDemonstration);
    out.writeLong(lastIntervenedEpisode);
    out.writeDouble(discountedReturn);
    out.writeLong(lastOutlierEpisode);
  }

  static ActorSessionState readFrom(SnapshotSectionInput in) throws IOException {
    ActorSessionState session = new ActorSessionState(SequenceTracker.readState(in));
    session.lastStepId = in.readLong();
    session.nextSequence = in.readLong();
    session.episode = in.readLong();
    session.heldOut = in.readBoolean();
    session.lastExpertStepId = in.readLong();
    session.lastWasDemonstration = in.readBoolean();
    session.lastIntervenedEpisode = in.readLong();
    session.discountedReturn = in.readDouble();
    if (in.getFormatVersion() >= 2) {
      session.lastOutlierEpisode = in.readLong();
    }
    return session;
  }
}
