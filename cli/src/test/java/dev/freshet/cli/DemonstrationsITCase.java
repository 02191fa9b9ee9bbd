package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.testkit.TestRecords;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class DemonstrationsITCase {
  private static final String CONFIG =
      """
      policy: cartpole
      env: CartPole-v1
      demonstrations: [demonstrations.csv, more.avro]
      algorithm: {name: dqn, batch_size: 8, network: {hidden: [8]}}
      replay: {min_size: 100, samples_per_insert: 2}
      stop: {env_steps: 300}
      """;

  private static Path writeConfigAndDemonstrations() throws IOException {
    Path directory = createTempDirectory();
    TestRecords.writeRecording(
        TestRecords.createConfig(), directory.resolve("demonstrations.csv"), 400);
    TestRecords.writeRecording(TestRecords.createConfig(), directory.resolve("more.avro"), 50);
    return Files.writeString(directory.resolve("c.yaml"), CONFIG);
  }

  private static void assertStepCounts(JsonNode summary, int steps) {
    assertThat(summary.get("demonstration_steps").asInt()).isEqualTo(450);
    assertThat(summary.get("env_steps").asInt()).isEqualTo(steps);
    assertThat(summary.at("/ledger/received").asInt()).isEqualTo(450 + steps);
    assertThat(summary.get("updates").asInt()).isEqualTo((steps - 100) / 4);
  }

  @Test
  void countsDemonstrationsOnceAcrossResumeAndReplay() throws Exception {
    Path config = writeConfigAndDemonstrations();
    Path runDirectory = createTempDirectory();
    assertStepCounts(runForJson("train", config, "--out", runDirectory), 300);
    assertStepCounts(
        runForJson("train", config, "--out", runDirectory, "--set", "stop.env_steps=500"), 500);

    JsonNode replaySummary =
        runForJson("replay", config, "--from", runDirectory, "--out", createTempDirectory());
    assertThat(replaySummary.get("reproduced").asBoolean()).isTrue();
    assertStepCounts(replaySummary, 500);

    Path exported = runDirectory.resolve("all.csv");
    runForJson("export", "--from", runDirectory, "--to", exported);
    assertStepCounts(
        runForJson("replay", config, "--from", exported, "--out", createTempDirectory()), 500);
  }

  @Test
  void rejectsInvalidDemonstrationsBeforeStarting() throws Exception {
    Path config = writeConfigAndDemonstrations();
    Path runDirectory = config.resolveSibling("run");

    assertThat(
            runInProcess(
                    "train", config, "--out", runDirectory, "--set", "replay.expert_capacity=449")
                .getValidationError())
        .contains("the demonstrations have 450 steps, and replay.expert_capacity is 449");
    assertThat(
            runInProcess(
                    "train", config, "--out", runDirectory, "--set", "demonstrations=[absent.avro]")
                .getValidationError())
        .contains("absent.avro: no such file");
    assertThat(runDirectory).doesNotExist();
  }
}
