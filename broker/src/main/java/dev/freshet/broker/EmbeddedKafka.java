package dev.freshet.broker;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.schemas.InputException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.common.utils.internals.Exit;
import org.apache.kafka.metadata.properties.MetaPropertiesEnsemble;
import org.apache.kafka.metadata.storage.Formatter;
import org.jspecify.annotations.Nullable;

/** A single-node Kafka cluster in KRaft mode, in this JVM. Its default retention is unlimited. */
public final class EmbeddedKafka implements AutoCloseable {
  public static final String LOOPBACK = "127.0.0.1";
  private static final int NODE_ID = 1;
  private static final String CONTROLLER = "CONTROLLER";

  /** The failure of the broker that started the current thread, directly or not. */
  private static final InheritableThreadLocal<CompletableFuture<Exception>> THREAD_FAILURE =
      new InheritableThreadLocal<>();

  static {
    Exit.setHaltProcedure(
        (code, message) -> failBroker(message, () -> Runtime.getRuntime().halt(code)));
    Exit.setExitProcedure(
        (code, message) -> failBroker(message, () -> Runtime.getRuntime().exit(code)));
  }

  private final CompletableFuture<Exception> failure = new CompletableFuture<>();
  private final KafkaRaftServer server;
  private final String address;
  private final Optional<String> externalAddress;

  /**
   * Starts the broker on loopback.
   *
   * @param logDirectory a new directory, or one that holds the log of an earlier broker
   * @param port the port to bind, or 0 for a free port
   */
  public EmbeddedKafka(Path logDirectory, int port) throws Exception {
    this(logDirectory, port, Optional.empty(), Map.of());
  }

  /**
   * Starts the broker on a free loopback port and on an external listener.
   *
   * @param logDirectory a new directory, or one that holds the log of an earlier broker
   * @param listener the listener for clients on other machines
   */
  public EmbeddedKafka(Path logDirectory, ExternalListener listener) throws Exception {
    this(logDirectory, 0, Optional.of(listener), Map.of());
  }

  /**
   * Starts the broker on loopback and, optionally, on an external listener.
   *
   * @param logDirectory a new directory, or one that holds the log of an earlier broker
   * @param port the loopback port to bind, or 0 for a free port
   * @param externalListener the listener for clients on other machines
   * @param overrides broker properties that replace the defaults
   */
  public EmbeddedKafka(
      Path logDirectory,
      int port,
      Optional<ExternalListener> externalListener,
      Map<String, String> overrides)
      throws Exception {
    // Check the port first: Kafka reports a bind failure late, and without a clear message.
    address = LOOPBACK + ":" + PortAllocator.resolvePort(LOOPBACK, port);
    String controller = LOOPBACK + ":" + PortAllocator.findFreePort();
    Properties properties = new Properties();
    try (InputStream defaults = EmbeddedKafka.class.getResourceAsStream("kafka.properties")) {
      properties.load(defaults);
    }
    properties.putAll(overrides);
    // Kafka parses log.dirs as a comma-separated list.
    if (logDirectory.toAbsolutePath().toString().contains(",")) {
      throw new InputException(
          logDirectory.toAbsolutePath()
              + ": the Kafka log directory must not contain a comma; choose another path");
    }
    properties.put("log.dirs", logDirectory.toString());
    properties.put("node.id", String.valueOf(NODE_ID));
    properties.put("controller.listener.names", CONTROLLER);
    properties.put("controller.quorum.voters", NODE_ID + "@" + controller);
    properties.put("listeners", "PLAINTEXT://" + address + "," + CONTROLLER + "://" + controller);
    properties.put("advertised.listeners", "PLAINTEXT://" + address);
    externalAddress =
        externalListener.isPresent()
            ? Optional.of(addExternalListener(externalListener.get(), properties))
            : Optional.empty();
    if (!Files.exists(logDirectory.resolve(MetaPropertiesEnsemble.META_PROPERTIES_NAME))) {
      formatStorage(logDirectory);
    }
    THREAD_FAILURE.set(failure);
    try {
      server = new KafkaRaftServer(new KafkaConfig(properties, false), Time.SYSTEM);
      server.startup();
    } finally {
      THREAD_FAILURE.remove();
    }
  }

  /**
   * Replaces Kafka's termination of the JVM by that of the calling thread.
   *
   * @param terminateJvm run if the thread does not belong to an embedded broker
   */
  private static void failBroker(@Nullable String message, Runnable terminateJvm) {
    CompletableFuture<Exception> failure = THREAD_FAILURE.get();
    if (failure == null) {
      terminateJvm.run();
      return;
    }
    KafkaException error =
        new KafkaException(
            Objects.requireNonNullElse(message, "Kafka has stopped after an I/O error"));
    failure.complete(error);
    throw error;
  }

  /**
   * Calls {@code handler} once if the broker fails, or has failed, as when it cannot write its log.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // Only the handler's side effect is needed.
  public void setFailureHandler(Consumer<Exception> handler) {
    failure.thenAccept(handler);
  }

  /** Adds the listener to {@code properties}, and returns its advertised address. */
  private static String addExternalListener(
      ExternalListener externalListener, Properties properties) throws UnknownHostException {
    int port = PortAllocator.resolvePort(externalListener.host(), externalListener.port());
    String host = ExternalListener.resolveAdvertisedHost(externalListener.host());
    String separator = "," + ExternalListener.NAME + "://";
    properties.put(
        "listeners",
        properties.get("listeners")
            + separator
            + Utils.formatAddress(externalListener.host(), port));
    properties.put(
        "advertised.listeners",
        properties.get("advertised.listeners") + separator + Utils.formatAddress(host, port));
    properties.put(
        "listener.security.protocol.map",
        "PLAINTEXT:PLAINTEXT,"
            + CONTROLLER
            + ":PLAINTEXT,"
            + ExternalListener.NAME
            + ":"
            + externalListener.protocol());
    properties.putAll(externalListener.properties());
    return Utils.formatAddress(host, port);
  }

  /**
   * Makes the failure of any broker run {@code hook} and halt the JVM, instead of being reported.
   */
  public static void setHaltHook(Runnable hook) {
    Exit.Procedure halt =
        (code, message) -> {
          hook.run();
          Runtime.getRuntime().halt(1);
        };
    Exit.setHaltProcedure(halt);
    Exit.setExitProcedure(halt);
  }

  private static void formatStorage(Path logDirectory) throws Exception {
    new Formatter()
        .setPrintStream(new PrintStream(OutputStream.nullOutputStream(), false, UTF_8))
        .setNodeId(NODE_ID)
        .setClusterId(Uuid.randomUuid().toString())
        .setControllerListenerName(CONTROLLER)
        .setDirectories(List.of(logDirectory.toString()))
        .setMetadataLogDirectory(logDirectory.toString())
        .run();
  }

  /** Returns the advertised {@code host:port} of the external listener, if there is one. */
  public Optional<String> getExternalAddress() {
    return externalAddress;
  }

  /** Returns the {@code host:port} of the plaintext loopback listener. */
  public String getAddress() {
    return address;
  }

  @Override
  public void close() {
    server.shutdown();
    server.awaitShutdown();
  }
}
