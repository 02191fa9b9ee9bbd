package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assumptions.assumeThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.runtime.storage.RunDirectory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class DatasetITCase {
  /** It has 5 steps, and {@code MinariDatasetTest} describes them. */
  private static final Path MINARI =
      Path.of("../recordings/src/test/resources/minari").toAbsolutePath().normalize();

  private static Path writeConfig() throws IOException {
    return Files.writeString(
        createTempDirectory().resolve("c.yaml"),
        """
        policy: p
        dataset: {observations: [arm]}
        algorithm: {name: bc, batch_size: 4, network: {hidden: [8]}}
        replay: {min_size: 1, samples_per_insert: 0, extra_updates: 3}
        """);
  }

  @Test
  void replaysDirectoryWithItsSpacesAndResumesOnlyWithSameSelection() throws Exception {
    Path config = writeConfig();
    Path out = createTempDirectory();
    for (int attempt = 0; attempt < 2; attempt++) {
      JsonNode summary = runForJson("replay", config, "--from", MINARI, "--out", out);
      assertThat(summary.at("/ledger/admitted").asLong()).isEqualTo(5);
      assertThat(summary.get("updates").asLong()).isEqualTo(3);
    }

    assertThat(new RunDirectory(out).readConfig().spaces().observation())
        .hasToString("{arm: {0: {shape: [2]}, 1: {discrete: 3}}}");
    String selection = "dataset.observations=[switches]";
    assertThat(
            runInProcess("replay", config, "--from", MINARI, "--out", out, "--set", selection)
                .getValidationError())
        .contains("cannot resume");
  }

  @Test
  void sweepsDatasetAfterDemonstrations() throws Exception {
    JsonNode trials =
        runForJson(
                "sweep",
                writeConfig(),
                "--from",
                MINARI,
                "--set",
                "demonstrations=[" + MINARI + "]",
                "--seeds",
                "0,1",
                "--out",
                createTempDirectory())
            .get("trials");

    assertThat(trials)
        .map(trial -> trial.at("/summary/ledger/admitted").asLong())
        .containsExactly(10L, 10L);
  }

  @Test
  void importsDatasetOnce() throws Exception {
    Object[] command = {
      "import", MINARI, "--config", writeConfig(), "--out", createTempDirectory()
    };

    assertThat(runForJson(command).get("stored").asLong()).isEqualTo(5);
    assertThat(runForJson(command).get("stored").asLong()).isZero();
  }

  @Test
  void clonesPendulumExpert() throws Exception {
    String data = System.getProperty("freshet.data");
    assumeThat(data).as("-Dfreshet.data names the directory of pendulum-expert.npz").isNotNull();
    Path out = createTempDirectory();
    Path dataset = Path.of(data, "pendulum-expert.npz");
    runForJson("replay", "../examples/dataset-bc.yaml", "--from", dataset, "--out", out);

    // The expert's mean return is -189.4.
    assertThat(
            runForJson("evaluate", out, "--env", "Pendulum-v1", "--episodes", 500)
                .get("mean_return")
                .asDouble())
        .isGreaterThan(-189.4 * 1.1);
  }
}
