package dev.freshet.learning.algorithms.qlearning;

import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.EncoderConfig;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.learning.replay.SequenceSpec;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Optional;

/**
 * The settings of {@code r2d2}.
 *
 * @param rescale whether the network outputs rescaled values; see {@link ValueRescaling}
 * @param rescaleTargets whether the loss compares those outputs with rescaled TD targets, as in the
 *     paper. The mean of rescaled targets undervalues rare, large rewards.
 */
public record R2d2Settings(
    CommonSettings common,
    Mlp policyNetwork,
    boolean dueling,
    boolean rescale,
    boolean rescaleTargets,
    long targetInterval,
    ActionSelector.EpsilonLadder exploration)
    implements AbstractQAgent.Settings {
  public static R2d2Settings read(Section section, Spaces spaces) {
    int actionCount = AbstractQAgent.Settings.requireActionCount(section, spaces, "r2d2");
    SequenceSpec sequenceSpec =
        new SequenceSpec(
            section.get("sequence_length", Setting.integer(1, 1024), 40),
            section.get("burn_in", Setting.integer(0, 1024), 20),
            2 * EncoderConfig.readLstmSize(section, Optional.of(128)),
            false);
    SampleSpec sampleSpec =
        new SampleSpec(
            section.get("n_step", Setting.integer(1, 64), 5),
            section.get("gamma", Setting.FRACTION, 0.997),
            1,
            Optional.of(sequenceSpec));
    boolean rescaleTargets = AbstractQAgent.Settings.readRobustLossFlag(section, "rescaled_mse");
    CommonSettings common =
        CommonSettings.read(
            section,
            spaces,
            sampleSpec,
            5e-4,
            32,
            rescaleTargets ? Optional.of(40.0) : Optional.empty());
    boolean dueling = section.get("dueling", Setting.FLAG, true);
    Section epsilon = section.section("epsilon");
    return new R2d2Settings(
        common,
        common.network(actionCount + (dueling ? 1 : 0)),
        dueling,
        section.get("rescale", Setting.FLAG, true),
        rescaleTargets,
        section.get("target_update_interval", Setting.count(1, Long.MAX_VALUE), 200L),
        new ActionSelector.EpsilonLadder(
            epsilon.get("highest", Setting.FRACTION, 0.4),
            epsilon.get("spread", Setting.NOT_NEGATIVE, 7.0)));
  }

  @Override
  public double samplesPerInsert() {
    return 0.5;
  }

  @Override
  public Agent build(Trainer trainer) {
    return new R2d2(this, trainer);
  }
}
