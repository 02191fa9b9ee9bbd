package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runInProcess;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.environments.Environments;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.config.ConfigFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UsageTest {
  @TempDir Path directory;

  private static String getValidationError(String... arguments) {
    return runInProcess((Object[]) arguments).getValidationError();
  }

  @Test
  void rejectsInvalidConfigWithFileLineAndKeyBeforeStarting() throws IOException {
    Path config =
        Files.writeString(
            directory.resolve("c.yaml"),
            "policy: p\nenv: CartPole-v1\nalgorithm:\n  name: dqn\n  gama: 0.9\n");

    assertThat(
            getValidationError(
                "train", config.toString(), "--out", directory.resolve("run").toString()))
        .isEqualTo(
            "freshet: "
                + config
                + ":5: unknown key \"gama\" under algorithm; did you mean \"gamma\"?");
    assertThat(directory.resolve("run")).doesNotExist();
  }

  @Test
  void doesNotOverwriteNonRunDirectory() throws IOException {
    Path existingFile = Files.writeString(directory.resolve("config.yaml"), "mine");

    assertThat(
            getValidationError(
                "train", "../examples/cartpole-dqn.yaml", "--out", directory.toString()))
        .contains("is not a run directory");
    assertThat(existingFile).hasContent("mine");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          train missing.yaml | missing.yaml: no such file
          train ../examples/cartpole-dqn.yaml --set algorithm.gamma=2 | algorithm.gamma must be a number from 0 to 1
          train ../examples/cartpole-dqn.yaml --set algorithm.name=sac | use dqn for {discrete: 2}
          train ../examples/cartpole-dqn.yaml --kafka a:1 --port 1 | cannot be used with --kafka
          act ../examples/cartpole-dqn.yaml | Missing required option: '--kafka=HOSTS'
          train ../examples/cartpole-dqn.yaml --init pom.xml | pom.xml is not a policy file
          replay ../examples/cartpole-bc.yaml --from missing.csv | missing.csv: no such file
          replay ../examples/cartpole-bc.yaml --from pom.xml | must end in .csv, .jsonl, .avro or .parquet
          replay ../examples/dataset-bc.yaml --from absent | absent: no such file
          replay ../examples/cartpole-bc.yaml --from src | src is not a run directory
          replay ../examples/cartpole-bc.yaml --from kafka://a:1 | a topic is written kafka://HOST:PORT/TOPIC
          replay ../examples/cartpole-bc.yaml --from a.csv --offsets 5 | --offsets must be FROM..TO
          replay ../examples/cartpole-bc.yaml --from a.csv --since 2027-01-01 | a recording file has no times
          replay ../examples/cartpole-bc.yaml --from a.csv --until noon | a time is written like
          import a.csv | name the job
          export --weights --to a.csv --out src | must end in .safetensors
          export --to a.csv --format parquet --out src | expected lerobot, or the extension of a.csv
          export --to a.csv --fps 10 --out src | --fps and --task need --format lerobot
          export --to a.csv --out src | src is not a run directory
          evaluate pom.xml --env CartPole-v1 | pom.xml is not a policy file
          evaluate pom.xml --env CartPole-v1 --episodes 0 | --episodes must be from 1
          """)
  void reportsInvalidInputInOneLine(String command, String message) {
    assertThat(getValidationError(command.split(" "))).contains(message);
  }

  @Test
  void parsesEveryExampleConfig() throws IOException {
    // These examples depend on a file that the user supplies or generates.
    Map<String, List<String>> missingInputs =
        Map.of(
            "dataset-bc.yaml",
            List.of("env=Pendulum-v1"),
            "planner.yaml",
            List.of("algorithm.network.module.file=../policy/src/test/resources/golden/eye.pt"),
            "vw-log.yaml",
            List.of(
                "observation={a: {hashed: 9}}",
                "action={candidates: {b: {hashed: 9}}}",
                "stop.env_steps=1"));
    try (Stream<Path> examples = Files.list(Path.of("../examples"))) {
      assertThat(examples.filter(file -> file.toString().endsWith(".yaml")))
          .isNotEmpty()
          .map(file ->
              ConfigFile.read(
                  file, missingInputs.getOrDefault(file.getFileName().toString(), List.of())))
          .map(root -> LearnerConfig.read(root, Environments.spaces()))
          .allMatch(config ->
              config.general().stop().meanReturn().isPresent()
                  || config.general().stop().envSteps().isPresent()
                  || config.general().extraUpdates() > 0);
    }
  }
}
