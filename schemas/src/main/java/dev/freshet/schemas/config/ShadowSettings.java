package dev.freshet.schemas.config;

import java.util.Optional;

/** Reads {@code shadow_of}, and rejects the settings that a shadow policy cannot have. */
final class ShadowSettings {
  static final String KEY = "shadow_of";

  private ShadowSettings() {}

  /** Returns the source policy, or empty if {@code policy} is not a shadow. */
  static Optional<String> readSourcePolicy(Section root, String policy) {
    Optional<String> source = root.find(KEY, Setting.NAME);
    if (source.filter(policy::equals).isPresent()) {
      throw root.error(
          KEY, "is " + policy + ", which is this config's policy; give the shadow another policy");
    }
    return source;
  }

  /** Throws if {@code config} is a shadow, and enables a feature that needs steps of its own. */
  static void validateConfig(Section root, Config config) {
    if (config.shadowOf().isEmpty()) {
      return;
    }
    String reason = ", because this policy is a shadow of " + config.shadowOf().get();
    if (config.actors().count() > 0) {
      throw root.section("actors").error("count", "must be 0" + reason + " and has no actors");
    }
    if (config.evaluation().isPresent()) {
      throw root.error(EvaluationSettings.KEY, "must be none" + reason + " and runs no episodes");
    }
    if (config.rollout().canary()) {
      throw root.section("rollout")
          .error("strategy", "must be latest" + reason + " and serves no traffic");
    }
    if (!config.demonstrations().isEmpty()) {
      throw root.error(
          "demonstrations", "must be empty" + reason + " and receives its demonstrations");
    }
  }
}
