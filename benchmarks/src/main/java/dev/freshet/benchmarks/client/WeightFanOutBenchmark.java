package dev.freshet.benchmarks.client;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Measures the broker CPU time needed to deliver weights to many subscribers. */
public final class WeightFanOutBenchmark {
  private static final int SUBSCRIBER_COUNT = 50;

  private WeightFanOutBenchmark() {}

  public static void run(BenchmarkContext context) throws Exception {
    byte[] policy =
        Files.readAllBytes(
            BenchmarkContext.writeUntrainedPolicy(
                Workload.SAC.createConfig(), context.createTempDirectory()));
    try (EmbeddedKafka kafka = new EmbeddedKafka(context.createTempDirectory(), 0);
        TopicInspector inspector = new TopicInspector(new Topics(kafka.getAddress()))) {
      new TopicProvisioner(inspector).provisionJobTopics(1, policy.length);
      measureFanOut(context, new Topics(kafka.getAddress()), policy);
    }
  }

  /** Counts only the broker's request-handling threads as broker CPU time. */
  private static void measureFanOut(BenchmarkContext context, Topics topics, byte[] policy)
      throws Exception {
    Semaphore deliveries = new Semaphore(0);
    List<WeightsSubscriber> subscribers =
        Stream.generate(() -> new WeightsSubscriber(topics, "bench", _ -> deliveries.release()))
            .limit(SUBSCRIBER_COUNT)
            .toList();
    int roundCount = 200;
    try (Producer<String, byte[]> producer = topics.kafka().createProducer()) {
      producer.send(new ProducerRecord<>(topics.weights(), "bench", policy)).get();
      long before = 0;
      for (int round = -roundCount; round < roundCount; round++) {
        deliveries.acquire(SUBSCRIBER_COUNT);
        before = round == 0 ? getBrokerCpuNanos() : before;
        producer.send(new ProducerRecord<>(topics.weights(), "bench", policy)).get();
      }
      deliveries.acquire(SUBSCRIBER_COUNT);
      double millisPerDelivery =
          (double) (getBrokerCpuNanos() - before) / 1e6 / roundCount / SUBSCRIBER_COUNT;
      Thread.sleep(2_000);
      before = getBrokerCpuNanos();
      Thread.sleep(10_000);
      context
          .results()
          .recordValue(
              "The broker's processor time to deliver "
                  + policy.length / 1000
                  + " KB of weights to one follower",
              "ms",
              millisPerDelivery)
          .recordValue(
              "The broker's processor time for a waiting follower",
              "ms/s",
              (double) (getBrokerCpuNanos() - before) / 1e6 / 10 / SUBSCRIBER_COUNT);
    } finally {
      subscribers.forEach(WeightsSubscriber::close);
    }
  }

  private static long getBrokerCpuNanos() {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getName().matches("(data-plane|executor-|ExpirationReaper).*"))
        .mapToLong(thread -> ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.getId()))
        .sum();
  }
}
