package dev.freshet.runtime.sweep;

import java.util.ArrayList;
import java.util.List;

/**
 * The rounds of successive halving (Jamieson and Talwalkar, 2016). After each round, the best
 * {@code 1/factor} of the settings continue, to {@code factor} times as many steps. The last round
 * trains one setting to its full budget.
 *
 * @param factor at least 2, or 1 for a single round that eliminates nothing
 * @param settingCount the number of settings in the first round
 */
public record SuccessiveHalving(int factor, int settingCount) {
  /** Returns the number of settings in each round. */
  public List<Integer> getRoundSizes() {
    List<Integer> sizes = new ArrayList<>(List.of(settingCount));
    while (factor > 1 && sizes.getLast() > 1) {
      sizes.add(Math.ceilDiv(sizes.getLast(), factor));
    }
    return sizes;
  }

  /** Returns the total number of steps that a trial has at the end of {@code round}, from 0. */
  public long getStepLimit(int round, long fullSteps) {
    long steps = fullSteps;
    for (int laterRound = round + 1; laterRound < getRoundSizes().size(); laterRound++) {
      steps = Math.ceilDiv(steps, factor);
    }
    return steps;
  }
}
