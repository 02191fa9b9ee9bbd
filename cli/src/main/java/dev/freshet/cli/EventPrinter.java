package dev.freshet.cli;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.runtime.RunListener;
import dev.freshet.runtime.RunProgress;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.EvaluationSummary;
import dev.freshet.schemas.wire.Progress;
import java.io.PrintWriter;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Prints a run's events as JSON lines, which {@code freshet/command.py} reads. */
public final class EventPrinter implements RunListener {
  private final PrintWriter out;
  private final ProgressPrinter errorPrinter;
  private final Config.Stop stop;
  private @Nullable Progress lastReport;

  public EventPrinter(PrintWriter out, ProgressPrinter errorPrinter, Config.Stop stop) {
    this.out = out;
    this.errorPrinter = errorPrinter;
    this.stop = stop;
  }

  /** Returns an event that has only its type. */
  public static ObjectNode createEvent(String type) {
    return JsonNodeFactory.instance.objectNode().put("event", type);
  }

  @Override
  public void onLockAcquired(RunDirectory directory) {
    LoggingSetup.logToRunDirectory(directory, errorPrinter);
    out.println(createEvent("started").put("directory", directory.toString()));
  }

  @Override
  public void onDashboardStarted(String url) {
    onMessage("the dashboard is at " + url);
  }

  @Override
  public void onMessage(String message) {
    out.println(createEvent("message").put("message", message));
  }

  @Override
  public void onWarning(String warning) {
    out.println(createEvent("warning").put("message", warning));
  }

  @Override
  public void onProgress(RunProgress progress) {
    if (!progress.learner().equals(lastReport)) {
      lastReport = progress.learner();
      out.println(createEvent("progress").set("progress", toJson(progress)));
    }
  }

  @Override
  public void onLearnerFinished(RunProgress progress) {
    onProgress(progress);
  }

  private ObjectNode toJson(RunProgress progress) {
    Progress learner = progress.learner();
    boolean isOffline = progress.totalSteps().isPresent();
    ObjectNode json =
        JsonNodeFactory.instance
            .objectNode()
            .put(
                "env_steps", isOffline ? learner.getLedger().getReceived() : progress.getEnvSteps())
            .put("updates", progress.getUpdates())
            .put("version", learner.getVersion())
            .put("episodes", learner.getEpisodes())
            .put("mean_return", isOffline ? null : learner.getMeanReturn())
            .put(
                "evaluation_return",
                Optional.ofNullable(learner.getEvaluation())
                    .map(EvaluationStatus::getLatest)
                    .map(EvaluationSummary::getMeanReturn)
                    .orElse(null))
            .put("seconds", progress.elapsedSeconds())
            .put(
                "total_env_steps",
                isOffline
                    ? Long.valueOf(progress.totalSteps().getAsLong())
                    : stop.envSteps().orElse(null))
            .put("total_updates", isOffline ? null : stop.updates().orElse(null));
    new TreeMap<>(learner.getLosses()).forEach(json.putObject("losses")::put);
    new TreeMap<>(learner.getMetrics()).forEach(json.putObject("metrics")::put);
    return json;
  }
}
