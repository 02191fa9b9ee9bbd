package dev.freshet.runtime;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.ScramCredentials;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.cluster.FlinkPaths;
import dev.freshet.jobs.JobSpec;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.Devices;
import dev.freshet.recordings.playback.RecordingPlayback;
import dev.freshet.runtime.embedded.EmbeddedFlink;
import dev.freshet.runtime.embedded.MiniClusterJob;
import dev.freshet.runtime.monitor.RunReportWriter;
import dev.freshet.runtime.storage.LockedRunDirectory;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Future;
import org.apache.flink.runtime.jobgraph.JobGraph;

/**
 * The Flink MiniCluster and Kafka broker of one run or sweep. They start concurrently, and stop
 * when this is closed.
 */
final class EmbeddedCluster implements AutoCloseable {
  private final ParallelLifecycle services = new ParallelLifecycle();
  private final RunContext context;
  private final LockedRunDirectory directory;
  private final Future<EmbeddedFlink> flink;
  private final Future<?> deviceResolution;
  private final int parallelism;

  /** Starts Flink and loads PyTorch in the background. */
  EmbeddedCluster(RunContext context, LockedRunDirectory directory, int parallelism) {
    this.context = context;
    this.parallelism = parallelism;
    this.directory = directory;
    flink =
        services.startService(
            () -> new EmbeddedFlink(directory.files.getTemporaryDirectory(), parallelism));
    deviceResolution =
        services.submitTask(() -> Devices.resolveDevices(context.config.general().device()));
  }

  /**
   * Returns the run's topics. Starts the embedded broker unless the options name external brokers.
   */
  Topics connectToKafka() throws Exception {
    RunOptions options = context.options;
    KafkaClientFactory kafka =
        options.bootstrapServers.isPresent()
            ? options.kafkaClients.createClientFactory(options.bootstrapServers.get())
            : startBroker(options.listenAddress, options.brokerPort);
    return new Topics(kafka, context.config.general().topics().prefix());
  }

  private KafkaClientFactory startBroker(Optional<String> listenAddress, Optional<Integer> port)
      throws Exception {
    EmbeddedKafka broker =
        services.startService(() -> directory.startKafka(listenAddress, port)).get();
    if (listenAddress.isPresent()) {
      ScramCredentials credentials = ScramCredentials.inDefaultLocation();
      credentials.installInBroker(broker);
      context.listener.onMessage(
          "remote actors need a copy of "
              + credentials.file()
              + ", and --kafka "
              + broker.getExternalAddress().orElseThrow()
              + " --kafka-config COPY");
    }
    return KafkaClientFactory.withDefaults(broker.getAddress());
  }

  /**
   * Creates the topics, and builds a job that restores from the run directory's latest checkpoint.
   */
  JobGraph buildJobGraph(
      LearnerConfig config,
      Topics topics,
      Optional<byte[]> initialWeights,
      Optional<RecordingPlayback> playback)
      throws Exception {
    return buildJobGraph(
        List.of(config),
        topics,
        initialWeights.map(bytes -> Map.of(config.general().policy(), bytes)).orElse(Map.of()),
        playback);
  }

  /** Like the other overload, for several policies. {@code initialWeights} are by policy name. */
  JobGraph buildJobGraph(
      List<LearnerConfig> configs,
      Topics topics,
      Map<String, byte[]> initialWeights,
      Optional<RecordingPlayback> playback)
      throws Exception {
    deviceResolution.get();
    configs.stream()
        .flatMap(config -> config.algorithm().common().encoding().describeAugmentation().stream())
        .distinct()
        .forEach(context.listener::onMessage);
    JobSpec spec =
        new JobSpec(
            configs,
            topics,
            FlinkPaths.toUri(directory.files.getSavedModelDirectory()),
            // A run that was killed before its first checkpoint must start over. TrainingDriver
            // checks that the published weights belong to this run directory.
            new JobSpec.SafetyOverrides(context.options.acceptDataLoss, /* startOver= */ true),
            initialWeights,
            playback,
            // An offline run reads the same input in the same order from any checkpoint. A sweep
            // continues from its previous checkpoint, as after a crash.
            playback.isPresent() || directory.files.isSweep()
                ? Optional.empty()
                : RecoveryPlanner.planRecovery(context, directory.files, topics));
    return MiniClusterJob.buildJobGraph(
        spec, directory.files.getCheckpointDirectory(), parallelism);
  }

  MiniClusterJob submitJob(JobGraph graph) throws Exception {
    return new MiniClusterJob(flink.get().getMiniCluster(), graph, directory::findLogFailure);
  }

  URI getWebUiAddress() throws Exception {
    return flink.get().getWebUiAddress();
  }

  /** Submits the job, lets {@code driver} complete it, and writes the run's report. */
  RunSummary runJob(JobGraph graph, Topics topics, JobDriver driver) throws Exception {
    try (RunReportWriter reporter =
        new RunReportWriter(directory, topics, context.getPolicy(), /* isTrial= */ false)) {
      MiniClusterJob job = submitJob(graph);
      if (context.options.dashboard) {
        context.listener.onDashboardStarted(
            reporter.startDashboard(context.options.dashboardPort, getWebUiAddress()));
      }
      RunSummary summary = driver.driveToCompletion(job);
      reporter.writeReport();
      return summary;
    }
  }

  @Override
  public void close() throws InterruptedException {
    services.close();
  }
}
