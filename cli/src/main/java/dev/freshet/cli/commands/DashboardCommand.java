package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.cli.SignalHandler;
import dev.freshet.cli.options.JobOptions;
import dev.freshet.client.Topics;
import dev.freshet.dashboard.model.DashboardPoller;
import dev.freshet.dashboard.output.DashboardServer;
import dev.freshet.runtime.monitor.DashboardLauncher;
import dev.freshet.runtime.remote.FlinkUrls;
import java.io.IOException;
import java.net.URI;
import java.security.GeneralSecurityException;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "dashboard",
    description = "Serve a live dashboard of a job's policies, until Ctrl-C.")
public final class DashboardCommand extends BaseCommand {

  @Mixin private JobOptions job = new JobOptions();

  @Option(
      names = "--flink",
      paramLabel = "URL",
      description = "The Flink web UI that the dashboard links to.")
  private Optional<String> flink = Optional.empty();

  @Option(
      names = "--port",
      paramLabel = "N",
      description =
          "The dashboard's port (default: "
              + DashboardLauncher.DEFAULT_PORT
              + " if it is free, or else any free port).")
  private Optional<Integer> port = Optional.empty();

  @Option(
      names = "--listen",
      paramLabel = "ADDRESS",
      description =
          "Open the dashboard to other machines on this address, with TLS and a generated token.")
  private Optional<String> listenAddress = Optional.empty();

  @Option(
      names = "--insecure",
      description =
          "With --listen, use neither TLS nor a token, as behind a proxy that provides both.")
  private boolean insecure;

  @Override
  void run() throws InterruptedException, IOException, GeneralSecurityException {
    Optional<URI> flinkUri = flink.map(FlinkUrls::parseUrl);
    Topics topics = job.resolveTopics();
    DashboardPoller poller =
        DashboardLauncher.startPoller(topics, job.findRunDirectory().stream().toList());
    try (SignalHandler signals = new SignalHandler();
        DashboardServer server = startServer(poller, flinkUri)) {
      String url = server.getUrl() + job.policy.map(name -> "#" + name).orElse("");
      printResult(JsonNodeFactory.instance.objectNode().put("url", url), url);
      while (!signals.isStopRequested()) {
        Thread.sleep(100);
      }
    } finally {
      poller.abort();
    }
  }

  private DashboardServer startServer(DashboardPoller poller, Optional<URI> flinkUri)
      throws IOException, GeneralSecurityException {
    if (listenAddress.isEmpty() || insecure) {
      return DashboardLauncher.startServer(
          poller, listenAddress.orElse(EmbeddedKafka.LOOPBACK), port, flinkUri);
    }
    DashboardLauncher.SecuredServer secured =
        DashboardLauncher.startSecuredServer(poller, listenAddress.get(), port, flinkUri);
    getErrorWriter()
        .println(
            "accept the certificate in your browser only if its SHA-256 fingerprint is "
                + secured.fingerprint());
    return secured.server();
  }
}
