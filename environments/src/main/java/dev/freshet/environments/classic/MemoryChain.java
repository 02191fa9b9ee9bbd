package dev.freshet.environments.classic;

import dev.freshet.schemas.Space;
import java.util.random.RandomGenerator;

/**
 * A memory task: the first observation contains a cue, and the last action earns 1 if it matches
 * the cue and -1 otherwise (Osband et al., "Behaviour Suite for Reinforcement Learning", 2020). The
 * second observation element is the elapsed time. A feed-forward policy has expected return 0.
 */
public final class MemoryChain extends ClassicControl {
  private static final int LENGTH = 20;

  public MemoryChain() {
    super(2, new Space.Discrete(2), Integer.MAX_VALUE);
  }

  @Override
  double[] sampleInitialState(RandomGenerator random) {
    return new double[] {random.nextBoolean() ? 1 : -1, 0};
  }

  @Override
  double advanceState(double[] state, float action) {
    state[1]++;
    return isTerminal(state) ? state[0] * (2 * action - 1) : 0;
  }

  @Override
  boolean isTerminal(double[] state) {
    return state[1] == LENGTH;
  }

  @Override
  double[] computeObservation(double[] state) {
    return new double[] {state[1] == 0 ? state[0] : 0, state[1] / LENGTH};
  }
}
