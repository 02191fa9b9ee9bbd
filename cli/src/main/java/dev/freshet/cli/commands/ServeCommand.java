package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.cli.LoggingSetup;
import dev.freshet.cli.SignalHandler;
import dev.freshet.cli.options.JobOptions;
import dev.freshet.client.Topics;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.runtime.serving.PolicyServer;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.Setting;
import dev.freshet.schemas.wire.Disposition;
import dev.freshet.serving.InferenceProtocol;
import dev.freshet.serving.server.InferenceServer;
import dev.freshet.serving.server.ServerMetrics;
import dev.freshet.serving.server.ServerSettings;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.apache.kafka.common.utils.Utils;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "serve",
    description = {
      "Serve batched inference of a policy over gRPC.",
      "It serves a policy file, or else the latest weights of a live job. Ctrl-C and SIGTERM drain it."
    })
public final class ServeCommand extends BaseCommand {
  private static final int MAX_ROWS = 1 << 16;
  private static final int MIN_TOKEN_LENGTH = 16;

  @Parameters(
      arity = "0..1",
      paramLabel = "POLICY",
      description = "A policy.safetensors file, or a run directory that holds one.")
  private Optional<Path> policyPath = Optional.empty();

  @Mixin private JobOptions job = new JobOptions();

  @Option(
      names = "--port",
      paramLabel = "N",
      description = "The gRPC port, or 0 for any free port (default: ${DEFAULT-VALUE}).")
  private int port = 50051;

  @Option(
      names = "--listen",
      paramLabel = "ADDRESS",
      description =
          "The address to bind. A non-loopback address needs TLS and $FRESHET_SERVE_TOKEN (default: ${DEFAULT-VALUE}).")
  private String listenAddress = "127.0.0.1";

  @Option(
      names = "--tls-cert",
      paramLabel = "FILE",
      description = "The server's certificate chain, in PEM.")
  private Optional<Path> certificate = Optional.empty();

  @Option(
      names = "--tls-key",
      paramLabel = "FILE",
      description = "The server's private key, in PEM.")
  private Optional<Path> privateKey = Optional.empty();

  @Option(
      names = "--insecure",
      description = "Allow a non-loopback address without TLS or a token.")
  private boolean insecure;

  @Option(
      names = "--batch-size",
      paramLabel = "N",
      description = "The maximum number of rows in a batch (default: ${DEFAULT-VALUE}).")
  private int batchSize = 32;

  @Option(
      names = "--deadline",
      paramLabel = "TIME",
      description =
          "The maximum time that a batch waits for more requests (default: ${DEFAULT-VALUE}).")
  private String deadline = "2ms";

  @Option(
      names = "--queue",
      paramLabel = "N",
      description =
          "The maximum number of queued rows; further requests are rejected (default: ${DEFAULT-VALUE}).")
  private int queueCapacity = 1024;

  @Option(
      names = "--update-period",
      paramLabel = "TIME",
      description = "The minimum time between weight updates (default: none).")
  private Optional<String> updatePeriod = Optional.empty();

  @Option(
      names = "--device",
      split = ",",
      paramLabel = "NAME",
      description = "auto, cpu, gpu or gpu:N, for each replica (default: auto).")
  private List<String> devices = new ArrayList<>();

  @Option(
      names = "--threads",
      paramLabel = "N",
      description = "The compute threads of each replica (default: ${DEFAULT-VALUE}).")
  private int threads = 1;

  @Option(
      names = "--module",
      paramLabel = "FILE",
      description =
          "The policy's TorchScript module, if it has one (default: the run directory's).")
  private Optional<Path> module = Optional.empty();

  @Option(
      names = "--metrics-port",
      paramLabel = "N",
      description = "Serve Prometheus's /metrics, and /ready, over HTTP.")
  private Optional<Integer> metricsPort = Optional.empty();

  @Override
  void run() throws Exception {
    boolean live =
        job.bootstrapServers.isPresent() || job.policy.isPresent() || job.runDirectory.isPresent();
    if (live == policyPath.isPresent()) {
      throw new InputException(
          "name either a policy file, or a live job with --kafka HOSTS --policy NAME or --out DIR");
    }
    ServerSettings settings = createServerSettings();
    Duration minUpdateInterval =
        updatePeriod.map(text -> parseDuration("--update-period", text)).orElse(Duration.ZERO);
    Optional<PolicyFile> file =
        policyPath.map(RunDirectory::resolvePolicyFile).map(Policy::readFile);
    Optional<Topics> topics = live ? Optional.of(job.resolveTopics()) : Optional.empty();
    LoggingSetup.logToTemporaryFile();
    PolicyServer server = new PolicyServer(settings);
    // The signal handlers stay installed while the server drains.
    try (SignalHandler signals = new SignalHandler();
        server) {
      metricsPort.ifPresent(server::startMetricsServer);
      topics.ifPresent(
          jobTopics -> server.subscribeToWeights(jobTopics, settings.policy(), minUpdateInterval));
      file.ifPresent(server::loadPolicy);
      serveUntilStopped(server, signals);
    }
    printRequestCounts(server.getServer().getMetrics());
  }

