package dev.freshet.environments;

import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The sub-environments of one actor, which advance in one call. Not thread-safe. */
interface VectorEnvironment {
  /** The action of the sub-environment at {@code index}. */
  record IndexedAction(int index, float[] values) {}

  /**
   * A transition of the sub-environment at {@code index} or, if {@code isReset}, the first
   * observation of its episode.
   *
   * @param allowed see {@link Environment#getAllowedActions}
   * @param episodeReturn see {@link Environment#getEpisodeReturn}
   * @param episodeInfo see {@link Environment#getEpisodeInfo}
   */
  record Result(
      int index,
      boolean isReset,
      Environment.Step step,
      int @Nullable [] allowed,
      OptionalDouble episodeReturn,
      Map<String, ?> episodeInfo) {}

  /** Returns the number of sub-environments. */
  int size();

  /**
   * Returns whether all sub-environments step together, so that one that is given no action loses
   * its episode. Such an environment may also report a reset before or after it is requested.
   */
  boolean isSynchronous();

  /**
   * Resets the sub-environments at {@code resetIndices}, and steps those in {@code actions}.
   *
   * @param random the source of the new episodes' randomness
   * @return the results, in chronological order for each sub-environment
   */
  List<Result> advance(
      List<IndexedAction> actions, List<Integer> resetIndices, RandomGenerator random);
}
