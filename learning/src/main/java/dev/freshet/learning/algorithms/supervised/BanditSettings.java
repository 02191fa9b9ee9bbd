package dev.freshet.learning.algorithms.supervised;

import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.DqnSettings;
import dev.freshet.learning.algorithms.qlearning.AbstractQAgent;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.ranking.RankingSettings;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Map;
import java.util.Optional;

/** The settings of {@code bandit}. */
public record BanditSettings(
    CommonSettings common, int actionCount, DqnSettings.Exploration exploration)
    implements Algorithm {
  /** Reads the settings of the bandit that suits the action space. */
  public static Algorithm read(Section section, Spaces spaces) {
    if (CandidateSpace.fromActionSpace(spaces.action()).isPresent()) {
      return RankingSettings.read(section, spaces);
    }
    int actionCount = AbstractQAgent.Settings.requireActionCount(section, spaces, "bandit");
    Section exploration = section.section("exploration");
    double minEpsilon = readFloor(exploration);
    // The loss involves only the action that was taken, so it needs no mask.
    SampleSpec sampleSpec = new SampleSpec(1, 0, 1).withActionMasks(false);
    return new BanditSettings(
        CommonSettings.read(section, spaces, sampleSpec, 1e-3, 256, Optional.empty()),
        actionCount,
        new DqnSettings.Exploration(
            1,
            minEpsilon,
            exploration.get("updates", Setting.count(0, Long.MAX_VALUE), 1000L),
            Optional.empty()));
  }

  /** Reads the probability that is spread uniformly over the actions. */
  public static double readFloor(Section exploration) {
    double floor = exploration.get("floor", Setting.FRACTION, 0.05);
    if (floor == 0) {
      throw exploration.error(
          "floor",
          "must be above 0, but is 0; without exploration, a change in another action's reward is never observed");
    }
    return floor;
  }

  @Override
  public double samplesPerInsert() {
    return 8;
  }

  @Override
  public Mlp policyNetwork() {
    return common.network(actionCount).withGain(0.01);
  }

  @Override
  public Map<String, Object> shape() {
    return Map.of();
  }

  @Override
  public Agent build(Trainer trainer) {
    return new Bandit(this, trainer);
  }
}
