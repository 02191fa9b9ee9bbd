package dev.freshet.learning.algorithms;

import dev.freshet.learning.algorithms.qlearning.AbstractQAgent;
import dev.freshet.learning.algorithms.qlearning.Dqn;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Optional;
import java.util.function.Function;

/**
 * The settings of {@code dqn}.
 *
 * @param huber whether the built-in loss is the Huber loss instead of the mean squared error
 * @param loss a custom loss, which replaces the built-in one
 */
public record DqnSettings(
    CommonSettings common,
    Mlp policyNetwork,
    boolean doubleQ,
    boolean dueling,
    long targetInterval,
    Exploration exploration,
    boolean huber,
    Optional<Function<Trainer, DqnLoss>> loss)
    implements AbstractQAgent.Settings {
  /**
   * Epsilon decays linearly from {@code start} to {@code end} over the first {@code updates}
   * updates. {@code fineTuningStart} replaces a {@code start} of 1 in a run that has an initial
   * policy.
   */
  public record Exploration(
      double start, double end, long updates, Optional<Double> fineTuningStart) {
    static Exploration read(Section algorithm) {
      Section epsilon = algorithm.section("epsilon");

      double start = epsilon.get("start", Setting.FRACTION, 1.0);
      double end = epsilon.get("end", Setting.FRACTION, 0.04);
      return new Exploration(
          start,
          end,
          epsilon.get("updates", Setting.count(0, Long.MAX_VALUE), 4000L),
          algorithm
              .section("fine_tuning")
              .getWithPreviousDefault(
                  "epsilon", Setting.FRACTION.orNone(), Optional.of(end), Optional.empty()));
    }

    public double getEpsilon(long version, boolean isFineTuning) {
      double first = isFineTuning && start == 1 ? fineTuningStart.orElse(start) : start;
      return version >= updates ? end : first + (end - first) * (double) version / (double) updates;
    }
  }

  public static DqnSettings read(Section section, Spaces spaces) {
    int actionCount = AbstractQAgent.Settings.requireActionCount(section, spaces, "dqn");
    boolean huber = AbstractQAgent.Settings.readRobustLossFlag(section, "huber");
    CommonSettings common =
        CommonSettings.read(
            section,
            spaces,
            CommonSettings.returns(section),
            1e-3,
            64,
            huber ? Optional.of(10.0) : Optional.empty());
    boolean doubleQ = section.get("double", Setting.FLAG, true);
    boolean dueling = section.get("dueling", Setting.FLAG, false);
    long interval = section.get("target_update_interval", Setting.count(1, Long.MAX_VALUE), 128L);
    Exploration exploration = Exploration.read(section);
    Mlp network = common.network(actionCount + (dueling ? 1 : 0));
    return new DqnSettings(
        common, network, doubleQ, dueling, interval, exploration, huber, Optional.empty());
  }

  /**
   * Returns these settings with a custom loss.
   *
   * @param lossFactory creates the loss, once for each trainer
   */
  public DqnSettings withLoss(Function<Trainer, DqnLoss> lossFactory) {
    return new DqnSettings(
        common,
        policyNetwork,
        doubleQ,
        dueling,
        targetInterval,
        exploration,
        huber,
        Optional.of(lossFactory));
  }

  @Override
  public double samplesPerInsert() {
    return 32;
  }

  @Override
  public Agent build(Trainer trainer) {
    return new Dqn(this, trainer);
  }
}
