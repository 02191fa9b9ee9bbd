package dev.freshet.learning.algorithms.onpolicy;

import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.EncoderConfig;
import dev.freshet.learning.algorithms.LogStdInitializer;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.learning.replay.SequenceSpec;
import dev.freshet.policy.action.ActionFactors;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Map;
import java.util.Optional;

/** The settings of {@code ppo} and {@code impala}. {@code ppo} is empty for IMPALA. */
public record ActorCriticSettings(
    CommonSettings common,
    Space actionSpace,
    double lambda,
    double valueWeight,
    double entropyWeight,
    boolean normalizeRewards,
    double logStdInit,
    Optional<PpoSettings> ppo)
    implements Algorithm {
  static final int MAX_EPOCHS = 1000;

  record PpoSettings(int epochs, int minibatchSize, ClipSchedule clip, Optional<Double> targetKl) {}

  public static ActorCriticSettings readPpo(Section section, Spaces spaces) {
    CommonSettings common = readCommonSettings(section, spaces, 0, 3e-4, 2048);
    PpoSettings ppo =
        new PpoSettings(
            section.get("epochs", Setting.integer(1, MAX_EPOCHS), 10),
            section.get("minibatch_size", Setting.integer(1, 1 << 16), 64),
            ClipSchedule.read(section),
            section.getWithPreviousDefault(
                "target_kl", Setting.POSITIVE.orNone(), Optional.empty(), Optional.empty()));
    return read(section, spaces, common, 0.95, 0, Optional.of(ppo));
  }

  public static ActorCriticSettings readImpala(Section section, Spaces spaces) {
    CommonSettings common =
        readCommonSettings(
            section, spaces, EncoderConfig.readLstmSize(section, Optional.empty()), 1e-3, 512);
    return read(section, spaces, common, 1, 0.01, Optional.empty());
  }

  private static CommonSettings readCommonSettings(
      Section section, Spaces spaces, int lstmSize, double defaultLearningRate, int batchSize) {
    SampleSpec sampleSpec =
        new SampleSpec(
            1,
            section.get("gamma", Setting.FRACTION, 0.99),
            1,
            Optional.of(new SequenceSpec(0, 0, 2 * lstmSize, true)));
    return CommonSettings.read(
        section, spaces, sampleSpec, defaultLearningRate, batchSize, Optional.of(0.5));
  }

  private static ActorCriticSettings read(
      Section section,
      Spaces spaces,
      CommonSettings common,
      double lambda,
      double defaultEntropyWeight,
      Optional<PpoSettings> ppo) {
    return new ActorCriticSettings(
        common,
        spaces.action(),
        section.get("lambda", Setting.FRACTION, lambda),
        section.get("value_weight", Setting.NOT_NEGATIVE, 0.5),
        section.get("entropy_weight", Setting.NOT_NEGATIVE, defaultEntropyWeight),
        section.get("normalize_rewards", Setting.FLAG, true),
        section.getWithPreviousDefault(LogStdInitializer.KEY, LogStdInitializer.SETTING, 0.0, 0.0),
        ppo);
  }

  @Override
  public double samplesPerInsert() {
    return 1;
  }

  /** PPO's default is based on the measurements in {@code docs/staleness.md}. */
  @Override
  public long maxLag() {
    return ppo.isPresent() ? 64 : Algorithm.super.maxLag();
  }

  @Override
  public String pace() {
    return ppo.isPresent() ? "lockstep" : "8";
  }

  @Override
  public Mlp policyNetwork() {
    return common.network(ActionDistribution.computeHeadSize(actionSpace));
  }

  /**
   * Returns the number of continuous action elements. The policy network's outputs begin with their
   * means, followed by their log standard deviations.
   */
  int getContinuousSize() {
    return new ActionFactors(actionSpace).getElements().size();
  }

  @Override
  public long unpublishedParameters() {
    return common.network(1).getParameterCount();
  }

  @Override
  public Map<String, Object> shape() {
    return Map.of("algorithm.normalize_rewards", normalizeRewards);
  }

  @Override
  public Agent build(Trainer trainer) {
    return ppo.<Agent>map(ppoSettings -> new Ppo(this, ppoSettings, trainer))
        .orElseGet(() -> new Impala(this, trainer));
  }
}
