package dev.freshet.learning;

import static java.util.Objects.requireNonNull;

import dev.freshet.learning.compute.nn.TensorNames;
import dev.freshet.learning.ranking.RankingSettings;
import dev.freshet.policy.Policy;
import dev.freshet.policy.action.ActionFactors;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.FactoredSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * A policy file that provides a new learner's initial weights. It may come from another algorithm.
 */
public record InitialPolicy(PolicyFile file) {
  /**
   * Reads a policy file. Throws {@link InputException} unless it is {@linkplain #checkCompatible
   * compatible} with {@code config}.
   */
  public static InitialPolicy read(Path path, LearnerConfig config) {
    InitialPolicy initial = new InitialPolicy(Policy.readFile(path));
    try {
      initial.checkCompatible(config);
    } catch (InputException e) {
      throw new InputException("cannot start from " + path + ": " + e.getMessage(), e);
    }
    return initial;
  }

  /**
   * Throws {@link InputException} unless the policy has the spaces, encoder, hidden layers,
   * activation and observation normalization of {@code config}.
   */
  public void checkCompatible(LearnerConfig config) {
    Spaces spaces = file.description().spaces();
    if (!spaces.equals(config.general().spaces())) {
      throw new InputException(
          "the policy file has " + spaces + ", but the config has " + config.general().spaces());
    }
    if (config.algorithm() instanceof RankingSettings) {
      return;
    }
    new RequiredSettings(file).checkMixture(config.algorithm());
    new RequiredSettings(file).checkConfig(config.algorithm().common());
    config.algorithm().checkInitialCritics(file.tensors());
  }

  /**
   * Returns the weights for the network of {@code target} as a flat vector. If the output layers
   * differ, only the rows for the next action are copied: Q-values, logits, or means before tanh.
   *
   * @param logStd the constant log standard deviation, if only {@code target} has such outputs
   */
  float[] getInitialWeights(PolicyFile target, Optional<Double> logStd) {
    Space action = target.description().spaces().action();
    boolean sameOutputs =
        target
                .description()
                .rule()
                .getOutputHeads(action)
                .equals(file.description().rule().getOutputHeads(action))
            && getFirstActionRow(target) == getFirstActionRow(file);

    List<float[]> tensorValues = new ArrayList<>();
    for (int l = 0; l < getHeadLayers(target).size(); l++) {
      Layer.Dense layer = getHeadLayers(target).get(l);
      for (String suffix : List.of(TensorNames.WEIGHT_SUFFIX, TensorNames.BIAS_SUFFIX)) {
        float[] sourceValues = getTensorValues(file, getHeadLayers(file).get(l).name() + suffix);
        if (sameOutputs || l < getHeadLayers(target).size() - 1) {
          tensorValues.add(sourceValues);
        } else {
          float[] targetValues = getTensorValues(target, layer.name() + suffix);
          int rowLength = targetValues.length / layer.outputs();
          copyActionRows(sourceValues, target, targetValues, rowLength);
          if (logStd.isPresent() && countLogStds(file) == 0) {
            int count = countLogStds(target);
            float value = suffix.equals(TensorNames.BIAS_SUFFIX) ? logStd.get().floatValue() : 0;
            Arrays.fill(targetValues, count * rowLength, 2 * count * rowLength, value);
          }
          tensorValues.add(targetValues);
        }
      }
    }
    FloatBuffer flat =
        FloatBuffer.allocate(tensorValues.stream().mapToInt(suffix -> suffix.length).sum());
    tensorValues.forEach(flat::put);
    return flat.array();
  }

  /** Copies the rows of the means and of the logits, as far as both output layers have them. */
  private void copyActionRows(
      float[] sourceValues, PolicyFile target, float[] targetValues, int rowLength) {
    ActionFactors factors = new ActionFactors(file.description().spaces().action());
    int elementCount = factors.getElements().size();
    int sourceLogStdCount = countLogStds(file);
    int targetLogStdCount = countLogStds(target);
    for (int row = 0, end = elementCount + factors.getLogitCount(); row < end; row++) {
      boolean isLogit = row >= elementCount;
      int from = (getFirstActionRow(file) + row + (isLogit ? sourceLogStdCount : 0)) * rowLength;
      int to = (getFirstActionRow(target) + row + (isLogit ? targetLogStdCount : 0)) * rowLength;
      if (from < sourceValues.length && to < targetValues.length) {
        System.arraycopy(sourceValues, from, targetValues, to, rowLength);
      }
    }
  }

  /** Log standard deviations are between the means and the logits. */
  private static int countLogStds(PolicyFile policy) {
    return policy
        .description()
        .rule()
        .getOutputHeads(policy.description().spaces().action())
        .stream()
        .filter(head -> head.name().equals(FactoredSelector.LOG_STD_HEAD))
        .mapToInt(ActionSelector.Head::size)
        .sum();
  }

  private static float[] getTensorValues(PolicyFile policy, String tensor) {
    return requireNonNull(policy.tensors().get(tensor)).values();
  }

  /** The first output of a dueling head is the state value. */
  private static int getFirstActionRow(PolicyFile policy) {
    return hasLayer(policy, Layer.Dueling.class) ? 1 : 0;
  }

  private static boolean hasLayer(PolicyFile policy, Class<? extends Layer> layerType) {
    return policy.description().layers().stream().anyMatch(layerType::isInstance);
  }

  /** Returns the dense layers that follow the encoder. */
  static List<Layer.Dense> getHeadLayers(PolicyFile policy) {
    return policy.description().layers().stream()
        .filter(InitialPolicy::isHeadLayer)
        .map(Layer.Dense.class::cast)
        .toList();
  }

  static boolean isHeadLayer(Layer layer) {
    return layer instanceof Layer.Dense dense && dense.name().startsWith("dense");
  }
}
