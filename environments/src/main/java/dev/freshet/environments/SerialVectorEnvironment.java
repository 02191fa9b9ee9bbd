package dev.freshet.environments;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.random.RandomGenerator;

/** Advances Java environments sequentially, on the caller's thread. */
record SerialVectorEnvironment(List<Environment> environments) implements VectorEnvironment {
  @Override
  public int size() {
    return environments.size();
  }

  @Override
  public boolean isSynchronous() {
    return false;
  }

  @Override
  public List<Result> advance(
      List<IndexedAction> actions, List<Integer> resetIndices, RandomGenerator random) {
    List<Result> results = new ArrayList<>(size());
    for (int index : resetIndices) {
      float[] observation = environments.get(index).reset(random);
      results.add(createResult(index, true, new Environment.Step(observation, 0, false, false)));
    }
    for (IndexedAction action : actions) {
      results.add(
          createResult(
              action.index(), false, environments.get(action.index()).step(action.values())));
    }
    return results;
  }

  private Result createResult(int index, boolean isReset, Environment.Step step) {
    Environment environment = environments.get(index);
    return new Result(
        index,
        isReset,
        step,
        environment.getAllowedActions(),
        step.endsEpisode() ? environment.getEpisodeReturn() : OptionalDouble.empty(),
        step.endsEpisode() ? environment.getEpisodeInfo() : Map.of());
  }
}
