package dev.freshet.runtime.storage;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ConfigRedactorTest {
  private final ConfigRedactor redactor = new ConfigRedactor();
  @TempDir Path root;

  private JsonNode readConfig(String yaml) throws IOException {
    RunDirectory directory = new RunDirectory(root);
    Files.writeString(directory.getConfigFile(), yaml);
    return redactor.readRedactedConfig(directory);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          env_args: {login: x}                       | env_args.login          | (hidden 1)
          env_args: {a: [{b: x}]}                    | env_args.a.0.b          | (hidden 1)
          env_args: {pin: 1234}                      | env_args.pin            | (hidden 1)
          env_args: {gravity: 9.8}                   | env_args.gravity        | 9.8
          env_args: {api_key: "${env:KEY}"}          | env_args.api_key        | (hidden 1)
          env_args: {api_key: "x${env:KEY}"}         | env_args.api_key        | (hidden 1)
          env_wrappers: [{Remote: {login: x}}]       | env_wrappers.0.Remote.login | (hidden 1)
          env_wrappers: [ClipAction]                 | env_wrappers.0          | ClipAction
          source: {schema_registry: "http://u:p@a"}  | source.schema_registry  | (hidden 1)
          actors: {inference: "a:1"}                 | actors.inference        | a:1
          algorithm: {network: {hidden: [64, 64]}}   | algorithm.network.hidden | [64, 64]
          algorithm: {network: {module: {file: a/module.pt}}} | algorithm.network.module.file | module.pt
          """)
  void hidesOnlyPossibleSecrets(String yaml, String key, String expected) throws IOException {
    assertThat(readConfig(yaml).path(key).asText()).isEqualTo(expected);
  }

  @Test
  void placeholdersAreEqualOnlyForEqualValues() throws IOException {
    JsonNode first = readConfig("env_args: {map: a}");
    assertThat(readConfig("env_args: {map: b}")).isNotEqualTo(first);
    assertThat(readConfig("env_args: {map: a}")).isEqualTo(first);
  }
}
