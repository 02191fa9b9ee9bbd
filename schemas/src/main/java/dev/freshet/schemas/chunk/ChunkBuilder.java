package dev.freshet.schemas.chunk;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.io.ByteArrayOutputStream;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Accumulates a session's steps into chunks with consecutive sequence numbers. A chunk is emitted
 * when it is full, an episode ends, the policy version or step source changes, or a step's
 * observation or action mask differs from the one that the previous step led to. Not thread-safe.
 */
public final class ChunkBuilder {
  /**
   * The default chunk length: small enough that the updates for one chunk do not delay a
   * checkpoint.
   */
  public static final int DEFAULT_STEPS = 32;

  private static final float[] NO_STATE = {};
  private static final int TARGET_BYTES = 512 << 10;
  private static final int MAX_MASK_BYTES = 128 << 10;

  private final Consumer<Chunk> sink;
  private final Space actionSpace;
  private final int maxSteps;
  private final ColumnPacker observations;
  private final ColumnPacker actions;
  private final ColumnPacker rewards;
  private final ColumnPacker logProbs;
  private final ByteArrayOutputStream masks = new ByteArrayOutputStream();
  private byte @Nullable [] lastNextMask;
  private float[] lastObservation = new float[0];
  private float[] initialState = NO_STATE;
  private OptionalLong version = OptionalLong.empty();
  private Optional<String> label = Optional.empty();
  private boolean hasLogProbs;
  private StepSource source = StepSource.POLICY;
  private SessionState session;
  private int stepCount;

  /** The sequence number and running episode totals of one session. */
  public static final class SessionState {
    private final Chunk.Origin origin;
    private long sequence;
    private long episode;
    private double episodeReturn;
    private long episodeSteps;

    public SessionState(Chunk.Origin origin) {
      this.origin = origin;
    }

    /** Writes the session id and the counters. The format is persisted in checkpoints. */
    public void writeState(DataOutput out) throws IOException {
      out.writeUTF(origin.session());
      out.writeLong(sequence);
      out.writeLong(episode);
      out.writeDouble(episodeReturn);
      out.writeLong(episodeSteps);
    }

    /** Reads what {@link #writeState} wrote, as a session of {@code policy} and {@code actor}. */
    public static SessionState readState(DataInput in, String policy, String actor)
        throws IOException {
      SessionState session = new SessionState(new Chunk.Origin(policy, actor, in.readUTF()));
      session.sequence = in.readLong();
      session.episode = in.readLong();
      session.episodeReturn = in.readDouble();
      session.episodeSteps = in.readLong();
      return session;
    }

    private void startNextEpisode() {
      episode++;
      episodeReturn = 0;
      episodeSteps = 0;
    }
  }

  /**
   * One environment transition, with the action in the environment's units.
   *
   * @param logProb the action's log-probability, or NaN if unknown
   * @param allowed the indices of the actions allowed at {@code observation}, or null for no mask
   * @param nextAllowed the same for {@code nextObservation}, or null if unknown. The episode's next
   *     step supplies an unknown mask. It may be empty if the step ends the episode.
   */
  public record Step(
      float[] observation,
      float[] action,
      float logProb,
      double reward,
      float[] nextObservation,
      boolean terminated,
      boolean truncated,
      StepSource source,
      int @Nullable [] allowed,
      int @Nullable [] nextAllowed) {
    public Step(
        float[] observation,
        float[] action,
        float logProb,
        double reward,
        float[] nextObservation,
        boolean terminated,
        boolean truncated,
        StepSource source) {
      this(
          observation,
          action,
          logProb,
          reward,
          nextObservation,
          terminated,
          truncated,
          source,
          null,
          null);
    }

    public Step(
        float[] observation,
        float[] action,
        float logProb,
        double reward,
        float[] nextObservation,
        boolean terminated,
        boolean truncated) {
      this(
          observation,
          action,
          logProb,
          reward,
          nextObservation,
          terminated,
          truncated,
          StepSource.POLICY);
    }

    /** Returns a copy whose masks are {@code newAllowed} and {@code newNextAllowed}. */
    public Step withMasks(int @Nullable [] newAllowed, int @Nullable [] newNextAllowed) {
      return new Step(
          observation,
          action,
          logProb,
          reward,
          nextObservation,
          terminated,
          truncated,
          source,
          newAllowed,
          newNextAllowed);
    }
  }

