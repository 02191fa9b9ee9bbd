package dev.freshet.learning.algorithms.sac;

import dev.freshet.learning.algorithms.ActionSpaceErrors;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.LogStdInitializer;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.algorithms.critic.CriticSettings;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.policy.action.ActionFactors;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The settings of {@code sac}.
 *
 * @param targetSubsetSize the number of target critics whose minimum forms the TD target
 * @param updatesPerActorUpdate the number of critic updates for each actor update
 */
public record SacSettings(
    CommonSettings common,
    Space actionSpace,
    CriticSettings critics,
    int targetSubsetSize,
    int updatesPerActorUpdate,
    Entropy entropy,
    FineTuningSettings fineTuning)
    implements Algorithm {
  /**
   * {@code targets} holds the target entropy of the box elements, if any, then that of the
   * categorical variables, if any. Without {@code logStdInit}, the untrained policy samples
   * uniformly.
   */
  record Entropy(
      double initialTemperature,
      List<Double> targets,
      boolean backup,
      Optional<Double> logStdInit) {}

  static final double DEFAULT_TEMPERATURE = 1;

  public static SacSettings read(Section section, Spaces spaces) {
    // SAC does not apply action masks, which only a discrete space can have.
    if (spaces.action() instanceof Space.Discrete) {
      throw ActionSpaceErrors.createError(
          section, "sac", "a continuous, multi-discrete or composite action", spaces);
    }
    ActionFactors factors = new ActionFactors(spaces.action());
    CommonSettings common =
        CommonSettings.read(
            section, spaces, CommonSettings.returns(section), 3e-4, 256, Optional.empty());
    CriticSettings critics = CriticSettings.read(section, common, spaces.action());
    int targetSubsetSize =
        section.get(
            "target_critics", Setting.integer(1, critics.count()), Math.min(2, critics.count()));
    int updatesPerActorUpdate = section.get("critic_updates", Setting.integer(1, 1000), 1);
    List<Double> targets = new ArrayList<>();
    if (!factors.getElements().isEmpty()) {
      targets.add(
          section.get("target_entropy", Setting.NUMBER, (double) -factors.getFreeElementCount()));
    }
    if (!factors.getCounts().isEmpty()) {
      targets.add(
          section.get("choice_entropy", Setting.FRACTION, 0.25)
              * factors.getCounts().stream().mapToDouble(Math::log).sum());
    }
    Entropy entropy =
        new Entropy(
            section.get("initial_temperature", Setting.POSITIVE, DEFAULT_TEMPERATURE),
            targets,
            section.get("backup_entropy", Setting.FLAG, true),
            readLogStdInit(section));
    return new SacSettings(
        common,
        spaces.action(),
        critics,
        targetSubsetSize,
        updatesPerActorUpdate,
        entropy,
        FineTuningSettings.read(section, entropy));
  }

  private static Optional<Double> readLogStdInit(Section section) {
    boolean hasDemonstrations = !Config.readDemonstrations(section.getRoot()).isEmpty();
    return section.getWithPreviousDefault(
        LogStdInitializer.KEY,
        LogStdInitializer.SETTING.orNone(),
        hasDemonstrations ? Optional.of(LogStdInitializer.NARROW_LOG_STD) : Optional.empty(),
        Optional.empty());
  }

  @Override
  public double samplesPerInsert() {
    return 256;
  }

  @Override
  public Mlp policyNetwork() {
    return common.network(ActionDistribution.computeHeadSize(actionSpace));
  }

  /**
   * Estimates the largest magnitude of the entropy bonus that a step adds to its reward. Q-values
   * retain the bonus of earlier, higher temperatures, so the temperature counts as at least its
   * initial value.
   *
   * @param metrics the learner's current metrics
   */
  public double estimateMaxEntropyBonus(Map<String, Float> metrics) {
    if (!entropy.backup()) {
      return 0;
    }
    ActionFactors factors = new ActionFactors(actionSpace);
    // The uniform distribution on [-1, 1] has entropy log(2).
    double maxEntropy =
        factors.getFreeElementCount() * Math.log(2)
            + factors.getCounts().stream().mapToDouble(Math::log).sum();
    double temperature =
        Math.max(entropy.initialTemperature(), metrics.getOrDefault(MetricNames.TEMPERATURE, 0f));
    return temperature
        * Math.max(maxEntropy, Math.abs(metrics.getOrDefault(MetricNames.ENTROPY, 0f)));
  }

  /** Returns the number of box elements in an action. */
  int getElementCount() {
    return new ActionFactors(actionSpace).getElements().size();
  }

  @Override
  public long unpublishedParameters() {
    return critics.getParameterCount();
  }

  @Override
  public Optional<Double> getFineTuningLogStd() {
    return fineTuning.logStd();
  }

  @Override
  public void checkInitialCritics(Map<String, Tensor> tensors) {
    critics.checkLoadable(tensors);
  }

  @Override
  public Map<String, Object> shape() {
    Map<String, Object> settings = new HashMap<>(critics.getImmutableSettings());
    if (fineTuning.anchorWeight() > 0) {
      // A fine-tuned run's checkpoint then has the anchor's parameters.
      settings.put("algorithm.fine_tuning.anchor_weight", "above 0");
    }
    return settings;
  }

  @Override
  public Agent build(Trainer trainer) {
    return new Sac(this, trainer);
  }
}
