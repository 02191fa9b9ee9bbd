package dev.freshet.cli;

import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.testkit.Await;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A child process and its output. Use it for a Freshet command only if the test needs a process: to
 * signal or kill it, to limit its heap, or to read its terminal output while it runs. Otherwise use
 * {@link CliInvocation}.
 */
final class CliProcess implements AutoCloseable {
  /** Without C2, a process uses OpenBLAS, which rounds differently from this JVM's kernels. */
  static final String ENABLE_C2 = "-XX:TieredStopAtLevel=4";

  static final String JAVA = Path.of(System.getProperty("java.home"), "bin", "java").toString();

  final Process process;
  private final Path out;
  private final Path err;

  /** Starts a Freshet command with {@code --json}. Each argument is converted to one string. */
  CliProcess(List<String> javaOptions, Object... arguments) throws IOException {
    this(javaOptions, Map.of(), arguments);
  }

  CliProcess(List<String> javaOptions, Map<String, String> environment, Object[] arguments)
      throws IOException {
    this(
        buildFreshetCommand(
            Stream.concat(ClassDataArchive.getJavaOptions().stream(), javaOptions.stream())
                .toList(),
            arguments),
        environment);
  }

  CliProcess(ProcessBuilder command, Map<String, String> environment) throws IOException {
    Path directory = createTempDirectory();
    out = directory.resolve("out");
    err = directory.resolve("err");
    command
        .environment()
        .keySet()
        .removeIf(name -> name.equals("XDG_CONFIG_HOME") || name.startsWith("FRESHET_KAFKA_"));
    command.environment().putAll(environment);
    process = command.redirectOutput(out.toFile()).redirectError(err.toFile()).start();
  }

  /** Starts a command whose policy equals, byte for byte, one that this JVM trains. */
  static CliProcess startWithTestKernels(Object... arguments) throws IOException {
    return new CliProcess(List.of(ENABLE_C2), arguments);
  }

  /** Uses the launcher's JVM options, but only C1: these runs are too short to benefit from C2. */
  static ProcessBuilder buildFreshetCommand(List<String> javaOptions, Object... arguments) {
    return buildCommand(
        Stream.of(
                List.of(JAVA, "@src/main/jvm.options", "-XX:TieredStopAtLevel=1"),
                javaOptions,
                List.of(Freshet.class.getName()))
            .flatMap(List::stream),
        Stream.concat(Stream.of(arguments), Stream.of("--json")).toArray());
  }

  static ProcessBuilder buildCommand(Stream<String> program, Object... arguments) {
    return new ProcessBuilder(
        Stream.concat(program, Stream.of(arguments).map(String::valueOf)).toList());
  }

  /** Returns the number of steps that the live run of policy "cartpole" has received. */
  static long getReceivedSteps(Path runDirectory) {
    return LearnerStatus.readOnce(
            new RunDirectory(runDirectory).resolveLiveTopics(new KafkaOptions()), "cartpole")
        .progress()
        .getLedger()
        .getReceived();
  }

  void awaitSteps(Path runDirectory, long steps) {
    awaitStderr("Kafka is at");
    // Each poll creates new Kafka clients.
    Await.withDefaults()
        .pollInterval(Duration.ofMillis(500))
        .until(() -> getReceivedSteps(runDirectory) > steps);
  }

  static CliProcess start(Object... arguments) throws IOException {
    return new CliProcess(List.of(), arguments);
  }

  JsonNode awaitJson() throws Exception {
    return new ObjectMapper().readTree(awaitOutput());
  }

  /** Waits for the process to exit, asserts exit code 0, and returns stdout. */
  String awaitOutput() throws IOException, InterruptedException {
    assertThat(awaitExitCode()).as(readStderr()).isZero();
    return Files.readString(out);
  }

  int awaitExitCode() throws IOException, InterruptedException {
    assertThat(process.waitFor(Await.DEFAULT_TIMEOUT.toSeconds(), TimeUnit.SECONDS))
        .as(readStderr())
        .isTrue();
    return process.exitValue();
  }

  String readStdout() throws IOException {
    return Files.readString(out);
  }

  String readStderr() throws IOException {
    return Files.readString(err);
  }

  void awaitStderr(String regex) {
    Await.withDefaults()
        .failFast(() -> assertThat(process.isAlive()).as(readStderr()).isTrue())
        .until(() -> Pattern.compile(regex).matcher(readStderr()), Matcher::find);
  }

  @Override
  public void close() throws InterruptedException {
    process.destroyForcibly().waitFor();
  }
}
