package dev.freshet.jobs;

import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Config;
import java.util.List;
import java.util.Optional;

/** Checks that each shadow policy of a job can learn from its source. */
final class ShadowValidator {
  private ShadowValidator() {}

  /**
   * Throws {@link InputException} if a source in {@code configs} is a shadow or has other spaces.
   */
  static void validateConfigs(List<LearnerConfig> configs) {
    List<Config> policies = configs.stream().map(LearnerConfig::general).toList();
    for (Config shadow : policies) {
      for (Config source : policies) {
        if (!shadow.shadowOf().equals(Optional.of(source.policy()))) {
          continue;
        }
        if (source.isShadow()) {
          throw new InputException(
              "policy %s has shadow_of=%s, which is a shadow and has no steps; set shadow_of=%s"
                  .formatted(shadow.policy(), source.policy(), source.getSourcePolicy()));
        }
        checkSameSpaces(shadow, source.spaces());
      }
    }
  }

  /** Throws {@link InputException} if a source in another job has published other spaces. */
  static void validatePublishedSources(JobSpec spec) {
    for (LearnerConfig config : spec.configs()) {
      config
          .general()
          .shadowOf()
          .filter(source -> !spec.getPolicyNames().contains(source))
          .flatMap(source -> WeightsSubscriber.readLatestWeights(spec.topics(), source))
          .map(weights -> PolicyFile.decode(weights).description().spaces())
          .ifPresent(spaces -> checkSameSpaces(config.general(), spaces));
    }
  }

  private static void checkSameSpaces(Config shadow, Spaces sourceSpaces) {
    if (!shadow.spaces().equals(sourceSpaces)) {
      throw new InputException(
          "policy %s has %s; expected %s, because it is a shadow of %s"
              .formatted(shadow.policy(), shadow.spaces(), sourceSpaces, shadow.getSourcePolicy()));
    }
  }
}
