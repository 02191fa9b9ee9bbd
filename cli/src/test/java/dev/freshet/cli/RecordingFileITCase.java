package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.IntToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Recording files that the commands must read whole, or reject. */
class RecordingFileITCase {
  private static final String CONFIG =
      """
      policy: p
      observation: {country: {hashed: 64}}
      action: {discrete: 3}
      columns: {action: item, reward: click, probability: propensity}
      algorithm: {name: bandit, learning_rate: 0.02, batch_size: 32, network: {hidden: [16]}}
      replay: {min_size: 10, samples_per_insert: 0, extra_updates: 200}
      """;

  private final Path directory = createTempDirectory();

  private Path writeVersionedSteps(IntToLongFunction versionOfRow) throws IOException {
    return Files.writeString(
        directory.resolve("steps.csv"),
        IntStream.range(0, 200)
            .mapToObj(row -> row + ",0,0,1,0,true,false," + versionOfRow.applyAsLong(row) + "\n")
            .collect(
                Collectors.joining(
                    "", "episode,obs,action,reward,next_obs,terminated,truncated,version\n", "")));
  }

  @Test
  void replayKeepsStepsOfAnyVersionUnlessMaxLagIsSet() throws Exception {
    Path config = Files.writeString(directory.resolve("c.yaml"), CONFIG);
    // Two runs of 100 steps each, the second of which has one rogue version.
    Path file = writeVersionedSteps(row -> row == 180 ? 1_000_000_000 : row % 100 * 100L);
    Path outputDirectory = createTempDirectory();

    JsonNode unlimited = runForJson("replay", config, "--from", file, "--out", outputDirectory);
    JsonNode limited =
        runForJson(
            "replay",
            config,
            "--from",
            file,
            "--out",
            createTempDirectory(),
            "--set",
            "staleness.max_lag=2000");

    assertThat(unlimited.at("/ledger/admitted").asLong()).isEqualTo(200);
    assertThat(outputDirectory.resolve("config.yaml")).content().contains("max_lag: none");
    assertThat(limited.at("/ledger/stale").asLong()).isEqualTo(79 + 19);
  }

  @Test
  void windows1252FileIsRejectedUntilItsEncodingIsNamed() throws Exception {
    Path config = Files.writeString(directory.resolve("c.yaml"), CONFIG);
    List<String> countries = List.of("España", "Österreich", "Türkiye");
    String text =
        IntStream.range(0, 90)
            .mapToObj(row ->
                "%s,%d,%d,0.3333\n"
                    .formatted(countries.get(row % 3), row / 3 % 3, row % 3 == row / 3 % 3 ? 1 : 0))
            .collect(Collectors.joining("", "country,item,click,propensity\n", ""));
    Path utf8 = Files.writeString(directory.resolve("utf8.csv"), text);
    Path cp1252 =
        Files.writeString(directory.resolve("cp1252.csv"), text, Charset.forName("windows-1252"));
    Path run = createTempDirectory();

    assertThat(runInProcess("replay", config, "--from", cp1252, "--out", run).getValidationError())
        .contains("cp1252.csv:2: ", "--encoding");
    runForJson("replay", config, "--from", cp1252, "--out", run, "--encoding", "cp1252");

    assertThat(
            runInProcess("estimate", run, "--config", config, "--from", cp1252)
                .getValidationError())
        .contains("cp1252.csv:2: ", "--encoding");
    JsonNode estimate = runForJson("estimate", run, "--config", config, "--from", utf8, "--greedy");
    assertThat(estimate.at("/snips/value").asDouble()).isEqualTo(1);
    assertThat(
            runForJson(
                "estimate",
                run,
                "--config",
                config,
                "--from",
                cp1252,
                "--greedy",
                "--encoding",
                "cp1252"))
        .isEqualTo(estimate);
  }
}
