package dev.freshet.learning.algorithms.critic;

import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.nn.TensorNames;
import dev.freshet.policy.action.ActionFactors;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Map;

/**
 * The settings of a {@link CriticEnsemble}.
 *
 * @param network a critic's architecture. Its input is the features and the normalized box
 *     elements. It has one output for each value of each categorical variable, or a single output
 *     if there are none.
 * @param tau the rate at which each target critic follows its critic
 */
public record CriticSettings(int count, Mlp network, double tau) {
  public static CriticSettings read(Section section, CommonSettings common, Space actionSpace) {
    ActionFactors factors = new ActionFactors(actionSpace);
    return new CriticSettings(
        section.get("critics", Setting.integer(1, 64), 2),
        common
            .network(Math.max(1, factors.getLogitCount()))
            .withInputs(common.encoding().getFeatureCount() + factors.getElements().size())
            .withLayerNorm(section.get("layer_norm", Setting.FLAG, false)),
        section.get("tau", Setting.FRACTION, 0.005));
  }

  public long getParameterCount() {
    return count * network.getParameterCount();
  }

  /** Returns the settings that a checkpoint depends on, by config key. */
  public Map<String, Object> getImmutableSettings() {
    return Map.of("algorithm.critics", count, "algorithm.layer_norm", network.layerNorm());
  }

  /** Returns the prefix of a critic's tensors, which is persisted in policy files. */
  static String getTensorPrefix(int index) {
    return ParameterNames.CRITIC + index + "/";
  }

  /** Returns the number of critics among the {@code tensors} of a policy file. */
  public static int countCritics(Map<String, Tensor> tensors) {
    int count = 0;
    while (hasLayer(tensors, count, TensorNames.DENSE_LAYER)) {
      count++;
    }
    return count;
  }

  private static boolean hasLayer(Map<String, Tensor> tensors, int index, String layerType) {
    return tensors.containsKey(getTensorPrefix(index) + layerType + 0 + TensorNames.WEIGHT_SUFFIX);
  }

  /** Throws {@link InputException} if {@code tensors} has critics that differ from these. */
  public void checkLoadable(Map<String, Tensor> tensors) {
    int storedCount = countCritics(tensors);
    boolean storedLayerNorm = hasLayer(tensors, 0, TensorNames.NORM_LAYER);
    boolean layerNorm = network.layerNorm() && !network.hidden().isEmpty();
    if (storedCount > 0 && (storedCount != count || storedLayerNorm != layerNorm)) {
      throw new InputException(
          "the policy file's critics require algorithm.critics=%d and algorithm.layer_norm=%s, but the config has algorithm.critics=%d and algorithm.layer_norm=%s"
              .formatted(storedCount, storedLayerNorm, count, network.layerNorm()));
    }
  }
}
