package dev.freshet.benchmarks.client;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.InterleavedTrials;
import dev.freshet.benchmarks.harness.SyntheticChunks;
import dev.freshet.benchmarks.results.Measurement;
import dev.freshet.broker.PortAllocator;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.policy.Predictor;
import dev.freshet.schemas.Space;
import dev.freshet.serving.BusyException;
import dev.freshet.serving.RemotePolicy;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Measures a {@code freshet serve} subprocess under load from Java clients. */
public final class ServingBenchmark {
  private static final int CLIENT_COUNT = 32;
  private static final int OBSERVATION_SIZE = 64;
  private static final int ROUND_COUNT = 5;
  private static final int WARM_UP_ROUNDS = 3;
  private static final Duration MEASUREMENT_DURATION = Duration.ofSeconds(3);
  private static final float[] OBSERVATION =
      SyntheticChunks.sampleSpace(
          new Space.Array(List.of(OBSERVATION_SIZE)), new SplittableRandom(0));

  private ServingBenchmark() {}

  private static void sendRequest(Predictor policy) {
    policy.act(OBSERVATION);
  }

  private record ServerProcess(Process process, int port, int batchSize) implements AutoCloseable {
    static ServerProcess startServer(BenchmarkContext context, Path policy, int batchSize)
        throws IOException {
      int port = PortAllocator.findFreePort();
      return new ServerProcess(
          context
              .buildFreshetCommand(
                  List.of(
                      "serve",
                      policy.toString(),
                      "--port",
                      "" + port,
                      "--batch-size",
                      "" + batchSize))
              .start(),
          port,
          batchSize);
    }

    RemotePolicy connectClients() {
      return new RemotePolicy("localhost:" + port, Map.of(), Duration.ofMinutes(1));
    }

    /**
     * Uses one connection per client, and closes them so that the server does not delay later
     * batches for them.
     */
    double measureRequestRate(int clientCount, Consumer<Predictor> call)
        throws InterruptedException {
      List<RemotePolicy> clients =
          Stream.generate(this::connectClients).limit(clientCount).toList();
      try {
        return generateLoad(clients, call);
      } finally {
        clients.forEach(RemotePolicy::close);
      }
    }

    /** Shares one connection between all clients, as the actors of one process do. */
    double measureRequestRate() throws InterruptedException {
      try (RemotePolicy shared = connectClients()) {
        return generateLoad(
            Collections.nCopies(CLIENT_COUNT, shared), ServingBenchmark::sendRequest);
      }
    }

    void warmUp() throws InterruptedException {
      for (int round = 0; round < WARM_UP_ROUNDS; round++) {
        measureRequestRate();
      }
    }

    @Override
    public void close() throws InterruptedException {
      process.destroyForcibly().waitFor();
    }
  }

  /** Writes an untrained policy with three hidden layers of {@code hiddenSize} units. */
  private static Path writePolicy(BenchmarkContext context, int hiddenSize) throws IOException {
    LearnerConfig config =
        LearnerConfig.parse(
            "{policy: bench, observation: {shape: [%d]}, action: {discrete: 18}, algorithm: {name: dqn}}"
                .formatted(OBSERVATION_SIZE),
            "algorithm.network.hidden=" + Collections.nCopies(3, hiddenSize));
    return BenchmarkContext.writeUntrainedPolicy(config, context.createTempDirectory());
  }

  /**
   * Calls each of {@code policies} in a loop on its own thread, and returns the calls per second.
   */
  private static double generateLoad(List<? extends Predictor> policies, Consumer<Predictor> call)
      throws InterruptedException {
    LongAdder calls = new LongAdder();
    AtomicBoolean done = new AtomicBoolean();

    policies.forEach(Predictor::metadata);
    List<Thread> threads =
        policies.stream()
            .map(policy ->
                new Thread(() -> {
                  while (!done.get()) {
                    call.accept(policy);
                    calls.increment();
                  }
                }))
            .toList();
    long start = System.nanoTime();
    threads.forEach(Thread::start);
    Thread.sleep(MEASUREMENT_DURATION.toMillis());
    done.set(true);
    for (Thread thread : threads) {
      thread.join();
    }
    double rate = Math.rint((double) calls.sum() / BenchmarkContext.secondsSince(start));

    return rate;
  }

  /** Returns the median latency in microseconds. */
  private static double measureMedianLatency(Predictor policy, int calls) {
    List<Double> times = new ArrayList<>();
    while (times.size() < calls) {
      long start = System.nanoTime();
      policy.act(OBSERVATION);
      times.add(BenchmarkContext.secondsSince(start) * 1e6);
    }
    return Measurement.computeMedian(times);
  }

