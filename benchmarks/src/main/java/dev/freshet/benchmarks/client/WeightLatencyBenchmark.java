package dev.freshet.benchmarks.client;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.benchmarks.results.Measurement;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.Actor;
import dev.freshet.client.Client;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.policy.Predictor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Measures the time from publishing weights until an actor has selected an action with them. */
public final class WeightLatencyBenchmark {
  private static final int ROUND_COUNT = 200;

  private WeightLatencyBenchmark() {}

  public static void run(BenchmarkContext context) throws Exception {
    Path file =
        BenchmarkContext.writeUntrainedPolicy(
            Workload.SAC.createConfig(), context.createTempDirectory());
    byte[] weights = Files.readAllBytes(file);
    try (EmbeddedKafka kafka = new EmbeddedKafka(context.createTempDirectory(), 0);
        TopicInspector inspector = new TopicInspector(new Topics(kafka.getAddress()))) {
      new TopicProvisioner(inspector).provisionJobTopics(1, weights.length);
      double javaMillis = measureJavaLatency(new Topics(kafka.getAddress()), weights);
      ProcessBuilder python =
          context
              .buildScriptCommand(
                  "actor",
                  "benchmarks/python_actor.py",
                  "weights",
                  kafka.getAddress(),
                  String.valueOf(ROUND_COUNT))
              .redirectInput(file.toFile());
      String subject = weights.length / 1000 + " KB of weights";
      context
          .results()
          .recordValue(subject, "Java", "ms", javaMillis)
          .recordValue(subject, "Python", "ms", context.runProcess(python).json().asDouble());
    }
  }

  @SuppressWarnings(
      "FutureReturnValueIgnored") // The loop waits until the client receives each record.
  private static double measureJavaLatency(Topics topics, byte[] weights)
      throws InterruptedException {
    List<Double> millis = new ArrayList<>();
    try (Producer<String, byte[]> producer = topics.kafka().createProducer();
        Client client = new Client(topics, "bench")) {
      Actor actor = client.realTime("bench", new SplittableRandom(), 1);
      for (int round = 0; round < ROUND_COUNT; round++) {
        Predictor previous = client.getPolicy().orElse(null);
        long start = System.nanoTime();
        producer.send(new ProducerRecord<>(topics.weights(), "bench", weights));
        while (client.awaitPolicy().equals(previous)) {
          LockSupport.parkNanos(200_000);
        }
        actor.act(new float[17]);
        millis.add(1000 * BenchmarkContext.secondsSince(start));
        // The typical publish interval.
        Thread.sleep(100);
      }
    }
    return Measurement.computeMedian(millis);
  }
}
