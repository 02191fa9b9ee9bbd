package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Trains, evaluates and reproduces the examples that use an LSTM. */
class RecurrentITCase {
  @ParameterizedTest
  @ValueSource(strings = {"impala", "r2d2"})
  void recurrentRunSolvesTaskAndIsReproducible(String algorithm) throws Exception {
    Path config = Path.of("../examples/memory-" + algorithm + ".yaml");
    Path runDirectory = createTempDirectory();
    runForJson("train", config, "--out", runDirectory);

    assertThat(
            runForJson("evaluate", runDirectory, "--env", "MemoryChain-v0")
                .get("mean_return")
                .asDouble())
        .isOne();
    assertThat(
            runForJson("replay", config, "--from", runDirectory, "--out", createTempDirectory())
                .get("reproduced")
                .asBoolean())
        .isTrue();
  }
}
