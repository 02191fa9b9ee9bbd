package dev.freshet.benchmarks.pipeline;

import static java.util.Objects.requireNonNull;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.SyntheticChunks;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.cluster.FlinkPaths;
import dev.freshet.jobs.JobSpec;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.runtime.embedded.EmbeddedFlink;
import dev.freshet.runtime.embedded.MiniClusterJob;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Progress;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Compares the update rate of eight policies in one job at parallelism 1 and 2, from a prefilled
 * topic.
 */
public final class ScalingBenchmark {
  private static final int POLICY_COUNT = 8;
  private static final int ROUND_COUNT = 3;
  private static final long WARM_UP_MILLIS = 10_000;
  private static final long MEASUREMENT_MILLIS = 15_000;

  private ScalingBenchmark() {}

  public static void run(BenchmarkContext context) throws Exception {
    try (EmbeddedKafka kafka = new EmbeddedKafka(context.createTempDirectory(), 0);
        EmbeddedFlink flink = new EmbeddedFlink(context.createTempDirectory(), 2)) {
      for (Workload workload : List.of(Workload.SAC, Workload.DQN64)) {
        List<LearnerConfig> configs =
            IntStream.range(0, POLICY_COUNT)
                .mapToObj(
                    n -> workload.createConfig("policy=p" + n, "topics.partitions=2", "threads=1"))
                .toList();
        Topics topics =
            new Topics(
                KafkaClientFactory.withDefaults(kafka.getAddress()), workload.getDisplayName());
        JobSpec spec =
            new JobSpec(
                configs,
                topics,
                FlinkPaths.toUri(context.createTempDirectory()),
                new JobSpec.SafetyOverrides(false, true),
                Map.of(),
                Optional.empty());
        fillTopic(spec, workload == Workload.SAC ? 20_000 : 400_000);
        // The first run warms up the JIT compiler.
        var _ = measureUpdateRate(context, flink, spec, 1);
        for (int round = 0; round < ROUND_COUNT; round++) {
          double serialRate = measureUpdateRate(context, flink, spec, 1);
          double parallelRate = measureUpdateRate(context, flink, spec, 2);
          context
              .results()
              .recordValue(workload.getTitle(), "Parallelism 1", "updates/s", serialRate)
              .recordValue(workload.getTitle(), "Parallelism 2", "updates/s", parallelRate)
              .recordValue(workload.getTitle(), "Ratio", "", parallelRate / serialRate);
        }
      }
    }
  }

  // close() flushes the producer, and measureUpdateRate detects a policy without steps.
  @SuppressWarnings("FutureReturnValueIgnored")
  private static void fillTopic(JobSpec spec, int steps) {
    Topics topics = spec.topics();
    try (TopicInspector inspector = new TopicInspector(topics);
        Producer<String, byte[]> producer = topics.kafka().createProducer()) {
      new TopicProvisioner(inspector)
          .provisionJobTopics(spec.getPartitionCount(), spec.getMaxPolicyBytes());
      SyntheticChunks.generateChunks(
          spec.configs().get(0).general(),
          steps,
          chunk ->
              spec.getPolicyNames()
                  .forEach(policy ->
                      producer.send(
                          new ProducerRecord<>(
                              topics.transitions(), policy, chunk.forPolicy(policy).encode()))));
    }
  }

  /**
   * Computes the rate from the job's progress records, which are read only after it is canceled.
   */
  private static double measureUpdateRate(
      BenchmarkContext context, EmbeddedFlink flink, JobSpec spec, int parallelism)
      throws Exception {
    MiniClusterJob job =
        new MiniClusterJob(
            flink.getMiniCluster(),
            MiniClusterJob.buildJobGraph(spec, context.createTempDirectory(), parallelism));
    long from = System.currentTimeMillis() + WARM_UP_MILLIS;
    Thread.sleep(WARM_UP_MILLIS + MEASUREMENT_MILLIS);
    job.checkAlive();
    job.cancel();
    Map<String, List<Progress>> reports =
        BenchmarkContext.readEvents(
                new LogReader.BrokerAddress(spec.topics().kafka()),
                spec.topics().events(),
                AvroCodec.PROGRESS)
            .stream()
            .filter(progress -> progress.getTime() >= from)
            .collect(Collectors.groupingBy(Progress::getPolicy));
    double total = 0;
    for (String policy : spec.getPolicyNames()) {
      List<Progress> policyReports = requireNonNull(reports.get(policy));
      Progress first = policyReports.get(0);
      Progress last = policyReports.getLast();
      if (last.getUpdates() == first.getUpdates()) {
        throw new IllegalStateException(policy + " made no updates");
      }
      total +=
          1000.0
              * (double) (last.getUpdates() - first.getUpdates())
              / (double) (last.getTime() - first.getTime());
    }
    return total;
  }
}
