package dev.freshet.benchmarks.harness;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.benchmarks.results.ResultRecorder;
import dev.freshet.client.Topics;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.codec.AvroCodec;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.avro.specific.SpecificRecord;

/** Starts the benchmarks' subprocesses, owns their temporary files, and collects their results. */
public record BenchmarkContext(
    Path projectRoot,
    Path pythonEnvironments,
    Path tempDirectory,
    TrialOptions options,
    ResultRecorder results) {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** A process's JSON output, and the time from its start to its exit. */
  public record ProcessResult(JsonNode json, double seconds) {}

  /**
   * Environment {@code sb3} has Stable-Baselines3 and the simulators; {@code atari} has it with
   * ale-py; {@code actor} has only an actor's dependencies.
   */
  String getPythonExecutable(String environment) {
    return pythonEnvironments.resolve(environment + "/bin/python").toString();
  }

  /** Returns the argument of {@code java} that applies the launcher's JVM options. */
  public String getJvmOptionsArgument() {
    return "@" + projectRoot.resolve("cli/src/main/jvm.options");
  }

  public ProcessBuilder buildFreshetCommand(List<String> arguments) {
    return buildCommand(Stream.of(projectRoot.resolve("freshet").toString()), arguments);
  }

  /**
   * Builds a command that runs {@code mainClass} with this classpath and the launcher's JVM
   * options.
   */
  public ProcessBuilder buildJavaCommand(Class<?> mainClass, String... arguments) {
    return buildCommand(
        Stream.of(
            "java",
            getJvmOptionsArgument(),
            "-cp",
            System.getProperty("java.class.path"),
            mainClass.getName()),
        List.of(arguments));
  }

  /**
   * Builds a command for a script in {@code baselines}. {@code name} is {@code sb3}, {@code torch},
   * {@code resnet} or {@code jax}.
   */
  public ProcessBuilder buildBaselineCommand(String name, int threads, Object... arguments) {
    return buildScriptCommand(
        name.equals("jax") ? name : "sb3",
        "benchmarks/baselines/" + name + "_baseline.py",
        Stream.concat(Stream.of(arguments), Stream.of("--threads", threads))
            .map(String::valueOf)
            .toArray(String[]::new));
  }

  public ProcessBuilder buildPythonActorCommand(String... arguments) {
    return buildScriptCommand("sb3", "benchmarks/python_actor.py", arguments);
  }

  /**
   * Builds a command for the script at {@code path}, with the source tree's Python package
   * importable.
   */
  public ProcessBuilder buildScriptCommand(String environment, String path, String... arguments) {
    ProcessBuilder command =
        buildCommand(
            Stream.of(getPythonExecutable(environment), projectRoot.resolve(path).toString()),
            List.of(arguments));
    command.environment().put("PYTHONPATH", projectRoot.resolve("python").toString());
    return command;
  }

  private ProcessBuilder buildCommand(Stream<String> program, List<String> arguments) {
    ProcessBuilder command =
        new ProcessBuilder(Stream.concat(program, arguments.stream()).toArray(String[]::new))
            .directory(projectRoot.toFile())
            .redirectError(
                ProcessBuilder.Redirect.appendTo(tempDirectory.resolve("stderr.log").toFile()));
    command.environment().put("FRESHET_PYTHON", getPythonExecutable("sb3"));
    command.environment().put("FRESHET_SPOOL", tempDirectory.resolve("spool").toString());
    command.environment().put("FRESHET_CACHE", tempDirectory.resolve("cache").toString());
    return command;
  }

  public Path createTempDirectory() throws IOException {
    return Files.createTempDirectory(tempDirectory, "run");
  }

  /** Writes the initial policy of {@code config}. */
  public static Path writeUntrainedPolicy(LearnerConfig config, Path directory) throws IOException {
    try (Learner learner = new Learner(config)) {
      return Files.write(directory.resolve("untrained.safetensors"), learner.encodeServingPolicy());
    }
  }

  /**
   * Runs a command that prints JSON, and calls {@code pollCallback} every 100 ms until it exits.
   */
  public ProcessResult runProcess(ProcessBuilder command, Consumer<Process> pollCallback)
      throws IOException, InterruptedException {
    long start = System.nanoTime();
    Process process = command.start();
    while (!process.waitFor(100, TimeUnit.MILLISECONDS)) {
      pollCallback.accept(process);
    }
    double seconds = secondsSince(start);
    if (process.exitValue() != 0) {
      throw new IOException(
          command.command() + " failed; see " + tempDirectory.resolve("stderr.log"));
    }
    return new ProcessResult(JSON.readTree(process.getInputStream()), seconds);
  }

  public ProcessResult runProcess(ProcessBuilder command) throws IOException, InterruptedException {
    return runProcess(command, process -> {});
  }

  /** Builds a {@code freshet train} command that prints its summary as JSON. */
  public ProcessBuilder buildTrainCommand(
      String config, int seed, String outputDirectory, String... options) {
    Stream<String> arguments =
        Stream.of(
            "train", config, "--seed", String.valueOf(seed), "--out", outputDirectory, "--json");
    return buildFreshetCommand(Stream.concat(arguments, Stream.of(options)).toList());
  }

  /** Runs {@code freshet} with {@code arguments} and {@code --json}, and returns its output. */
  public JsonNode runFreshetJson(Object... arguments) throws IOException, InterruptedException {
    return runProcess(
            buildFreshetCommand(
                Stream.concat(Stream.of(arguments), Stream.of("--json"))
                    .map(String::valueOf)
                    .toList()))
        .json();
  }

  /** Reads the events of one record type from the Kafka log of a finished run. */
  public static <T extends SpecificRecord> List<T> readEvents(
      Path runDirectory, AvroCodec<T> codec) {
    return readEvents(
        new LogReader.DirectoryAddress(runDirectory.resolve("kafka").toString()),
        new Topics("").events(),
        codec);
  }

  public static <T extends SpecificRecord> List<T> readEvents(
      LogReader.Address address, String topic, AvroCodec<T> codec) {
    try (LogReader log = address.open()) {
      return log.readRange(topic, log.getOffsetRanges(topic).get(0))
          .map(StoredRecord::value)
          .filter(codec::canDecode)
          .map(codec::decode)
          .toList();
    }
  }

  public static double secondsSince(long nanos) {
    return (System.nanoTime() - nanos) / 1e9;
  }

  /** Returns {@code field} of {@code /proc/PID/status} in MB, or 0 if the process has exited. */
  public static double readMemoryMegabytes(Process process, String field) {
    try (Stream<String> lines = Files.lines(Path.of("/proc/" + process.pid() + "/status"))) {
      return lines
          .filter(line -> line.startsWith(field + ":"))
          .mapToDouble(line -> Double.parseDouble(line.replaceAll("\\D", "")) * 1024 / 1e6)
          .sum();
    } catch (IOException | UncheckedIOException e) {
      return 0;
    }
  }
}
