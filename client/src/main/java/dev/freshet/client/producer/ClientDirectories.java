package dev.freshet.client.producer;

import java.nio.file.Path;
import java.util.Optional;

/** Locates a client's files. The Python client uses the same directories. */
public final class ClientDirectories {
  private ClientDirectories() {}

  /** Returns the root of the records that Kafka has not acknowledged. */
  static Path getSpoolRoot() {
    return getDirectory("FRESHET_SPOOL", "spool");
  }

  /** Returns the root of the cached weights and cluster ids. */
  public static Path getCacheRoot() {
    return getDirectory("FRESHET_CACHE", "cache");
  }

  private static Path getDirectory(String variable, String defaultName) {
    Path stateDirectory =
        getPathVariable("XDG_STATE_HOME")
            .orElse(Path.of(System.getProperty("user.home"), ".local/state"));
    return getPathVariable(variable)
        .orElse(stateDirectory.resolve(Path.of("freshet", defaultName)));
  }

  private static Optional<Path> getPathVariable(String name) {
    return Optional.ofNullable(System.getenv(name)).filter(value -> !value.isEmpty()).map(Path::of);
  }
}
