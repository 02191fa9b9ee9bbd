package dev.freshet.client.producer;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.freshet.schemas.util.AtomicFileWriter;
import dev.freshet.schemas.util.Sha256;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stores the id of the cluster that last responded at an address, so that a client that starts
 * during an outage can find that cluster's spool and cached weights. The layout is shared with the
 * Python client.
 */
final class ClusterIdFile {
  private static final Logger LOG = LoggerFactory.getLogger(ClusterIdFile.class);

  private final String addressHash;
  private final Path directory = ClientDirectories.getCacheRoot().resolve("addresses");

  ClusterIdFile(String servers) {
    String address =
        Stream.of(servers.split(","))
            .map(server -> server.strip().toLowerCase(Locale.ROOT))
            .sorted()
            .collect(joining(","));
    addressHash =
        HexFormat.of().formatHex(Sha256.createDigest().digest(address.getBytes(UTF_8)), 0, 16);
  }

  /** Returns a file name that identifies the bootstrap servers, in any order. */
  String getAddressHash() {
    return addressHash;
  }

  /** Returns the stored id, or empty if the file is missing or damaged. */
  Optional<String> readClusterId() {
    try {
      return Optional.of(Files.readString(directory.resolve(addressHash)).strip())
          .filter(id -> id.matches("[\\w-]+"));
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  void writeClusterId(String clusterId) {
    if (readClusterId().equals(Optional.of(clusterId))) {
      return;
    }
    try {
      AtomicFileWriter.writeBytes(
          Files.createDirectories(directory).resolve(addressHash),
          clusterId.getBytes(UTF_8),
          AtomicFileWriter.Option.SYNC);
    } catch (IOException e) {
      LOG.warn(
          "cannot store the cluster id in {}; set FRESHET_CACHE to a writable directory: {}",
          directory,
          e.toString());
    }
  }
}
