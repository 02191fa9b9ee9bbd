package dev.freshet.learning.algorithms.supervised;

import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.action.ActionFactors;
import dev.freshet.policy.action.MixtureSelector;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** The settings of {@code bc}. */
public record BcSettings(
    CommonSettings common,
    Spaces spaces,
    Ensemble.Settings ensemble,
    Optional<MixtureSelector> mixture,
    double smoothL1Beta,
    double heldOutShare)
    implements Algorithm {
  public static BcSettings read(Section section, Spaces spaces) {
    int chunkSize = section.get("action_chunk", Setting.integer(1, Ensemble.MAX_STEPS), 1);
    double decay = section.getWithPreviousDefault("ensemble_decay", Setting.NUMBER, 2.0, 0.5);
    double validationFraction = section.get("validation", Setting.FRACTION, 0.1);
    if (validationFraction > 0.5) {
      throw section.error("validation", "must be at most 0.5, but is " + validationFraction);
    }
    if (Math.abs(decay) > 10) {
      throw section.error("ensemble_decay", "must be in [-10, 10], but is " + decay);
    }
    return new BcSettings(
        CommonSettings.read(
            section, spaces, new SampleSpec(1, 0, chunkSize), 1e-3, 256, Optional.empty()),
        spaces,
        new Ensemble.Settings(chunkSize, decay),
        readMixture(section, spaces, chunkSize),
        section.getWithPreviousDefault("smooth_l1_beta", Setting.FRACTION, 0.1, 0.0),
        validationFraction);
  }

  private static Optional<MixtureSelector> readMixture(
      Section section, Spaces spaces, int chunkSize) {
    Optional<Integer> componentCount =
        section.getWithPreviousDefault(
            "mixture_components",
            Setting.integer(2, MixtureSelector.MAX_COMPONENTS).orNone(),
            Optional.empty(),
            Optional.empty());
    if (componentCount.isPresent() && new ActionFactors(spaces.action()).getElements().isEmpty()) {
      throw section.error(
          "mixture_components",
          "is %d, but the action space %s has no continuous element; expected none"
              .formatted(componentCount.get(), spaces.action()));
    }
    return componentCount.map(count -> new MixtureSelector(count, chunkSize));
  }

  @Override
  public double samplesPerInsert() {
    return 32;
  }

  /** Returns the number of network outputs for one action of a chunk. */
  int getOutputsPerAction() {
    return spaces.action().outputs();
  }

  @Override
  public Mlp policyNetwork() {
    int chunkOutputs = ensemble.steps() * getOutputsPerAction();
    return common.network(
        mixture.map(selector -> selector.components() * (chunkOutputs + 1)).orElse(chunkOutputs));
  }

  @Override
  public Map<String, Object> shape() {
    Map<String, Object> shape = new HashMap<>();
    shape.put("algorithm.action_chunk", ensemble.steps());
    shape.put("algorithm.validation", heldOutShare);
    // Omitted without a mixture, as in checkpoints that predate this key.
    mixture.ifPresent(selector -> shape.put("algorithm.mixture_components", selector.components()));
    return shape;
  }

  @Override
  public Agent build(Trainer trainer) {
    return new Bc(this, trainer);
  }
}
