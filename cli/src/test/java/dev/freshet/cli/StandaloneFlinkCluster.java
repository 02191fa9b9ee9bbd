package dev.freshet.cli;

import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpServer;
import dev.freshet.broker.PortAllocator;
import dev.freshet.cluster.JobMain;
import dev.freshet.testkit.Await;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Flink in separate processes on loopback, with no Freshet classes on their class path. It runs
 * from the distribution that {@code -Dfreshet.flink} names, or else from Maven's jars.
 */
final class StandaloneFlinkCluster implements AutoCloseable {
  private static final Pattern FLINK_DISTRIBUTION_JARS =
      Pattern.compile(
          "(flink-(?!connector-kafka)|kryo|minlog|objenesis|reflectasm|javassist|commons-|snappy|lz4|snakeyaml-engine|slf4j|log4j|jsr305|simpleclient|async-profiler|frocksdb).*");

  /** Without C2, a TaskManager uses OpenBLAS, which needs no warm-up. */
  private static final List<String> C1_OPTIONS = List.of("-XX:TieredStopAtLevel=1");

  final Path directory = createTempDirectory();
  final Path logDirectory = Files.createDirectories(directory.resolve("logs"));
  final Path pluginDirectory = Files.createDirectories(directory.resolve("plugins"));
  private final Map<String, String> environment = new HashMap<>();
  private final int restPort = PortAllocator.findFreePort();
  private final List<CliProcess> processes = new ArrayList<>();
  private final HttpServer gateway =
      HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
  private final Map<String, String> pushedMetrics = new ConcurrentHashMap<>();

  StandaloneFlinkCluster() throws IOException {
    this("", Map.of());
  }

  /**
   * Uses the push reporter: the scrape reporter has the same format, but cannot bind to loopback
   * only.
   */
  StandaloneFlinkCluster(String extraConfiguration, Map<String, String> extraEnvironment)
      throws IOException {
    environment.putAll(extraEnvironment);
    environment.put("FLINK_CONF_DIR", directory.toString());
    environment.put("FLINK_PLUGINS_DIR", pluginDirectory.toString());
    gateway.createContext(
        "/",
        exchange -> {
          pushedMetrics.put(
              exchange.getRequestURI().toString(),
              new String(exchange.getRequestBody().readAllBytes(), UTF_8));
          exchange.sendResponseHeaders(200, -1);
          exchange.close();
        });
    gateway.start();
    Files.writeString(
        directory.resolve("config.yaml"),
        """
        jobmanager.rpc.address: 127.0.0.1
        jobmanager.rpc.port: %d
        jobmanager.bind-host: 127.0.0.1
        rest.address: 127.0.0.1
        rest.bind-address: 127.0.0.1
        rest.port: %d
        taskmanager.host: 127.0.0.1
        taskmanager.bind-host: 127.0.0.1
        taskmanager.numberOfTaskSlots: 2
        taskmanager.cpu.cores: 2
        taskmanager.memory.framework.heap.size: 128m
        taskmanager.memory.framework.off-heap.size: 128m
        taskmanager.memory.task.heap.size: 512m
        taskmanager.memory.task.off-heap.size: 0m
        taskmanager.memory.network.min: 32m
        taskmanager.memory.network.max: 32m
        taskmanager.memory.managed.size: 128m
        taskmanager.memory.jvm-metaspace.size: 256m
        taskmanager.memory.jvm-overhead.min: 192m
        taskmanager.memory.jvm-overhead.max: 192m
        heartbeat.interval: 1s
        io.tmp.dirs: %3$s/tmp
        web.tmpdir: %3$s/tmp
        user.artifacts.base-dir: %3$s/artifacts
        execution.checkpointing.dir: file://%3$s/checkpoints
        metrics.reporter.p.factory.class: org.apache.flink.metrics.prometheus.PrometheusPushGatewayReporterFactory
        metrics.reporter.p.hostUrl: http://127.0.0.1:%4$d
        metrics.reporter.p.jobName: test
        metrics.reporter.p.interval: 1s
        """
                .formatted(
                    PortAllocator.findFreePort(),
                    restPort,
                    directory,
                    gateway.getAddress().getPort())
            + extraConfiguration);
    Files.writeString(
        directory.resolve("log4j2.properties"),
        """
        appender.file.type = File
        appender.file.name = file
        appender.file.fileName = ${sys:log}
        appender.file.layout.type = PatternLayout
        appender.file.layout.pattern = %d %p %c{1} %m%n
        rootLogger = info, file
        """);
    Files.createDirectories(directory.resolve("tmp"));
  }

