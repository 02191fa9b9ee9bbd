package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.broker.PortAllocator;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Files;
import java.nio.file.Path;
import org.assertj.core.api.InstanceOfAssertFactories;
import org.junit.jupiter.api.Test;

class TrainITCase {
  private static final String CARTPOLE = "../examples/cartpole-dqn.yaml";

  @Test
  void trainsPolicyAndReportsExactStepCounts() throws Exception {
    Path runDirectory = createTempDirectory().resolve("a run 100%");
    try (CliProcess train =
        CliProcess.start(
            "train", CARTPOLE, "--out", runDirectory, "--set", "stop.mean_return=150")) {
      JsonNode summary = train.awaitJson();

      assertThat(new ObjectMapper().readTree(runDirectory.resolve("summary.json").toFile()))
          .isEqualTo(summary);
      assertThat(summary.get("solved").asBoolean()).isTrue();
      long steps = TestRecords.countSteps(runDirectory);
      assertThat(summary.at("/ledger/received").asLong()).isEqualTo(steps);
      assertThat(summary.at("/ledger/admitted").asLong()).isEqualTo(steps);
      assertThat(summary.get("updates").asLong()).isEqualTo((steps - 1000) / 4);
      assertThat(train.readStderr().lines())
          .allMatch(line ->
              line.matches("(starting|the dashboard is at|Kafka is at|return|update) \\P{Cc}*"))
          .last(InstanceOfAssertFactories.STRING)
          .matches(
              "update [\\d,]+  loss q \\S+  lr 2.00e-03  update \\S+ ms  data \\S+ ms  elapsed \\S+  ETA 0:00"
                  + "  episode_length \\S+, gradient_norm \\S+, q_value \\S+");
      assertThat(runDirectory.resolve("freshet.log")).content().contains("Completed checkpoint");

      Path existingFile = Files.writeString(runDirectory.resolve("demonstrations.csv"), "mine");
      assertThat(
              runInProcess(
                      "evaluate", runDirectory, "--env", "CartPole-v1", "--record", existingFile)
                  .getValidationError())
          .contains("exists");
      assertThat(existingFile).hasContent("mine");

      JsonNode greedy = runForJson("evaluate", runDirectory, "--env", "CartPole-v1");
      assertThat(greedy.get("version")).isEqualTo(summary.at("/evaluation/version"));
      assertThat(summary.at("/evaluation/mean_return").asDouble()).isGreaterThanOrEqualTo(150);
      assertThat(runDirectory.resolve("best.safetensors"))
          .hasSameBinaryContentAs(runDirectory.resolve("policy.safetensors"));
      assertThat(greedy.get("mean_return").asDouble()).isGreaterThan(120);
    }
  }

  @Test
  void externalActorsMayStartFirstAndExitWithRun() throws Exception {
    Path runDirectory = createTempDirectory();
    int port = PortAllocator.findFreePort();
    try (CliProcess act = CliProcess.start("act", CARTPOLE, "--kafka", "127.0.0.1:" + port)) {
      act.awaitStderr("waiting for weights");
      JsonNode summary =
          runForJson(
              "train",
              CARTPOLE,
              "--out",
              runDirectory,
              "--port",
              port,
              "--set",
              "actors.count=0",
              "--set",
              "stop.updates=500");

      assertThat(summary.at("/ledger/admitted")).isEqualTo(act.awaitJson().get("env_steps"));
      assertThat(summary.get("updates").asLong()).isGreaterThanOrEqualTo(500);
    }
  }
}
