package dev.freshet.learning.outliers;

import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Outlier;
import dev.freshet.schemas.wire.OutlierReport;
import dev.freshet.schemas.wire.Progress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Limits the outliers of sampled batches, by the {@link ExtremeValues} of all admitted steps. The
 * replay buffer stores values unchanged, so a value that recurs is then trained on in full, its
 * first occurrences included. A rollback keeps the replay buffer, and therefore also this state.
 */
public final class OutlierLimiter implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "outliers";

  private static final double MIN_RETURN_WIDTH = 1;

  /** Returns change quickly during learning, and their rewards have been checked already. */
  private static final double RETURN_TOLERANCE = 100;

  /**
   * An outlier reward within this multiple of the bound's distance may be a first sparse reward,
   * and is clipped to the bound. A more distant one is probably corrupt, and gets less weight.
   */
  private static final double PLAUSIBLE_REWARD_FACTOR = 100;

  private static final int MAX_WARMUP_STEPS = 1000;
  private static final int MAX_OCCURRENCES = 64;
  private static final int MAX_REPORTED_EXAMPLES = 8;

  private final ExtremeValues rewards;
  private final ExtremeValues returns = new ExtremeValues(MIN_RETURN_WIDTH, RETURN_TOLERANCE);
  private final Map<Integer, LeafLimiter> limitersByLeafIndex = new TreeMap<>();
  private final List<Occurrence> occurrences = new ArrayList<>();
  private boolean enabled;

  /**
   * The number of steps to record before limits apply. It is above 0 only if steps were stored
   * without being recorded, which the bounds from a few new steps would not represent.
   */
  private int warmupSteps;

  public OutlierLimiter(Spaces spaces, OutlierConfig config) {
    enabled = config.clipOutliers();
    rewards = config.createRewardExtremes();
    List<Space.Leaf> leaves = spaces.observation().leaves(Column.OBSERVATION);
    for (int i = 0; i < leaves.size(); i++) {
      if (LeafLimiter.canHaveOutliers(leaves.get(i))) {
        limitersByLeafIndex.put(i, new LeafLimiter(leaves.get(i)));
      }
    }
  }

  public void setEnabled(boolean enabled) {
    this.enabled = enabled;
  }

  private boolean isActive() {
    return enabled && warmupSteps == 0;
  }

  /**
   * Records the rewards and observations of an admitted chunk.
   *
   * @param continuesEpisode whether the chunk directly follows a recorded chunk of its episode
   */
  public void recordChunk(Chunk chunk, boolean continuesEpisode) {
    warmupSteps =
        Math.clamp(
            (long) warmupSteps + (enabled ? -chunk.steps() : chunk.steps()), 0, MAX_WARMUP_STEPS);
    if (!enabled) {
      return;
    }
    ByteBuffer rewardRows = chunk.getColumnBuffer(Column.REWARD);
    for (int row = 0; row < chunk.steps(); row++) {
      float reward = rewardRows.getFloat();
      rewards.addValue(reward);
      if (rewards.isOutlier(reward)) {
        addOccurrence(Occurrence.fromChunk(Occurrence.REWARD, 0, reward, chunk, row));
      }
    }
    limitersByLeafIndex.forEach((leafIndex, limiter) ->
        limiter.recordChunk(
            chunk,
            continuesEpisode,
            (group, row, value) ->
                addOccurrence(Occurrence.fromChunk(leafIndex, group, value, chunk, row))));
  }

  /** Records the return of the episode that {@code chunk} ends. */
  public void recordReturn(Chunk chunk, double episodeReturn) {
    if (enabled) {
      returns.addValue((float) episodeReturn);
      if (returns.isOutlier(episodeReturn)) {
        addOccurrence(
            Occurrence.fromChunk(
                Occurrence.RETURN, 0, (float) episodeReturn, chunk, chunk.steps()));
      }
    }
  }

  /** Adds an occurrence, and at capacity discards the one that is closest to being accepted. */
  private void addOccurrence(Occurrence occurrence) {
    occurrences.add(occurrence);
    if (occurrences.size() > MAX_OCCURRENCES) {
      occurrences.remove(
          occurrences.stream().min(Comparator.comparingDouble(this::getDistance)).orElseThrow());
    }
  }

  /** Returns the distance of a value from its recurring range, in widths of that range. */
  private double getDistance(Occurrence occurrence) {
    ExtremeValues extremes = getExtremes(occurrence);
    return Math.abs(occurrence.value() - extremes.clampToRange(occurrence.value()))
        / extremes.getWidth();
  }

  private ExtremeValues getExtremes(Occurrence occurrence) {
    return switch (occurrence.series()) {
      case Occurrence.REWARD -> rewards;
      case Occurrence.RETURN -> returns;
      default -> getLeafLimiter(occurrence).getExtremes(occurrence.group());
    };
  }

  private LeafLimiter getLeafLimiter(Occurrence occurrence) {
    return requireNonNull(limitersByLeafIndex.get(occurrence.series()));
  }

  /** Returns whether any reward of the chunk is an outlier at present. */
  public boolean hasOutlierReward(Chunk chunk) {
    for (ByteBuffer rows = chunk.getColumnBuffer(Column.REWARD);
        isActive() && rows.hasRemaining(); ) {
      if (rewards.isOutlier(rows.getFloat())) {
        return true;
      }
    }
    return false;
  }

  public boolean isOutlierReturn(double episodeReturn) {
    return isActive() && returns.hasMinSampleSize() && returns.isOutlier(episodeReturn);
  }

  /** Returns the reward to train on. An outlier stays beyond all recurring rewards. */
  public double limitReward(double reward) {
    if (!rewards.isOutlier(reward) || !isActive()) {
      return reward;
    }
    double nearest = rewards.clampToRange(reward);
    double bound = rewards.clampToBounds(reward);
    return (reward - nearest) / (bound - nearest) <= PLAUSIBLE_REWARD_FACTOR
        ? bound
        : nearest + Math.copySign(rewards.getWidth(), reward - nearest);
  }

  /** Limits the first {@code rowCount} rows of each observation leaf in place. */
  public void limitObservations(List<ByteBuffer> leaves, int rowCount) {
    if (isActive()) {
      limitersByLeafIndex.forEach(
          (leafIndex, limiter) -> limiter.limitRows(leaves.get(leafIndex), rowCount));
    }
  }

  /** Reports the values that are outliers at present, if there are any. */
  public void fillProgress(Progress progress) {
    long count =
        Stream.concat(
                Stream.of(rewards, returns),
                limitersByLeafIndex.values().stream().flatMap(LeafLimiter::getAffectedExtremes))
            .filter(ExtremeValues::hasMinSampleSize)
            .mapToLong(ExtremeValues::countOutliers)
            .sum();
    if (isActive() && count > 0) {
      progress.setOutliers(
          new OutlierReport(
              count,
              occurrences.stream()
                  .filter(occurrence -> getExtremes(occurrence).hasMinSampleSize())
                  .filter(occurrence -> getExtremes(occurrence).isOutlier(occurrence.value()))
                  .sorted(Comparator.comparingDouble(this::getDistance).reversed())
                  .limit(MAX_REPORTED_EXAMPLES)
                  .map(this::toOutlier)
                  .toList()));
    }
  }

  private Outlier toOutlier(Occurrence occurrence) {
    ExtremeValues extremes = getExtremes(occurrence);
    Outlier outlier = new Outlier();
    switch (occurrence.series()) {
      case Occurrence.RETURN -> outlier.setColumn("return");
      case Occurrence.REWARD -> {
        outlier.setColumn(Column.REWARD.name());
        outlier.setReplacement((float) limitReward(occurrence.value()));
      }
      default -> {
        outlier.setColumn(getLeafLimiter(occurrence).formatName(occurrence.group()));
        outlier.setReplacement((float) extremes.clampToRange(occurrence.value()));
      }
    }
    outlier.setValue(occurrence.value());
    outlier.setLow(extremes.getLow());
    outlier.setHigh(extremes.getHigh());
    outlier.setActor(occurrence.actor());
    outlier.setEpisode(occurrence.episode());
    outlier.setStep(occurrence.step());
    return outlier;
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeInt(warmupSteps);
          rewards.writeTo(out);
          returns.writeTo(out);
          for (LeafLimiter limiter : limitersByLeafIndex.values()) {
            limiter.writeTo(out);
          }
          out.writeInt(occurrences.size());
          for (Occurrence occurrence : occurrences) {
            occurrence.writeTo(out);
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    if (!snapshot.sections().containsKey(SECTION)) {
      // The checkpoint was written by a release without outlier protection.
      warmupSteps = MAX_WARMUP_STEPS;
      return;
    }
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          warmupSteps = in.readInt();
          rewards.readFrom(in);
          returns.readFrom(in);
          for (LeafLimiter limiter : limitersByLeafIndex.values()) {
            limiter.readFrom(in);
          }
          for (int count = in.readInt(); count > 0; count--) {
            occurrences.add(Occurrence.readFrom(in));
          }
        });
  }
}
