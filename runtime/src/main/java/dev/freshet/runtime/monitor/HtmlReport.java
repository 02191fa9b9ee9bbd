package dev.freshet.runtime.monitor;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.cluster.KafkaClientProvider;
import dev.freshet.dashboard.output.HtmlRenderer;
import dev.freshet.runtime.storage.ConfigRedactor;
import dev.freshet.runtime.storage.HistoryFile;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.VideoFiles;
import dev.freshet.schemas.util.AtomicFileWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Creates the HTML report of one or more runs. It groups runs whose configs differ only in {@code
 * seed} and {@code policy}.
 */
public final class HtmlReport {
  /** The report's key for each value that it takes from {@code summary.json}. */
  private static final Map<String, String> REPORT_KEYS_BY_SUMMARY_KEY =
      Map.of(
          "seconds", "wallSeconds",
          "env_steps", "envSteps",
          "demonstration_steps", "demonstrationSteps",
          "skipped_updates", "skipped",
          "pinned", "pinned",
          "mean_return", "meanReturn",
          "solved", "solved");

  private HtmlReport() {}

  /**
   * Writes a report atomically.
   *
   * @param directories runs that have finished, were killed, or are still running
   * @param kafkaClients used only for a run on external brokers that has no {@code history.json}
   * @param outputFile replaced if it exists
   */
  public static void writeReport(
      List<RunDirectory> directories, KafkaClientProvider kafkaClients, Path outputFile) {
    AtomicFileWriter.write(
        outputFile,
        out -> {
          out.write(renderReport(directories, kafkaClients));
          return outputFile;
        });
  }

  /** Like {@link #writeReport}, but returns the file's contents. */
  public static byte[] renderReport(
      List<RunDirectory> directories, KafkaClientProvider kafkaClients) throws IOException {
    ConfigRedactor redactor = new ConfigRedactor();
    List<ObjectNode> runs =
        directories.stream()
            .map(directory ->
                addRunDetails(
                        HistoryFile.readOrRebuild(directory, kafkaClients), directory, redactor)
                    .put("name", getDisplayName(directory, directories)))
            .toList();
    return HtmlRenderer.renderReport(runs);
  }

  /** Renders the report of a run whose summary and history file have been written. */
  public static byte[] renderReport(ObjectNode history, RunDirectory directory) throws IOException {
    return HtmlRenderer.renderReport(
        List.of(addRunDetails(history, directory, new ConfigRedactor())));
  }

  /**
   * Adds to {@code history} what only the directory has: config, video, summary and process state.
   */
  private static ObjectNode addRunDetails(
      ObjectNode history, RunDirectory directory, ConfigRedactor redactor) {
    history.set("config", redactor.readRedactedConfig(directory));
    new VideoFiles(directory).addVideo(history);
    // A resumed run deletes its history file before its summary.
    boolean hasHistoryFile = Files.exists(directory.getHistoryFile());
    if (!hasHistoryFile && directory.isLocked()) {
      return history.put("state", "running");
    }
    Optional<JsonNode> summary = directory.readSummary();
    summary.ifPresent(present -> copySummary(present, history));
    return history.put("state", hasHistoryFile || summary.isPresent() ? "finished" : "killed");
  }

  private static void copySummary(JsonNode summary, ObjectNode history) {
    REPORT_KEYS_BY_SUMMARY_KEY.forEach((summaryKey, reportKey) -> {
      if (summary.has(summaryKey)) {
        history.set(reportKey, summary.get(summaryKey));
      }
    });
    if (summary.path("mean_return").isNull()) {
      // The episodes of an offline run were produced by another policy.
      history.putNull("trainingReturn");
    }
    if (summary.hasNonNull("evaluation")) {
      history.set("evaluationReturn", summary.at("/evaluation/mean_return"));
    }
  }

  /** Returns the directory's name, or its path if another run's directory has the same name. */
  private static String getDisplayName(RunDirectory directory, List<RunDirectory> directories) {
    String name = getDirectoryName(directory);
    return directories.stream().map(HtmlReport::getDirectoryName).filter(name::equals).count() == 1
        ? name
        : directory.toString();
  }

  private static String getDirectoryName(RunDirectory directory) {
    return String.valueOf(directory.root().toAbsolutePath().normalize().getFileName());
  }
}
