package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class LearnerConfigTest {
  private static final String VALID_CONFIG =
      "policy: p\nobservation: {shape: [4]}\naction: {discrete: 2}\nalgorithm:\n  name: dqn\n";

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          `  gama: 0.9`                          | config:6: unknown key "gama" under algorithm; did you mean "gamma"?
          `  gamma: 2`                           | config:6: algorithm.gamma must be a number from 0 to 1, not "2"
          `  gamma: .nan`                        | config:6: algorithm.gamma must be a number from 0 to 1
          `  tau: 0.1`                           | config:6: unknown key "tau" under algorithm
          `  name: sac`                          | config:6: key "name" under algorithm is given twice
          `  network: {hidden: [9000, 9000]}`    | config:6: algorithm.network.hidden results in a policy file of 309 MiB
          replay: {capacity: 10, min_size: 11}   | config:6: replay.min_size must not be above replay.capacity
          replay: 5                              | config:6: replay must hold keys and values
          actors: {count: 2}                     | config:6: actors.count must be 0
          weights: {publish_interval: 100}       | config:6: weights.publish_interval must be a time such as
          seed: [1                               | config:6: not valid YAML
          """)
  void reportsLineAndKeyOfInvalidSetting(String line, String message) {
    assertThatThrownBy(() -> LearnerConfig.parse(VALID_CONFIG + line))
        .isInstanceOf(InputException.class)
        .hasMessageStartingWith(message);
  }

  @Test
  void namesOverrideInValidationError() {
    assertThatThrownBy(() -> LearnerConfig.parse(VALID_CONFIG, "replay.capacity=lots"))
        .hasMessageStartingWith("--set replay.capacity=lots: replay.capacity must be an integer");
    assertThatThrownBy(() -> LearnerConfig.parse(VALID_CONFIG, "algorithm.name=sac"))
        .hasMessageContaining("use dqn for {discrete: 2}");
  }

  @Test
  void preservesEnvArgTypesInResolvedConfig() {
    LearnerConfig config =
        LearnerConfig.parse(
            VALID_CONFIG
                + "env: lab:make\nenv_args: {wind: True, g: 1e-3, n: 2, word: 'true', at: [null]}");
    assertThat(LearnerConfig.parse(config.yaml()).general().env())
        .contains(
            new Config.Env(
                "lab:make", "{\"wind\":true,\"g\":0.001,\"n\":2,\"word\":\"true\",\"at\":[null]}"));
  }

  @Test
  void parsesByteOrderMarkAndCrlf() {
    assertThat(LearnerConfig.parse("\uFEFF" + VALID_CONFIG.replace("\n", "\r\n")))
        .isEqualTo(LearnerConfig.parse(VALID_CONFIG));
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("dev.freshet.learning.InputFixtures#getAllConfigs")
  void resolvedConfigRoundTrips(LearnerConfig config) {
    assertThat(LearnerConfig.parse(config.explicitYaml())).isEqualTo(config);
    assertThat(LearnerConfig.parseStored(config.yaml()))
        .returns(config.yaml(), LearnerConfig::yaml)
        .returns(config.general(), LearnerConfig::general)
        .returns(config.algorithm(), LearnerConfig::algorithm)
        .returns(config.replay(), LearnerConfig::replay)
        .returns(config.staleness(), LearnerConfig::staleness);
  }

  @Test
  void rejectsAddedOrRemovedImmutableSetting() {
    LearnerConfig withoutJoin = LearnerConfig.parse(VALID_CONFIG);
    LearnerConfig withJoin = LearnerConfig.parse(VALID_CONFIG + "join: {}");
    assertThatThrownBy(
            () -> ConfigCompatibility.checkResumable(withoutJoin, withJoin.immutableSettings()))
        .hasMessageContaining("is none, but");
    assertThatThrownBy(
            () -> ConfigCompatibility.checkResumable(withJoin, withoutJoin.immutableSettings()))
        .hasMessageContaining("began with none");
  }

  @Test
  void estimatesTwoObservationsPerDecision() {
    String yaml = VALID_CONFIG + "replay: {capacity: 10000}\n";
    assertThat(
            HeapEstimator.estimateBytes(LearnerConfig.parse(yaml + "join: {}"))
                - HeapEstimator.estimateBytes(LearnerConfig.parse(yaml)))
        .isGreaterThanOrEqualTo(10_000L * 4 * Float.BYTES);
  }
}
