package dev.freshet.learning.algorithms.iql;

import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.LogStdInitializer;
import dev.freshet.learning.algorithms.critic.CriticSettings;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Map;
import java.util.Optional;

/**
 * The settings of {@code iql}.
 *
 * @param expectile the expectile of the Q-values that the value function estimates
 * @param beta the inverse temperature of the policy's advantage weights
 * @param normalizeAdvantages whether advantages are divided by their root mean square in the batch
 */
public record IqlSettings(
    CommonSettings common,
    Space actionSpace,
    CriticSettings critics,
    double expectile,
    double beta,
    boolean normalizeAdvantages)
    implements Algorithm {
  public static IqlSettings read(Section section, Spaces spaces) {
    CommonSettings common =
        CommonSettings.read(
            section, spaces, CommonSettings.returns(section), 3e-4, 256, Optional.empty());
    return new IqlSettings(
        common,
        spaces.action(),
        CriticSettings.read(section, common, spaces.action()),
        section.get("expectile", Setting.number(0.5, 0.999), 0.7),
        section.get("beta", Setting.NOT_NEGATIVE, 3.0),
        section.get("normalize_advantages", Setting.FLAG, true));
  }

  @Override
  public double samplesPerInsert() {
    return 256;
  }

  @Override
  public Mlp policyNetwork() {
    return common.network(ActionDistribution.computeHeadSize(actionSpace));
  }

  Mlp getValueNetwork() {
    return common.network(1).withLayerNorm(critics.network().layerNorm());
  }

  @Override
  public long getPublishedCriticParameterCount() {
    return critics.getParameterCount() + getValueNetwork().getParameterCount();
  }

  @Override
  public long unpublishedParameters() {
    return getPublishedCriticParameterCount();
  }

  @Override
  public Optional<Double> getFineTuningLogStd() {
    return Optional.of(LogStdInitializer.NARROW_LOG_STD);
  }

  @Override
  public void checkInitialCritics(Map<String, Tensor> tensors) {
    critics.checkLoadable(tensors);
  }

  @Override
  public Map<String, Object> shape() {
    return critics.getImmutableSettings();
  }

  @Override
  public Agent build(Trainer trainer) {
    return new Iql(this, trainer);
  }
}
