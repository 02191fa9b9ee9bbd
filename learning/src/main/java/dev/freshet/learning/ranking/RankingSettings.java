package dev.freshet.learning.ranking;

import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.EncoderConfig;
import dev.freshet.learning.algorithms.LearningRateSchedule;
import dev.freshet.learning.algorithms.supervised.BanditSettings;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.nn.Activation;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.policy.action.RankingSelector;
import dev.freshet.policy.ranking.CrossLayout;
import dev.freshet.policy.ranking.RankingParameters;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The settings of {@code bandit} with {@code action.candidates}. It has no network, so a learner
 * runs a {@link RankingRegression} instead of an {@link Agent}.
 *
 * @param maxWeights the limit on the number of stored weights
 * @param halfLife the number of steps after which a step's evidence counts half
 */
public record RankingSettings(
    CommonSettings common, RankingSelector selector, int maxWeights, long halfLife)
    implements Algorithm {
  public static RankingSettings read(Section section, Spaces spaces) {
    CrossLayout layout;
    try {
      layout = new CrossLayout(spaces);
    } catch (InputException e) {
      throw section.getRoot().error("action", "is too large: " + e.getMessage());
    }
    if (!(spaces.observation() instanceof Space.Parts
        && layout.candidateSpace instanceof Space.Parts)) {
      throw section
          .getRoot()
          .section("action")
          .error(
              "candidates",
              "and observation must both have named parts, such as {embedding: {shape: [8]}}");
    }
    Section exploration = section.section("exploration");
    return new RankingSettings(
        new CommonSettings(
            new SampleSpec(1, 0, 1).withActionMasks(false),
            new LearningRateSchedule(0, "constant", 0, 0, 0),
            Optimizer.Regularization.NONE,
            section.get("batch_size", Setting.integer(1, 1 << 16), 16),
            List.of(),
            Activation.RELU,
            /* orthogonalInit= */ false,
            new EncoderConfig(List.of(), false, 0, Map.of(), Optional.empty(), 0)),
        new RankingSelector(
            exploration.get("optimism", Setting.number(0, 100), 1.0),
            exploration.get("temperature", Setting.number(0.001, 100), 0.1),
            BanditSettings.readFloor(exploration)),
        section.get("max_weights", Setting.integer(100, 4_000_000), 500_000),
        section.get("half_life", Setting.count(1000, Long.MAX_VALUE), 2_000_000L));
  }

  @Override
  public double samplesPerInsert() {
    return 1;
  }

  @Override
  public boolean usesEachStepOnce() {
    return true;
  }

  /** A regression on rewards does not depend on the policy that chose the candidates. */
  @Override
  public long maxLag() {
    return Integer.MAX_VALUE;
  }

  @Override
  public Mlp policyNetwork() {
    return new Mlp(1, List.of(), 1);
  }

  @Override
  public long getPublishedParameterCount() {
    return (long) maxWeights * RankingParameters.FLOATS_PER_WEIGHT;
  }

  @Override
  public Map<String, Object> shape() {
    return Map.of();
  }

  @Override
  public Agent build(Trainer trainer) {
    throw new UnsupportedOperationException("a bandit with candidates has no agent");
  }
}
