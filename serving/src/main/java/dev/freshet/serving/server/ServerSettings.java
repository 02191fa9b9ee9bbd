package dev.freshet.serving.server;

import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * The network and batching settings of an inference server.
 *
 * @param policy the name of the subscribed policy, or empty when serving a file
 * @param bearerToken the required header value, from {@link InferenceProtocol#readBearerToken}
 * @param deadline the maximum time that a request waits for its batch to fill
 * @param queueCapacity the maximum number of queued rows
 * @param devices one device name per replica
 */
public record ServerSettings(
    String policy,
    InetSocketAddress address,
    Optional<ServerSettings.Tls> tls,
    Optional<String> bearerToken,
    int batchSize,
    Duration deadline,
    int queueCapacity,
    List<String> devices,
    int threads,
    Path module) {
  /** The certificate chain and private key, as PEM files. */
  public record Tls(Path certificates, Path key) {}

  @Override
  public String toString() {
    return "the server at " + address;
  }
}
