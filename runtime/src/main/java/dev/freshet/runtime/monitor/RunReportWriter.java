package dev.freshet.runtime.monitor;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.dashboard.model.DashboardPoller;
import dev.freshet.dashboard.model.DashboardState;
import dev.freshet.dashboard.output.DashboardServer;
import dev.freshet.dashboard.output.TensorBoardWriter;
import dev.freshet.runtime.storage.ConfigRedactor;
import dev.freshet.runtime.storage.HistoryFile;
import dev.freshet.runtime.storage.LockedRunDirectory;
import java.io.IOException;
import java.net.URI;
import java.util.Optional;

/**
 * Follows a local run's events to write its TensorBoard file and final report, and to serve its
 * dashboard.
 */
public final class RunReportWriter implements AutoCloseable {
  private static final long TRIAL_POLL_INTERVAL_MILLIS = 15_000;

  private final LockedRunDirectory directory;
  private final String policy;
  private final TensorBoardWriter tensorBoard;
  private final DashboardState dashboardState;
  private final DashboardPoller poller;
  private Optional<DashboardServer> server = Optional.empty();

  /**
   * Must be called before the job is submitted, because only later events are written to
   * TensorBoard.
   *
   * @param isTrial whether the policy is a trial of a sweep, which serves the dashboard itself
   */
  public RunReportWriter(
      LockedRunDirectory directory, Topics topics, String policy, boolean isTrial)
      throws IOException {
    this.directory = directory;
    this.policy = policy;
    directory.deleteFile(directory.files.getHistoryFile());
    directory.deleteFile(directory.files.getReportFile());
    long startOffset;
    try (TopicInspector inspector = new TopicInspector(topics)) {
      startOffset = inspector.getEndOffsets(topics.events()).getFirst();
    }
    tensorBoard = new TensorBoardWriter(directory.files.getTensorBoardDirectory());
    dashboardState =
        new DashboardState(
            topics,
            new DashboardState.Subscription(
                policy, startOffset, tensorBoard::writeSample, isTrial));
    dashboardState.registerPolicy(policy, new ConfigRedactor().readRedactedConfig(directory.files));
    poller =
        new DashboardPoller(
            topics,
            dashboardState,
            isTrial ? TRIAL_POLL_INTERVAL_MILLIS : DashboardPoller.POLL_INTERVAL_MILLIS);
  }

  /** Starts the dashboard on loopback, and returns its URL. */
  public String startDashboard(Optional<Integer> port, URI flinkUri) {
    server =
        Optional.of(
            DashboardLauncher.startServer(
                poller, EmbeddedKafka.LOOPBACK, port, Optional.of(flinkUri)));
    return server.get().getUrl() + "#" + policy;
  }

  /** Writes {@code history.json} and {@code report.html}. Call after the job has ended. */
  public void writeReport() throws IOException, InterruptedException {
    poller.drainAndStop();
    Optional<ObjectNode> history = dashboardState.getRunReport(policy);
    if (history.isPresent()) {
      directory.replaceFile(directory.files.getHistoryFile(), HistoryFile.encode(history.get()));
      directory.replaceFile(
          directory.files.getReportFile(), HtmlReport.renderReport(history.get(), directory.files));
    }
  }

  @Override
  public void close() throws IOException, InterruptedException {
    try (tensorBoard) {
      poller.abort();
      if (server.isPresent()) {
        server.get().close();
      }
    }
  }
}