  public static void runBatching(BenchmarkContext context) throws Exception {
    Path file = writePolicy(context, 1024);
    try (ServerProcess fullBatchServer = ServerProcess.startServer(context, file, CLIENT_COUNT);
        ServerProcess halfBatchServer = ServerProcess.startServer(context, file, CLIENT_COUNT / 2);
        ServerProcess unbatchedServer = ServerProcess.startServer(context, file, 1)) {
      InterleavedTrials trials = new InterleavedTrials();
      for (ServerProcess server : List.of(fullBatchServer, halfBatchServer, unbatchedServer)) {
        server.warmUp();
        trials.addMeasurement(
            "one connection, batches of " + server.batchSize(), () -> server.measureRequestRate());
        trials.addMeasurement(
            "a connection each, batches of " + server.batchSize(),
            () -> server.measureRequestRate(CLIENT_COUNT, ServingBenchmark::sendRequest));
      }
      trials.recordRounds(context, Measurement.DEFAULT_QUANTITY, "requests/s", ROUND_COUNT);
      try (RemotePolicy remote = fullBatchServer.connectClients()) {
        context
            .results()
            .recordValue("One Java caller, remote", "µs", measureMedianLatency(remote, 10_000))
            .recordValue(
                "One Java caller, local", "µs", measureMedianLatency(Policy.load(file), 10_000));
      }
      JsonNode micros =
          context
              .runProcess(
                  context.buildScriptCommand(
                      "actor",
                      "benchmarks/python_inference.py",
                      file.toString(),
                      "localhost:" + fullBatchServer.port()))
              .json();
      context
          .results()
          .recordValue("One Python caller, remote", "µs", micros.get("remote").asDouble())
          .recordValue("One Python caller, local", "µs", micros.get("local").asDouble());
    }
  }

  public static void runModelSizes(BenchmarkContext context)
      throws IOException, InterruptedException {
    for (int hiddenSize : List.of(256, 512, 1024, 2048)) {
      Path file = writePolicy(context, hiddenSize);
      Policy local = Policy.load(file);
      try (ServerProcess server = ServerProcess.startServer(context, file, CLIENT_COUNT / 2)) {
        server.warmUp();
        double remoteRate = server.measureRequestRate();
        double sharedCopyRate =
            generateLoad(Collections.nCopies(CLIENT_COUNT, local), ServingBenchmark::sendRequest);
        double separateCopiesRate =
            generateLoad(
                Stream.generate(() -> Policy.load(file)).limit(CLIENT_COUNT).toList(),
                ServingBenchmark::sendRequest);
        String subject =
            String.format(
                Locale.ROOT,
                "%.2f million parameters",
                (double) Files.size(file) / Float.BYTES / 1e6);
        context
            .results()
            .recordValue(subject, "Remote", "requests/s", remoteRate)
            .recordValue(subject, "Local, one copy", "requests/s", sharedCopyRate)
            .recordValue(subject, "Local, a copy each", "requests/s", separateCopiesRate);
      }
    }
  }

  /**
   * Overloads the server with full-batch requests, from clients that retry 20 ms after a rejection.
   */
  public static void runOverload(BenchmarkContext context)
      throws IOException, InterruptedException {
    float[][] observations = Collections.nCopies(CLIENT_COUNT, OBSERVATION).toArray(float[][]::new);
    try (ServerProcess server =
            ServerProcess.startServer(context, writePolicy(context, 1024), CLIENT_COUNT);
        RemotePolicy probe = server.connectClients()) {
      server.warmUp();
      double capacity = server.measureRequestRate(4, policy -> policy.predict(observations));
      context
          .results()
          .recordValue("Capacity", "requests/s", capacity)
          .recordValue(
              "Resident memory before the overload",
              "MB",
              BenchmarkContext.readMemoryMegabytes(server.process(), "VmRSS"))
          .recordValue("One request before the overload", "µs", measureMedianLatency(probe, 100));
      List<RemotePolicy> clients = Stream.generate(server::connectClients).limit(400).toList();
      for (int round = 0; round < 20; round++) {
        LongAdder successCount = new LongAdder();
        double offered =
            generateLoad(
                clients,
                policy -> {
                  try {
                    policy.predict(observations);
                    successCount.increment();
                  } catch (BusyException e) {
                    LockSupport.parkNanos(20_000_000);
                  }
                });
        context
            .results()
            .recordValue("Offered load, as a multiple of capacity", "", offered / capacity)
            .recordValue(
                "Answered",
                "requests/s",
                (double) successCount.sum() / (double) MEASUREMENT_DURATION.toSeconds())
            .recordValue(
                "Resident memory",
                "MB",
                BenchmarkContext.readMemoryMegabytes(server.process(), "VmRSS"))
            .recordValue("The first request after a burst", "µs", measureMedianLatency(probe, 1));
      }
      clients.forEach(RemotePolicy::close);
    }
  }
}
