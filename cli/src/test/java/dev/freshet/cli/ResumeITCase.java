package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.policy.Policy;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.testkit.TestRecords;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;

class ResumeITCase {
  /** With these settings the learner runs one update for every 4 steps after the first 1,000. */
  private static Object[] createArguments(Path runDirectory, String... overrides) {
    Stream<String> allOverrides =
        Stream.concat(
            Stream.of(
                "stop.mean_return=none", "algorithm.batch_size=64", "replay.samples_per_insert=16"),
            Stream.of(overrides));
    return Stream.concat(
            Stream.of("train", "../examples/cartpole-dqn.yaml", "--out", runDirectory),
            allOverrides.map(override -> "--set=" + override))
        .toArray();
  }

  private static CliProcess startTraining(Path runDirectory, String... overrides)
      throws IOException {
    return CliProcess.start(createArguments(runDirectory, overrides));
  }

  private static void assertAllLoggedStepsAdmitted(JsonNode summary, Path runDirectory)
      throws Exception {
    long steps = TestRecords.countSteps(runDirectory);
    assertThat(summary.at("/ledger/received").asLong()).isEqualTo(steps);
    assertThat(summary.at("/ledger/admitted").asLong()).isEqualTo(steps);
  }

  @Test
  void sameCommandResumesKilledRun() throws Exception {
    Path runDirectory = createTempDirectory();
    String[] options = {"stop.env_steps=40000", "checkpoints.interval=1s"};
    try (CliProcess killed = startTraining(runDirectory, options)) {
      killed.awaitSteps(runDirectory, 5000);
    }
    assertThat(runDirectory.resolve("summary.json")).doesNotExist();

    JsonNode summary = runForJson(createArguments(runDirectory, options));
    assertAllLoggedStepsAdmitted(summary, runDirectory);
    assertThat(
            runDirectory
                .resolve("checkpoints")
                .toFile()
                .list((directory, name) -> name.startsWith("chk-")))
        .hasSizeBetween(1, 2);
    assertThat(summary.get("env_steps").asLong()).isEqualTo(40_000);
    assertThat(summary.get("updates").asLong()).isEqualTo((40_000 - 1000) / 4);
  }

  @Test
  void resumesTerminatedRunOnlyWithCompatibleConfig() throws Exception {
    Path runDirectory = createTempDirectory();
    JsonNode first;
    try (CliProcess train = startTraining(runDirectory, "stop.env_steps=none")) {
      train.awaitSteps(runDirectory, 2000);
      assertThat(runInProcess(createArguments(runDirectory)).getValidationError())
          .contains("is in use by another run");
      train.process.destroy();
      first = train.awaitJson();
    }
    assertAllLoggedStepsAdmitted(first, runDirectory);

    Map<Path, FileTime> before = TestFiles.listModificationTimes(runDirectory);
    assertThat(
            runInProcess(createArguments(runDirectory, "algorithm.network.hidden=[8]"))
                .getValidationError())
        .contains("algorithm.network.hidden is [8], but the run began with [64, 64]");
    assertThat(TestFiles.listModificationTimes(runDirectory)).isEqualTo(before);
    CliInvocation moved =
        runInProcess(
            Stream.concat(
                    Stream.of(createArguments(runDirectory)),
                    Stream.of("--kafka", allocateTopics().servers(), "--accept-data-loss"))
                .toArray());
    assertThat(moved.getValidationError()).contains("has a log of its own");

    try (CliProcess train =
        startTraining(runDirectory, "stop.env_steps=none", "replay.samples_per_insert=8")) {
      train.awaitSteps(runDirectory, first.get("env_steps").asLong() + 2000);
      long stoppedAt = runForJson("control", "stop", "--out", runDirectory).get("version").asLong();
      JsonNode summary = train.awaitJson();
      assertAllLoggedStepsAdmitted(summary, runDirectory);
      assertThat(summary.get("version").asLong()).isEqualTo(stoppedAt);
      assertThat(Policy.load(runDirectory.resolve(RunDirectory.POLICY_FILE_NAME)).version())
          .isEqualTo(stoppedAt);
      assertThat(stoppedAt - first.get("version").asLong())
          .isPositive()
          .isLessThanOrEqualTo(
              (summary.get("env_steps").asLong() - first.get("env_steps").asLong()) / 8 + 1);
    }
  }

  @Test
  void externalActorSurvivesLearnerKill() throws Exception {
    Path runDirectory = createTempDirectory();
    String[] options = {"actors.count=0", "stop.env_steps=20000"};
    try (CliProcess killed = startTraining(runDirectory, options)) {
      killed.awaitStderr("waiting for actors");
      try (CliProcess act =
          CliProcess.start(
              "act",
              "../examples/cartpole-dqn.yaml",
              "--kafka",
              new RunDirectory(runDirectory).readBrokerAddress())) {
        killed.awaitSteps(runDirectory, 2000);
        killed.process.destroyForcibly().waitFor();
        assertThat(runForJson(createArguments(runDirectory, options)).at("/ledger/admitted"))
            .isEqualTo(act.awaitJson().get("env_steps"));
      }
    }
  }

  @Test
  void stopsOnFullDiskAndResumesAfterSpaceIsFreed() throws Exception {
    Path disk = createTempDirectory();
    Assumptions.assumeTrue(
        new ProcessBuilder("mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk.toString())
                .start()
                .waitFor()
            == 0,
        "mounting a tmpfs requires root");
    Path runDirectory = disk.resolve("run");
    String[] options = {"stop.env_steps=30000"};
    try {
      try (CliProcess train = startTraining(runDirectory, options)) {
        train.awaitSteps(runDirectory, 2000);
        assertThatThrownBy(() -> Files.write(disk.resolve("filler"), new byte[100 << 20]))
            .hasMessageContaining("No space left");

        assertThat(train.awaitExitCode()).isEqualTo(1);
        assertThat(train.readStderr())
            .contains(runDirectory + " is full; free some space")
            .doesNotContain("\tat ");
      }
      Files.delete(disk.resolve("filler"));
      JsonNode summary = runForJson(createArguments(runDirectory, options));
      assertAllLoggedStepsAdmitted(summary, runDirectory);
      assertThat(summary.get("env_steps").asLong()).isEqualTo(30_000);

    } finally {
      new ProcessBuilder("umount", "--lazy", disk.toString()).start().waitFor();
    }
  }
}