  private void printRequestCounts(ServerMetrics metrics) {
    long answeredCount = metrics.getRequestCount(Disposition.OK);
    long busyCount = metrics.getRequestCount(Disposition.BUSY);
    long invalidCount = metrics.getRequestCount(Disposition.INVALID);
    printResult(
        JsonNodeFactory.instance
            .objectNode()
            .put("answered", answeredCount)
            .put("rows", metrics.getRowCount())
            .put("busy", busyCount)
            .put("invalid", invalidCount),
        String.format(
            Locale.ROOT,
            "answered %,d requests; rejected %,d when busy, and %,d as invalid",
            answeredCount,
            busyCount,
            invalidCount));
  }

  private void serveUntilStopped(PolicyServer policyServer, SignalHandler signals)
      throws InterruptedException {
    InferenceServer server = policyServer.getServer();
    String address = Utils.formatAddress(listenAddress, server.getPort());
    if (server.getVersion().isEmpty()) {
      getErrorWriter()
          .println("waiting at " + address + " for weights of policy " + job.resolvePolicy());
    }
    for (boolean announced = false; !signals.isStopRequested(); Thread.sleep(20)) {
      policyServer.checkHealthy();
      if (!announced && server.getVersion().isPresent()) {
        announced = true;
        getErrorWriter()
            .println(
                "serving version "
                    + server.getVersion().get()
                    + " at "
                    + address
                    + ", on "
                    + String.join(", ", server.getDevices()));
      }
    }
  }

  private ServerSettings createServerSettings() {
    if (certificate.isPresent() != privateKey.isPresent()) {
      throw new InputException("--tls-cert and --tls-key must be given together");
    }
    InetSocketAddress address =
        new InetSocketAddress(listenAddress, requireInRange("--port", port, 0, 0xFFFF));
    if (address.isUnresolved()) {
      throw new InputException(
          "--listen " + InputException.quote(listenAddress) + " cannot be resolved to an address");
    }
    Optional<String> bearer = InferenceProtocol.readBearerToken(System.getenv());
    if (!address.getAddress().isLoopbackAddress()
        && !insecure
        && (certificate.isEmpty()
            || System.getenv().getOrDefault(InferenceProtocol.TOKEN_VARIABLE, "").strip().length()
                < MIN_TOKEN_LENGTH)) {
      throw new InputException(
          "--listen "
              + listenAddress
              + " opens the server to other machines, so it needs --tls-cert, --tls-key, and a token of at least "
              + MIN_TOKEN_LENGTH
              + " characters in "
              + InferenceProtocol.TOKEN_VARIABLE
              + "; on a network that you trust, pass --insecure");
    }
    metricsPort.ifPresent(number -> requireInRange("--metrics-port", number, 1, 0xFFFF));
    for (String device : devices) {
      if (!device.matches(Config.DEVICE_NAME)) {
        throw new InputException(
            "--device must be auto, cpu, gpu or gpu:N, not " + InputException.quote(device));
      }
    }
    Path policyFile =
        policyPath
            .map(RunDirectory::resolvePolicyFile)
            .or(() -> job.runDirectory.map(RunDirectory::getPolicyFile))
            .orElseGet(() -> RunDirectory.getDefault(job.resolvePolicy()).getPolicyFile());
    return new ServerSettings(
        policyPath.isPresent() ? "" : job.resolvePolicy(),
        address,
        certificate.map(chain -> new ServerSettings.Tls(chain, privateKey.orElseThrow())),
        bearer,
        requireInRange(
            "--batch-size", batchSize, 1, requireInRange("--queue", queueCapacity, 1, MAX_ROWS)),
        parseDuration("--deadline", deadline),
        queueCapacity,
        devices.isEmpty() ? List.of("auto") : devices,
        requireInRange("--threads", threads, 1, 256),
        module.orElse(policyFile.resolveSibling(RunDirectory.MODULE_FILE_NAME)));
  }

  private static int requireInRange(String option, int value, int min, int max) {
    if (value < min || value > max) {
      throw new InputException(option + " must be from " + min + " to " + max + ", not " + value);
    }
    return value;
  }

  private static Duration parseDuration(String option, String text) {
    return Setting.parseDuration(text)
        .filter(time -> time.toHours() < 24)
        .orElseThrow(() ->
            new InputException(
                option + " must be from 1ms to 23h, not " + InputException.quote(text)));
  }
}
