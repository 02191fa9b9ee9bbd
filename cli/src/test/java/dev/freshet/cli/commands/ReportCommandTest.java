package dev.freshet.cli.commands;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.runtime.storage.RunDirectory;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests {@code report} on a history file of format version 1. */
class ReportCommandTest {
  @Test
  void reportReadsStoredHistoryAndRejectsCorruptFile(@TempDir Path runDirectory) throws Exception {
    Path history = new RunDirectory(runDirectory).getHistoryFile();
    Path report = runDirectory.resolve("out.html");
    assertThat(runInProcess("report", runDirectory, "--out", report).getValidationError())
        .contains("not a run directory");

    Files.copy(Path.of("src/test/resources/formats-v1/history.json"), history);
    runForJson("report", runDirectory, "--out", report);
    Path recording = Files.writeString(report.resolveSibling("steps.csv"), "data");
    assertThat(runInProcess("report", runDirectory, "--out", recording).getValidationError())
        .contains("steps.csv exists");
    assertThat(recording).hasContent("data");
    assertThat(report).content(UTF_8).contains("\"episode/return\":{\"steps\":[");

    Files.writeString(history, "{\"format\": 1, \"run\": {");
    assertThat(runInProcess("report", runDirectory, "--out", report).getValidationError())
        .contains(history + " cannot be read");
    Files.writeString(history, "{\"format\": 2}");
    assertThat(runInProcess("report", runDirectory, "--out", report).getValidationError())
        .contains("needs a newer Freshet");
  }
}
