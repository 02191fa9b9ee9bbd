package dev.freshet.benchmarks.client;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.Decider;
import dev.freshet.client.Topics;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** Measures {@code examples/catalog.yaml}: its regret against Vowpal Wabbit's, and its latency. */
public final class RankingBenchmark {
  private static final int SEED_COUNT = 5;
  private static final int CALLS_PER_ROUND = 10_000;
  private static final long CALL_INTERVAL_NANOS = 1_000_000;

  private RankingBenchmark() {}

  /** A {@code freshet train} process that runs the example. */
  private record CatalogJob(Process process, String servers) implements AutoCloseable {
    static CatalogJob start(BenchmarkContext context) throws IOException {
      String port = String.valueOf(PortAllocator.findFreePort());
      return new CatalogJob(
          context
              .buildTrainCommand(
                  "examples/catalog.yaml",
                  0,
                  context.createTempDirectory().toString(),
                  "--port",
                  port)
              .start(),
          EmbeddedKafka.LOOPBACK + ":" + port);
    }

    @Override
    public void close() {
      process.destroyForcibly().onExit().join();
    }
  }

  public static void runRegret(BenchmarkContext context) throws IOException, InterruptedException {
    for (int seed = 0; seed < SEED_COUNT; seed++) {
      try (CatalogJob job = CatalogJob.start(context)) {
        runSimulator(context, "Freshet", "actor", String.valueOf(seed), job.servers());
      }
      runSimulator(context, "Vowpal Wabbit", "vw", String.valueOf(seed));
    }
  }

  private static void runSimulator(
      BenchmarkContext context, String subject, String environment, String... arguments)
      throws IOException, InterruptedException {
    JsonNode result =
        context
            .runProcess(context.buildScriptCommand(environment, "benchmarks/catalog.py", arguments))
            .json();
    context
        .results()
        .recordValue(subject, "Regret", "", result.get("regret").asDouble())
        .recordValue(
            subject,
            "Ranking 20 candidates in Python",
            "µs",
            result.get("median_micros").asDouble());
  }

  /**
   * Measures {@code Decider.rank} on 100 candidates, 1,000 times a second, while the job learns.
   */
  public static void runLatency(BenchmarkContext context) throws IOException, InterruptedException {
    try (CatalogJob job = CatalogJob.start(context);
        Decider decider = new Decider(new Topics(job.servers()), "catalog")) {
      decider.awaitPolicy();
      RandomGenerator random = new SplittableRandom(0);
      List<Map<String, Object>> items =
          Stream.iterate(0, id -> id + 1)
              .limit(2000)
              .map(id ->
                  Map.<String, Object>of(
                      "id",
                      "item" + id,
                      "category",
                      "category" + id % 20,
                      "brand",
                      "brand" + id % 50,
                      "price",
                      random.nextDouble()))
              .toList();
      for (int round = 0; round < 4; round++) {
        double[] micros = new double[CALLS_PER_ROUND];
        long roundStart = System.nanoTime();
        for (int i = 0; i < micros.length; i++) {
          String id = round + "-" + i;
          Map<String, ?> user =
              Map.of(
                  "country",
                  random.nextInt(10),
                  "age",
                  random.nextInt(5),
                  "device",
                  random.nextInt(3));
          List<Map<String, Object>> candidates =
              random.ints(100, 0, items.size()).mapToObj(items::get).toList();
          LockSupport.parkNanos(roundStart + i * CALL_INTERVAL_NANOS - System.nanoTime());
          long start = System.nanoTime();
          decider.rank(id, user, candidates, 1);
          micros[i] = BenchmarkContext.secondsSince(start) * 1e6;
          if (random.nextInt(5) == 0) {
            decider.reward(id, 1);
          }
        }
        Arrays.sort(micros);
        // Round 0 is the warm-up.
        if (round > 0) {
          context
              .results()
              .recordValue("`rank`, median", "µs", micros[CALLS_PER_ROUND / 2])
              .recordValue("`rank`, 99th percentile", "µs", micros[CALLS_PER_ROUND * 99 / 100]);
        }
      }
    }
  }
}
