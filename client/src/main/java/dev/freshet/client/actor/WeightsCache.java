package dev.freshet.client.actor;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.client.producer.ClientDirectories;
import dev.freshet.policy.Policy;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.AtomicFileWriter;
import dev.freshet.schemas.util.Sha256;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.Arrays;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stores a policy's last stable version on disk, in one file for each cluster. The file is a
 * SHA-256 digest followed by the policy file. The digest also covers the cluster id, topic and
 * policy name, so it rejects both a damaged file and a copy of another policy's. The Python client
 * uses the same layout.
 */
final class WeightsCache {
  private static final Logger LOG = LoggerFactory.getLogger(WeightsCache.class);
  private static final int DIGEST_BYTES = 32;

  private final LocalPredictorSource source;
  private final String policy;
  private boolean writeFailureLogged;

  record Entry(Predictor predictor, String clusterId, Instant writeTime) {}

  WeightsCache(LocalPredictorSource source, String policy) {
    this.source = source;
    this.policy = policy;
  }

  private Path getDirectory(String clusterId) {
    return ClientDirectories.getCacheRoot().resolve(Path.of(clusterId, source.topics().weights()));
  }

  private Path getFile(String clusterId) {
    return getDirectory(clusterId).resolve(policy + ".weights");
  }

  private byte[] computeDigest(String clusterId, byte[] weights) {
    MessageDigest digest = Sha256.createDigest();
    digest.update(
        String.join("\n", clusterId, source.topics().weights(), policy, "").getBytes(UTF_8));
    return digest.digest(weights);
  }

  /** Returns the weights of {@code clusterId}, or empty if they are missing or invalid. */
  Optional<Entry> readWeights(String clusterId) {
    Path file = getFile(clusterId);
    try {
      byte[] bytes = Files.readAllBytes(file);
      byte[] weights =
          Arrays.copyOfRange(bytes, Math.min(DIGEST_BYTES, bytes.length), bytes.length);
      if (!Arrays.equals(Arrays.copyOf(bytes, DIGEST_BYTES), computeDigest(clusterId, weights))) {
        throw new InputException("the checksum does not match");
      }
      return Optional.of(
          new Entry(
              new Policy(PolicyFile.decode(weights), source.runner()),
              clusterId,
              Files.getLastModifiedTime(file).toInstant()));
    } catch (NoSuchFileException e) {
      return Optional.empty();
    } catch (IOException | InputException e) {
      LOG.warn("ignored the cached weights in {}: {}", file, e.getMessage());
      return Optional.empty();
    }
  }

  /** Replaces the weights of {@code clusterId}. A failure is only logged. Not thread-safe. */
  void writeWeights(String clusterId, PolicyFile file) {
    byte[] weights = file.withoutCanary().encode();
    try {
      Files.createDirectories(getDirectory(clusterId));
      AtomicFileWriter.writeBytes(
          getFile(clusterId),
          ByteBuffer.allocate(DIGEST_BYTES + weights.length)
              .put(computeDigest(clusterId, weights))
              .put(weights)
              .array(),
          AtomicFileWriter.Option.SYNC,
          AtomicFileWriter.Option.OWNER_ONLY);
    } catch (IOException e) {
      if (!writeFailureLogged) {
        writeFailureLogged = true;
        LOG.warn(
            "cannot cache weights in {}; set FRESHET_CACHE to a writable directory: {}",
            getFile(clusterId),
            e.toString());
      }
    }
  }
}
