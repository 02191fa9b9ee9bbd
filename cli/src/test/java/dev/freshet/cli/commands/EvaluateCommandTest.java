package dev.freshet.cli.commands;

import static dev.freshet.cli.CliInvocation.runInProcess;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.cli.CliInvocation;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EvaluateCommandTest {
  @TempDir Path directory;

  /**
   * Writes a MountainCar run whose policy takes one constant action, and never reaches the goal.
   */
  @BeforeEach
  void writeRun() throws IOException {
    PolicyFile policy =
        new PolicyFile(
            new PolicyFile.Description(
                0,
                new Spaces(new Space.Array(List.of(2)), new Space.Discrete(3)),
                List.of(new Layer.Dense("a", 3, false)),
                new ActionSelector.EpsilonGreedy(0)),
            Map.of(
                "a.weight",
                new Tensor(List.of(3, 2), new float[6]),
                "a.bias",
                Tensor.ofVector(new float[] {0, 1, 0})));
    Files.write(directory.resolve("policy.safetensors"), policy.encode());
    Files.createFile(directory.resolve("freshet.lock"));
    Files.writeString(
        directory.resolve("config.yaml"),
        """
        policy: p
        env: MountainCar-v0
        time_limit: 12000
        observation: {shape: [2]}
        action: {discrete: 3}
        """);
  }

  private CliInvocation runEvaluate(String options) {
    return runInProcess(
        Stream.concat(Stream.of("evaluate", directory.toString()), Stream.of(options.split(" ")))
            .toArray());
  }

  @ParameterizedTest
  @CsvSource({
    "--episodes 1, -12000",
    "--episodes 1 --env MountainCar-v0, -12000",
    "--set time_limit=5, -5"
  })
  void takesEnvironmentFromRun(String options, double expectedReturn) throws IOException {
    CliInvocation result = runEvaluate(options);

    assertThat(result.parseJson().get("mean_return").asDouble()).isEqualTo(expectedReturn);
    assertThat(result.err()).isEmpty();
  }

  @Test
  void truncatesEpisodesAtMaxStepsWithWarning() throws IOException {
    CliInvocation result = runEvaluate("--episodes 2 --max-steps 9");

    assertThat(result.parseJson().get("lengths").toString()).isEqualTo("[9,9]");
    assertThat(result.err()).contains("2 of 2 episodes reached the limit of 9 steps");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          --max-steps 0 | --max-steps must be at least 1
          --set frame_stak=2 | unknown key "frame_stak"
          --video a.gif | must name an .mp4 file
          --video missing/a.mp4 | its directory does not exist
          --video a.mp4 --env MemoryChain-v0 | exists only in Java
          """)
  void rejectsInvalidOption(String options, String message) {
    assertThat(runEvaluate(options).getValidationError()).contains(message);
  }
}
