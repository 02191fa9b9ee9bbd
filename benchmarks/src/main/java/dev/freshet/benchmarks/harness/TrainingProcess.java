package dev.freshet.benchmarks.harness;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.JoinCounts;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * A {@code freshet train} subprocess that trains on synthetic steps, and is observed through its
 * topics.
 */
public final class TrainingProcess implements AutoCloseable {
  private static final long RESUME_SETTLING_MILLIS = 1_000;

  private final Config runConfig;
  private final Topics topics;
  private final Path outputDirectory;
  private final Path configFile;
  private final ProcessBuilder command;
  private final ControlClient control;
  private final int dashboardPort = PortAllocator.findFreePort();
  private Process process;
  private long sentStepCount;
  private long startTimeMillis = System.currentTimeMillis();

  public TrainingProcess(BenchmarkContext context, Workload workload, String... overrides)
      throws IOException, InterruptedException {
    this(context, "", workload.createConfig(overrides));
  }

  public TrainingProcess(BenchmarkContext context, String javaOptions, LearnerConfig learnerConfig)
      throws IOException, InterruptedException {
    this(context, javaOptions, learnerConfig.yaml());
  }

  public TrainingProcess(BenchmarkContext context, String javaOptions, String yaml)
      throws IOException, InterruptedException {
    this(context, javaOptions, yaml, "sb3");
  }

  /** Runs Python environments in the installation named {@code pythonEnvironment}. */
  public TrainingProcess(
      BenchmarkContext context, String javaOptions, String yaml, String pythonEnvironment)
      throws IOException, InterruptedException {
    runConfig = LearnerConfig.parse(yaml).general();
    outputDirectory = context.createTempDirectory();
    configFile = Files.writeString(outputDirectory.resolve("bench.yaml"), yaml);
    int port = PortAllocator.findFreePort();
    topics = new Topics(EmbeddedKafka.LOOPBACK + ":" + port);
    command =
        context.buildFreshetCommand(
            List.of(
                "train",
                configFile.toString(),
                "--out",
                outputDirectory.toString(),
                "--dashboard-port",
                String.valueOf(dashboardPort),
                "--port",
                String.valueOf(port)));
    command.environment().put("FRESHET_JAVA_OPTS", javaOptions);
    command.environment().put("FRESHET_PYTHON", context.getPythonExecutable(pythonEnvironment));
    process = command.start();
    // kafka.address is written after the topics are created.
    while (!Files.exists(outputDirectory.resolve("kafka.address")) && process.isAlive()) {
      Thread.sleep(100);
    }
    control = new ControlClient(topics, "bench");
    awaitProgress(_ -> true);
  }

  public Path getOutputDirectory() {
    return outputDirectory;
  }

  public String getDashboardUrl() {
    return "http://" + EmbeddedKafka.LOOPBACK + ":" + dashboardPort + "/";
  }

  public String getBootstrapServers() {
    return topics.servers();
  }

  /** Replaces the config that {@link #killAndResume} starts the process with. */
  public void writeConfig(LearnerConfig config) throws IOException {
    Files.writeString(configFile, config.yaml());
  }

  public void killAndResume(Duration downtime) throws IOException, InterruptedException {
    process.destroyForcibly().waitFor();
    Thread.sleep(downtime.toMillis());
    startTimeMillis = System.currentTimeMillis();
    process = command.start();
  }

  void suspend() throws IOException, InterruptedException {
    TimeSlicedProcess.sendSignal(process, "-STOP");
  }

  /** Continues the process, and waits until its broker and its overdue timers have caught up. */
  public void resume() throws IOException, InterruptedException {
    TimeSlicedProcess.sendSignal(process, "-CONT");
    long settledMillis = System.currentTimeMillis() + RESUME_SETTLING_MILLIS;
    awaitProgress(progress -> progress.getTime() >= settledMillis);
  }

  public void submitCommand(Verb commandType) {
    control.submitCommand(commandType, "");
  }

  public void executeCommand(Verb commandType) throws InterruptedException {
    control.executeCommand(commandType, "", Duration.ofMinutes(1));
  }

  public void sendSteps(int stepCount) {
    sendSteps(stepCount, SyntheticChunks.DEFAULT_EPISODE_LENGTH);
  }