  public ChunkBuilder(Chunk.Origin origin, Spaces spaces, int maxSteps, Consumer<Chunk> sink) {
    session = new SessionState(origin);
    this.sink = sink;
    actionSpace = spaces.action();
    this.maxSteps = limitStepCount(spaces, maxSteps);
    observations =
        new ColumnPacker(Column.OBSERVATION, spaces.observationColumns(), this.maxSteps + 1);
    actions = new ColumnPacker(Column.ACTION, spaces.actionColumns(), this.maxSteps);
    rewards = new ColumnPacker("a reward", List.of(Column.REWARD), this.maxSteps);
    logProbs = new ColumnPacker("a log-probability", List.of(Column.LOG_PROB), this.maxSteps);
  }

  private static int limitStepCount(Spaces spaces, int maxSteps) {
    long stepBytes = sumRowBytes(spaces.observationColumns()) + sumRowBytes(spaces.actionColumns());
    return (int) Math.max(1, Math.min(maxSteps, TARGET_BYTES / stepBytes));
  }

  private static long sumRowBytes(List<Column> columns) {
    return columns.stream().mapToLong(Column::getRowBytes).sum();
  }

  /**
   * Returns the bytes of observations and actions in an actor's largest chunk. That is under 1 MiB,
   * unless one step or one ranking is too large, because neither can be split.
   */
  public static long computeMaxChunkBytes(Spaces spaces) {
    boolean ranks = CandidateSpace.fromActionSpace(spaces.action()).isPresent();
    int stepCount = ranks ? CandidateSpace.MAX_POSITIONS : limitStepCount(spaces, DEFAULT_STEPS);
    return (ranks ? CandidateSpace.MAX_ELEMENTS * Float.BYTES : 0)
        + (stepCount + 1) * sumRowBytes(spaces.observationColumns())
        + stepCount * sumRowBytes(spaces.actionColumns());
  }

  /** Flushes, then assigns subsequent steps to {@code newSession} under {@code episodeLabel}. */
  public void switchSession(SessionState newSession, String episodeLabel) {
    switchSession(newSession);
    label = Optional.of(episodeLabel);
  }

  /** Flushes, then assigns subsequent steps to {@code newSession}, with no label. */
  public void switchSession(SessionState newSession) {
    flush();
    session = newSession;
    label = Optional.empty();
  }

  /**
   * Flushes, and consumes the sequence number of a step that cannot be added. The steps around it
   * are then not linked, and its episode has no totals.
   *
   * @return a chunk of one step with no columns, which a learner counts as invalid
   */
  public Chunk skipStep(boolean endsEpisode) {
    flush();
    Chunk placeholder =
        new Chunk(
            session.origin,
            session.sequence++,
            session.episode,
            label,
            OptionalLong.empty(),
            1,
            Chunk.Ending.CONTINUES,
            Map.of());
    session.episodeReturn = Double.NaN;
    if (endsEpisode) {
      session.startNextEpisode();
    }
    return placeholder;
  }

  /** Appends {@code step}. If an array does not match its columns, throws and appends nothing. */
  public void addStep(Step step, OptionalLong actingVersion) {
    addStep(step, actingVersion, NO_STATE);
  }