  private static String getClassPath() {
    String home = System.getProperty("freshet.flink");
    return home != null
        ? home + "/lib/*:" + home + "/plugins/metrics-prometheus/*"
        : Stream.of(System.getProperty("java.class.path").split(":"))
            .filter(jar ->
                FLINK_DISTRIBUTION_JARS.matcher(Path.of(jar).getFileName().toString()).matches())
            .collect(Collectors.joining(":"));
  }

  /** Returns the options that load the Vector API, with the launcher's JIT thresholds. */
  private static List<String> readVectorOptions() throws IOException {
    return Stream.concat(
            Stream.of("--add-modules=jdk.incubator.vector"),
            Files.readAllLines(Path.of("src/main/jvm.options")).stream()
                .filter(line -> line.matches("-XX:(Tier4|CompileCommand).*")))
        .toList();
  }

  private CliProcess startFlinkProcess(
      List<String> jitOptions, String mainClass, Object... arguments) throws IOException {
    Stream<String> java =
        Stream.of(
                List.of(
                    System.getProperty("freshet.flink.java", System.getProperty("java.home"))
                        + "/bin/java"),
                jitOptions,
                List.of(
                    "--add-opens=java.base/java.util=ALL-UNNAMED",
                    "-XX:+UseSerialGC",
                    "-XX:MetaspaceSize=256m",
                    "-Dlog4j.configurationFile=" + directory.resolve("log4j2.properties"),
                    "-Dlog=" + logDirectory.resolve(processes.size() + ".log"),
                    "-cp",
                    getClassPath(),
                    "org.apache.flink." + mainClass))
            .flatMap(List::stream);
    CliProcess process = new CliProcess(CliProcess.buildCommand(java, arguments), environment);
    processes.add(process);
    return process;
  }

  void startSession() throws IOException {
    startFlinkProcess(
        C1_OPTIONS,
        "runtime.entrypoint.StandaloneSessionClusterEntrypoint",
        "--configDir",
        directory);
  }

  /** Starts a JobManager in application mode. Only a Flink distribution has that entry point. */
  CliProcess startApplication(Path jar, Object... arguments) throws IOException {
    return startFlinkProcess(
        C1_OPTIONS,
        "container.entrypoint.StandaloneApplicationClusterEntryPoint",
        Stream.concat(
                Stream.of(
                    "--configDir",
                    directory,
                    "--jars",
                    jar.toUri(),
                    "--job-classname",
                    JobMain.class.getName()),
                Stream.of(arguments))
            .toArray());
  }

  CliProcess startTaskManager() throws IOException {
    return startTaskManager(C1_OPTIONS);
  }

  private CliProcess startTaskManager(List<String> jitOptions) throws IOException {
    return startFlinkProcess(
        jitOptions, "runtime.taskexecutor.TaskManagerRunner", "--configDir", directory);
  }

  /** Starts a TaskManager whose policies equal, byte for byte, those that this JVM trains. */
  CliProcess startTaskManagerWithTestKernels() throws IOException {
    return startTaskManager(readVectorOptions());
  }

  /** Runs the {@code flink} command, asserts that it succeeds, and returns its stdout. */
  String runFlinkCommand(Object... arguments) throws Exception {
    return startFlinkProcess(C1_OPTIONS, "client.cli.CliFrontend", arguments).awaitOutput();
  }

  /** Runs {@code flink savepoint} or {@code flink stop}, and returns the savepoint's URI. */
  String takeSavepoint(Object... arguments) throws Exception {
    return runFlinkCommand(arguments).replaceFirst("(?s).*Path: (\\S+).*", "$1");
  }

  Map<String, String> getEnvironment() {
    return environment;
  }

  String getRestUrl() {
    return "http://127.0.0.1:" + restPort;
  }

  JsonNode getJson(String path) throws IOException {
    try (InputStream response = URI.create(getRestUrl() + path).toURL().openStream()) {
      return new ObjectMapper().readTree(response);
    }
  }

  void awaitFreeSlots(int count) {
    Await.withDefaults()
        .ignoreExceptions()
        .pollInterval(Duration.ofMillis(200))
        .until(() -> getJson("/overview").get("slots-available").asInt() == count);
  }

  String getPushedMetrics() {
    return String.join("", pushedMetrics.values());
  }

  @Override
  public void close() throws InterruptedException {
    for (CliProcess process : processes) {
      process.close();
    }
    gateway.stop(0);
  }
}