  /** Sends {@code stepCount} steps, in episodes whose mean length is {@code episodeLength}. */
  public void sendSteps(int stepCount, int episodeLength) {
    sendSteps(SyntheticChunks.createNoise(runConfig.spaces(), episodeLength), stepCount);
  }

  void sendSteps(StepSource steps, int stepCount) {
    sendRecords(stepCount, sink -> generateRecords(steps, stepCount, sink));
  }

  /** Encodes {@code stepCount} steps, and returns an action that sends them. */
  public Runnable prepareSteps(int stepCount) {
    List<ProducerRecord<String, byte[]>> records = new ArrayList<>();
    generateRecords(
        SyntheticChunks.createNoise(runConfig.spaces(), SyntheticChunks.DEFAULT_EPISODE_LENGTH),
        stepCount,
        records::add);
    return () -> sendRecords(stepCount, records::forEach);
  }

  private void generateRecords(
      StepSource steps, int stepCount, Consumer<ProducerRecord<String, byte[]>> sink) {
    SyntheticChunks.generateChunks(
        runConfig,
        steps,
        stepCount,
        chunk ->
            sink.accept(
                new ProducerRecord<>(
                    topics.transitions(), chunk.origin().session(), chunk.encode())));
  }

  @SuppressWarnings("FutureReturnValueIgnored") // close() flushes, and steps are counted.
  private void sendRecords(
      int stepCount, Consumer<Consumer<ProducerRecord<String, byte[]>>> records) {
    sentStepCount += stepCount;
    try (Producer<String, byte[]> producer = topics.kafka().createProducer()) {
      records.accept(producer::send);
    }
  }

  public void awaitAllSent() throws InterruptedException {
    awaitProgress(this::hasReceivedAll);
  }

  boolean hasReceivedAll(Progress progress) {
    return progress.getLedger().getReceived() == sentStepCount;
  }

  public Progress awaitProgress(Predicate<Progress> condition) throws InterruptedException {
    while (true) {
      if (!process.isAlive()) {
        throw new IllegalStateException(
            "freshet train exited early with code " + process.exitValue());
      }
      Optional<Progress> matching =
          control
              .getProgressTracker()
              .getLatestProgress()
              .filter(progress -> progress.getStarted() >= startTimeMillis)
              .filter(condition);
      if (matching.isPresent()) {
        return matching.get();
      }
      control.getProgressTracker().awaitEvent(Duration.ofMillis(100));
    }
  }

  public JoinCounts awaitJoinCounts(Predicate<JoinCounts> condition) throws InterruptedException {
    ProgressTracker tracker = control.getProgressTracker();
    awaitProgress(_ -> tracker.getJoinCounts().filter(condition).isPresent());
    return tracker.getJoinCounts().orElseThrow();
  }

  /** Returns the updates per second over the next {@code duration}, measured by the job's clock. */
  public double measureUpdateRate(Duration duration) throws InterruptedException {
    return measureUpdateRate(duration, () -> {});
  }

  public double measureUpdateRate(Duration duration, Runnable onStart) throws InterruptedException {
    Progress from = awaitProgress(_ -> true);
    onStart.run();
    Progress to =
        awaitProgress(progress -> progress.getTime() >= from.getTime() + duration.toMillis());
    if (awaitProgress(progress -> progress.getTime() > to.getTime() + 500).getUpdates()
        == to.getUpdates()) {
      throw new IllegalStateException(
          "updates stopped during the measurement; send more steps before measuring");
    }
    return 1000.0
        * (double) (to.getUpdates() - from.getUpdates())
        / (double) (to.getTime() - from.getTime());
  }

  public double getResidentMegabytes() {
    return BenchmarkContext.readMemoryMegabytes(process, "VmRSS");
  }

  public double getPeakResidentMegabytes() {
    return BenchmarkContext.readMemoryMegabytes(process, "VmHWM");
  }

  /** Returns the size of the last record in the weights topic. */
  public int readLatestWeightsBytes() {
    try (LogReader log = new LogReader.BrokerAddress(topics.kafka()).open()) {
      return log.readRange(topics.weights(), log.getOffsetRanges(topics.weights()).getFirst())
          .filter(record -> !record.key().contains("/"))
          .mapToInt(record -> record.value().length)
          .reduce((_, newer) -> newer)
          .orElseThrow();
    }
  }

  @Override
  public void close() throws InterruptedException {
    control.close();
    process.destroyForcibly().waitFor();
  }
}