  /**
   * Appends a step of a recurrent policy, whose state before the step was {@code recurrentState}.
   */
  public void addStep(Step step, OptionalLong actingVersion, float[] recurrentState) {
    observations.validateRow(step.observation());
    observations.validateRow(step.nextObservation());
    actions.validateRow(step.action());
    byte[] mask =
        step.allowed() == null ? null : ActionMask.encodeMask(actionSpace, step.allowed());
    byte[] nextMask = encodeNextMask(step);
    if (!actingVersion.equals(version)
        || step.source() != source
        || hasLogProbs == Float.isNaN(step.logProb())
        || (masks.size() > 0) != (mask != null)
        || (lastNextMask != null && !Arrays.equals(mask, lastNextMask))
        || !Arrays.equals(step.observation(), lastObservation)) {
      flush();
    }
    if (stepCount == 0) {
      version = actingVersion;
      initialState = recurrentState;
      source = step.source();
      hasLogProbs = !Float.isNaN(step.logProb());
      observations.appendRow(step.observation());
    }
    observations.appendRow(step.nextObservation());
    actions.appendRow(step.action());
    rewards.appendRow((float) step.reward());
    logProbs.appendRow(step.logProb());
    if (mask != null) {
      masks.writeBytes(mask);
    }
    lastNextMask = nextMask;
    lastObservation = step.nextObservation().clone();
    stepCount++;
    session.episodeSteps++;
    session.episodeReturn += step.reward();
    if (step.terminated() || step.truncated()) {
      // A non-finite reward invalidates only its own chunk, so the totals are omitted here.
      Chunk.Totals totals =
          Float.isFinite((float) session.episodeReturn)
              ? new Chunk.Totals(session.episodeReturn, session.episodeSteps)
              : null;
      emitChunk(new Chunk.Ending(step.terminated(), step.truncated(), totals));
      session.startNextEpisode();
    } else if (stepCount == maxSteps || masks.size() >= MAX_MASK_BYTES) {
      flush();
    }
  }

  /** Returns the mask of the next observation, or null if it is unknown or no action follows. */
  private byte @Nullable [] encodeNextMask(Step step) {
    int[] nextAllowed = step.nextAllowed();
    if (nextAllowed == null || step.terminated() || (step.truncated() && nextAllowed.length == 0)) {
      return null;
    }
    return ActionMask.encodeMask(actionSpace, nextAllowed);
  }

  /**
   * Overrides the episode's accumulated return, for episodes whose return is not the sum of
   * rewards.
   */
  public void setEpisodeReturn(double episodeReturn) {
    session.episodeReturn = episodeReturn;
  }

  /** Returns the index of the episode to which the next step belongs. */
  public long getEpisodeIndex() {
    return session.episode;
  }

  /** Emits the buffered steps as a chunk, if there are any. */
  public void flush() {
    if (stepCount > 0) {
      emitChunk(Chunk.Ending.CONTINUES);
    }
  }

  private void emitChunk(Chunk.Ending ending) {
    Map<Column, byte[]> columns = new LinkedHashMap<>();
    for (ColumnPacker packer : List.of(observations, actions, rewards, logProbs)) {
      packer.drainTo(columns);
    }
    if (!hasLogProbs) {
      columns.remove(Column.LOG_PROB);
    }
    if (masks.size() > 0) {
      columns.put(ActionMask.getColumn(actionSpace), masks.toByteArray());
      masks.reset();
    }
    if (lastNextMask != null) {
      columns.put(ActionMask.getNextColumn(actionSpace), lastNextMask);
    }
    if (initialState.length > 0) {
      ColumnPacker statePacker =
          new ColumnPacker("a state", List.of(Column.forRecurrentState(initialState.length)), 1);
      statePacker.appendRow(initialState);
      statePacker.drainTo(columns);
    }
    Chunk chunk =
        new Chunk(
            session.origin,
            session.sequence,
            session.episode,
            label,
            version,
            stepCount,
            ending,
            columns);
    session.sequence += stepCount;
    stepCount = 0;
    sink.accept(source == StepSource.POLICY ? chunk : chunk.withSource(source));
  }
}
