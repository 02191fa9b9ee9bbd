package dev.freshet.serving.server;

import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.serving.RemotePolicy;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.awaitility.Awaitility;

/** An inference server on loopback, and the clients connected to it. */
final class ServerFixture implements AutoCloseable {
  static final Path GOLDEN_DIRECTORY = Path.of("../policy/src/test/resources/golden");
  static final Duration LONG_DEADLINE = Duration.ofHours(1);

  final InferenceServer server;
  final ExecutorService executor = Executors.newCachedThreadPool();
  private final List<RemotePolicy> clients = new CopyOnWriteArrayList<>();

  ServerFixture(ServerSettings settings) {
    server = new InferenceServer(settings);
  }

  ServerFixture(PolicyFile file, int batchSize, Duration deadline, int queueCapacity) {
    this(
        createLoopbackSettings(
            batchSize, deadline, queueCapacity, GOLDEN_DIRECTORY.resolve("eye.pt")));
    server.loadPolicy(file);
  }

  /** Returns settings for an ephemeral loopback port and one CPU replica. */
  static ServerSettings createLoopbackSettings(
      int batchSize, Duration deadline, int queueCapacity, Path module) {
    return new ServerSettings(
        "",
        new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
        Optional.empty(),
        Optional.empty(),
        batchSize,
        deadline,
        queueCapacity,
        List.of("cpu"),
        1,
        module);
  }

  static PolicyFile readGoldenPolicy(String name) {
    return Policy.readFile(GOLDEN_DIRECTORY.resolve(name + ".safetensors"));
  }

  String getAddress() {
    return "127.0.0.1:" + server.getPort();
  }

  RemotePolicy connectClient() {
    RemotePolicy client = RemotePolicy.connect(getAddress());
    clients.add(client);
    return client;
  }

  static void waitUntil(Callable<Boolean> condition) {
    Awaitility.await()
        .atMost(Duration.ofMinutes(1))
        .pollInterval(Duration.ofMillis(5))
        .until(condition);
  }

  @Override
  public void close() throws InterruptedException {
    clients.forEach(RemotePolicy::close);
    executor.shutdownNow();
    server.close();
  }
}
