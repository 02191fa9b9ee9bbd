package dev.freshet.schemas.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class EnvironmentReferencesTest {
  @Test
  void keepsReferenceInResolvedConfigAndResolvesItForPlugin() {
    Section root = ConfigFile.parse("config", "env_args:\n  key: ${env:PATH}", List.of());
    Config.Env env = Config.Env.read("lab", root);

    assertThat(ConfigFile.toYaml(root)).contains("${env:PATH}");
    assertThat(env.toSection().section("env_args").get("key", Setting.TEXT))
        .isEqualTo(System.getenv("PATH"));
  }

  @Test
  void escapesValueInJsonAndDoesNotResolveItAgain() throws IOException {
    String value = "a\"b\\c\n$1 ${env:KEY}";
    String json =
        EnvironmentReferences.resolveJson(
            "env_args", "{\"key\":\"<${env:KEY}>\"}", Map.of("KEY", value));
    assertThat(new ObjectMapper().readTree(json).get("key").asText()).isEqualTo("<" + value + ">");
  }

  @Test
  void rejectsReferenceToMissingVariable() {
    assertThatThrownBy(() -> EnvironmentReferences.resolveText("env_args", "${env:KEY}", Map.of()))
        .hasMessageStartingWith("env_args refers to environment variable KEY, which is not set");
  }

  @Test
  void suggestsQuotesForReferenceInFlowMapping() {
    assertThatThrownBy(
            () -> ConfigFile.parse("config", "{}", List.of("env_args={key: ${env:KEY}}")))
        .hasMessageContaining("write a reference in quotes");
  }
}
