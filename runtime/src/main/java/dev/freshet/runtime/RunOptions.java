package dev.freshet.runtime;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.freshet.cluster.KafkaClientProvider;
import dev.freshet.environments.EnvironmentPool;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Optional;

/**
 * The options of a {@link TrainingRun} or {@link OfflineRun}. By default a run writes to {@code
 * runs/<policy>}, starts its own Kafka broker on a free loopback port, and serves no dashboard.
 * Error messages name an option as the command line spells it; each builder method gives that
 * spelling.
 */
public final class RunOptions {
  final Optional<RunDirectory> outputDirectory;
  final Optional<Path> initialPolicy;
  final Charset encoding;
  final Optional<String> bootstrapServers;
  final KafkaClientProvider kafkaClients;
  final Optional<Integer> brokerPort;
  final Optional<String> listenAddress;
  final boolean acceptDataLoss;
  final boolean dashboard;
  final Optional<Integer> dashboardPort;
  final Optional<Instant> startTime;
  final RunListener listener;
  final EnvironmentPool environments;

  private RunOptions(Builder builder) {
    outputDirectory = builder.outputDirectory.map(RunDirectory::new);
    initialPolicy = builder.initialPolicy;
    encoding = builder.encoding;
    bootstrapServers = builder.bootstrapServers;
    kafkaClients = builder.kafkaClients;
    brokerPort = builder.brokerPort;
    listenAddress = builder.listenAddress;
    acceptDataLoss = builder.acceptDataLoss;
    dashboard = builder.dashboard;
    dashboardPort = builder.dashboardPort.filter(_ -> builder.dashboard);
    startTime = builder.startTime;
    listener = builder.listener;
    environments = builder.environments;
  }

  /** Throws if a broker option is set, or {@code acceptDataLoss} without {@code allowsDataLoss}. */
  void checkNoBrokerOptions(boolean allowsDataLoss) {
    if (bootstrapServers.isPresent()
        || brokerPort.isPresent()
        || listenAddress.isPresent()
        || (acceptDataLoss && !allowsDataLoss)) {
      throw new InputException(
          "bootstrapServers, brokerPort, listenAddress and acceptDataLoss apply only to a TrainingRun; to read from external brokers, use the source kafka://HOST:PORT/TOPIC");
    }
  }

  /** Returns the default options. */
  public static RunOptions defaults() {
    return builder().build();
  }

  /** Returns a builder with the default options. */
  public static Builder builder() {
    return new Builder();
  }

  /** Builds {@link RunOptions}. */
  public static final class Builder {
    private static final int MAX_PORT = 65_535;

    private Optional<Path> outputDirectory = Optional.empty();
    private Optional<Path> initialPolicy = Optional.empty();
    private Charset encoding = UTF_8;
    private Optional<String> bootstrapServers = Optional.empty();
    private KafkaClientProvider kafkaClients = KafkaClientProvider.fromEnvironment();
    private Optional<Integer> brokerPort = Optional.empty();
    private Optional<String> listenAddress = Optional.empty();
    private boolean acceptDataLoss;
    private boolean dashboard;
    private Optional<Integer> dashboardPort = Optional.empty();
    private Optional<Instant> startTime = Optional.empty();
    private RunListener listener = RunListener.NONE;
    private EnvironmentPool environments = new EnvironmentPool();

    private Builder() {}

    /**
     * Lets the first actor reuse the environment instance that reported the config's spaces.
     *
     * @param pool the catalog that was passed to {@code LearnerConfig.read}; the caller closes it
     */
    public Builder environments(EnvironmentPool pool) {
      environments = requireNonNull(pool, "pool");
      return this;
    }

    /**
     * Sets the run directory ({@code --out}).
     *
     * @param directory is created if missing; if it holds a compatible run, that run is resumed
     */
    public Builder outputDirectory(Path directory) {
      outputDirectory = Optional.of(directory);
      return this;
    }

