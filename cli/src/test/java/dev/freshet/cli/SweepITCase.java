package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.runtime.storage.RunDirectory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SweepITCase {
  private static final String PPO_CONFIG =
      """
      policy: p
      env: CartPole-v1
      algorithm: {name: ppo, batch_size: 256, minibatch_size: 256, epochs: 20, network: {hidden: [32]}}
      actors: {envs: 4}
      threads: 1
      stop: {env_steps: 8192}
      """;

  private static final String DQN_CONFIG =
      """
      policy: p
      env: CartPole-v1
      algorithm: {name: dqn, batch_size: 32, network: {hidden: [8]}}
      replay: {min_size: 100, samples_per_insert: 4}
      threads: 1
      stop: {env_steps: 1000}
      """;

  private static Path writeConfig(String yaml) throws IOException {
    return Files.writeString(createTempDirectory().resolve("c.yaml"), yaml);
  }

  private static Object[] concat(List<?> arguments, Object... more) {
    return Stream.concat(arguments.stream(), Stream.of(more)).toArray();
  }

  private static List<String> listValues(JsonNode array, String pointer) {
    return array.valueStream().map(element -> element.at(pointer).asText()).toList();
  }

  @Test
  void halvesSettingsAndResumesAfterKill() throws Exception {
    Path out = createTempDirectory().resolve("sweep");
    Path config = writeConfig(PPO_CONFIG);
    List<?> command =
        List.of(
            "sweep",
            config,
            "--grid",
            "algorithm.learning_rate=1e-9,3e-3",
            "--seeds",
            "0,1",
            "--halving",
            2,
            "--parallel",
            2,
            "--out",
            out);
    try (CliProcess first = CliProcess.startWithTestKernels(concat(command))) {
      first.awaitStderr("p-0-seed0: version");
    }
    RunDirectory finishedBeforeKill = new RunDirectory(out).getTrialDirectory("p-0-seed0");
    String summaryBeforeKill = Files.readString(finishedBeforeKill.getSummaryFile());

    JsonNode result = runForJson(concat(command));

    JsonNode trials = result.get("trials");
    assertThat(listValues(trials, "/overrides/algorithm.learning_rate"))
        .containsExactly("1.0E-9", "1.0E-9", "0.003", "0.003");
    assertThat(listValues(trials, "/seed")).containsExactly("0", "1", "0", "1");
    assertThat(listValues(trials, "/status"))
        .containsExactly("eliminated", "eliminated", "finished", "finished");
    assertThat(listValues(trials, "/summary/env_steps"))
        .containsExactly("4096", "4096", "8192", "8192");
    assertThat(listValues(trials, "/summary/updates")).containsExactly("16", "16", "32", "32");
    assertThat(finishedBeforeKill.getSummaryFile()).hasContent(summaryBeforeKill);
    double firstReturn = trials.at("/2/summary/evaluation/mean_return").asDouble();
    double secondReturn = trials.at("/3/summary/evaluation/mean_return").asDouble();
    assertThat(result.at("/settings/0/mean").asDouble())
        .isCloseTo((firstReturn + secondReturn) / 2, within(1e-9));
    assertThat(out.resolve("report.html"))
        .content()
        .contains("algorithm.learning_rate", "p-1-seed1");
    assertThat(runForJson(concat(command))).isEqualTo(result);

    Path trial = Path.of(trials.at("/3/directory").asText());
    assertThat(
            runInProcess("train", trial.resolve("config.yaml"), "--out", trial)
                .getValidationError())
        .contains("belongs to a sweep");
    assertThat(runInProcess("train", config, "--out", out).getValidationError())
        .contains("belongs to a sweep");
    assertThat(runInProcess(concat(command, "--seeds", 2)).getValidationError())
        .contains("began with another policy, --grid, --seeds");
    assertThat(runInProcess(concat(command, "--set", "algorithm.gamma=0.5")).getValidationError())
        .contains("began with another algorithm.gamma");
    assertThat(
            runForJson(
                    "replay",
                    trial.resolve("config.yaml"),
                    "--from",
                    trial,
                    "--out",
                    createTempDirectory())
                .get("reproduced")
                .asBoolean())
        .isTrue();
  }

  @Test
  void trainsEachOfflineTrialAsReplayDoes() throws Exception {
    Path source = createTempDirectory();
    Path config = writeConfig(DQN_CONFIG);
    runForJson("train", config, "--out", source);

    JsonNode trials =
        runForJson(
                "sweep",
                config,
                "--from",
                source,
                "--grid",
                "replay.extra_updates=10,50",
                "--grid",
                "algorithm.network.hidden=[8],[4, 4]",
                "--seeds",
                7,
                "--out",
                createTempDirectory())
            .get("trials");

    Path replayed = createTempDirectory();
    long updates =
        runForJson(
                "replay",
                config,
                "--from",
                source,
                "--seed",
                7,
                "--set",
                "replay.extra_updates=50",
                "--set",
                "algorithm.network.hidden=[4, 4]",
                "--set",
                "policy=p-3-seed7",
                "--out",
                replayed)
            .get("updates")
            .asLong();
    assertThat(listValues(trials, "/summary/ledger/admitted")).containsOnly("1000");
    assertThat(listValues(trials, "/summary/updates"))
        .map(Long::valueOf)
        .containsExactly(updates - 40, updates - 40, updates, updates);
    assertThat(Path.of(trials.at("/3/directory").asText(), RunDirectory.POLICY_FILE_NAME))
        .hasSameBinaryContentAs(replayed.resolve(RunDirectory.POLICY_FILE_NAME));
  }

  @Test
  void resumesCancelledOfflineSweepWithItsOriginalSteps() throws Exception {
    Path source = createTempDirectory();
    Path config = writeConfig(DQN_CONFIG);
    runForJson("train", config, "--out", source);
    Path out = createTempDirectory();
    List<?> command =
        List.of(
            "sweep",
            config,
            "--from",
            source,
            "--seeds",
            "0,1",
            "--set",
            "replay.extra_updates=5000",
            "--out",
            out);
    try (CliProcess first = CliProcess.startWithTestKernels(concat(command))) {
      first.awaitStderr("the dashboard is at");
      first.process.destroy();
      assertThat(first.awaitJson().get("complete").asBoolean()).isFalse();
    }
    runForJson("train", config, "--set", "stop.env_steps=1200", "--out", source);

    JsonNode trials = runForJson(concat(command)).get("trials");

    assertThat(listValues(trials, "/status")).containsExactly("finished", "finished");
    assertThat(listValues(trials, "/summary/ledger/received")).containsExactly("1000", "1000");
  }

  @Test
  void reportsFailedTrialAndFinishesTheOthers() throws Exception {
    Path config =
        writeConfig(
            "policy: p\nenv: CartPole-v1\nalgorithm: {name: dqn, network: {hidden: [8]}}\nreplay: {min_size: 100}\nstop: {env_steps: 300}");
    // With declared spaces, a Python environment is first created when its trial starts.
    CliInvocation sweep =
        runInProcess(
            "sweep",
            config,
            "--grid",
            "env=CartPole-v1,no_such_module:make",
            "--set",
            "observation={shape: [4]}",
            "--set",
            "action={discrete: 2}",
            "--out",
            createTempDirectory());

    assertThat(sweep.exitCode()).isEqualTo(1);
    assertThat(sweep.err()).contains("1 of 2 trials failed");
    JsonNode result = new ObjectMapper().readTree(sweep.out());
    assertThat(listValues(result.get("trials"), "/status")).containsExactly("finished", "failed");
    assertThat(result.at("/trials/1/error").asText()).contains("no_such_module");
    assertThat(result.get("complete").asBoolean()).isFalse();
  }
}