    /**
     * Sets the initial weights of a new run ({@code --init}).
     *
     * @param path a policy file, or a run directory that holds one
     */
    public Builder initialPolicy(Path path) {
      initialPolicy = Optional.of(path);
      return this;
    }

    /**
     * Sets the character encoding of an {@link OfflineSource}'s text file, and of the config's
     * demonstrations ({@code --encoding}).
     *
     * @param charset UTF-8 by default; a file's byte-order mark takes precedence
     */
    public Builder encoding(Charset charset) {
      encoding = requireNonNull(charset, "charset");
      return this;
    }

    /**
     * Makes a training run use external brokers instead of starting one ({@code --kafka}).
     *
     * @param servers comma-separated {@code host:port} addresses
     */
    public Builder bootstrapServers(String servers) {
      bootstrapServers = Optional.of(servers);
      return this;
    }

    /**
     * Sets the client properties for external brokers, including those of an {@link OfflineSource}
     * ({@code --kafka-config}).
     *
     * @param provider by default, {@link KafkaClientProvider#fromEnvironment}
     */
    public Builder kafkaClients(KafkaClientProvider provider) {
      kafkaClients = requireNonNull(provider, "provider");
      return this;
    }

    /**
     * Sets the port of a training run's embedded broker ({@code --port}). By default it is the port
     * that the run last used if that is free, and otherwise any free port.
     *
     * @param port a TCP port, or 0 for any free port
     */
    public Builder brokerPort(int port) {
      brokerPort = Optional.of(checkPort("--port", port));
      return this;
    }

    /**
     * Opens a training run's embedded broker to other machines, with TLS and SCRAM authentication
     * ({@code --listen}). The password and certificate are generated once for each user, in {@code
     * ~/.config/freshet/listen.properties}.
     *
     * @param address the local address to bind
     */
    public Builder listenAddress(String address) {
      listenAddress = Optional.of(address);
      return this;
    }

    /**
     * Lets a training run resume when records that its checkpoint needs have been deleted ({@code
     * --accept-data-loss}).
     *
     * @param enabled if true, the records are counted as lost; if false, the default, the run fails
     */
    public Builder acceptDataLoss(boolean enabled) {
      acceptDataLoss = enabled;
      return this;
    }

    /**
     * Serves the live dashboard on loopback while the run lasts. {@code report.html} is written in
     * either case.
     *
     * @param enabled false by default; if true, the port is 8420 if that is free, and otherwise any
     *     free port
     */
    public Builder dashboard(boolean enabled) {
      dashboard = enabled;
      return this;
    }

    /**
     * Enables the dashboard, on a given port ({@code --dashboard-port}).
     *
     * @param port a TCP port, or 0 for any free port
     */
    public Builder dashboardPort(int port) {
      dashboardPort = Optional.of(checkPort("--dashboard-port", port));
      return dashboard(true);
    }

    /**
     * Sets the time from which {@link RunSummary#seconds} is measured.
     *
     * @param time by default, when the run's {@code start} method is called
     */
    public Builder startTime(Instant time) {
      startTime = Optional.of(time);
      return this;
    }

    /**
     * Sets the listener.
     *
     * @param listener receives the run's progress, messages and warnings; by default, {@link
     *     RunListener#NONE}
     */
    public Builder listener(RunListener listener) {
      this.listener = requireNonNull(listener, "listener");
      return this;
    }

    /**
     * Returns the options.
     *
     * @throws InputException if they conflict
     */
    public RunOptions build() {
      if (bootstrapServers.isPresent() && (brokerPort.isPresent() || listenAddress.isPresent())) {
        throw new InputException(
            "--port and --listen configure the embedded broker, and cannot be used with --kafka");
      }
      return new RunOptions(this);
    }

    private static int checkPort(String option, int port) {
      if (port < 0 || port > MAX_PORT) {
        throw new InputException(option + " must be from 0 to " + MAX_PORT + ", not " + port);
      }
      return port;
    }
  }
}
