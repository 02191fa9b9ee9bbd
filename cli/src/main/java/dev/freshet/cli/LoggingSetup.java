package dev.freshet.cli;

import static java.util.Objects.requireNonNull;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.FailureException;
import dev.freshet.runtime.storage.DiskSpaceGuard;
import dev.freshet.runtime.storage.RunDirectory;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.apache.logging.log4j.core.config.Configurator;
import org.jspecify.annotations.Nullable;

/** Configures Log4j for this process. Logging is off until a command selects a file. */
public final class LoggingSetup {
  private static final String LOG_FILE_PROPERTY = "freshet.log";
  private static @Nullable Path temporaryFile;

  private LoggingSetup() {}

  /** Logs to the run directory, and prints the cause if the embedded broker halts this process. */
  public static void logToRunDirectory(RunDirectory directory, ProgressPrinter printer) {
    logToFile(directory.getLogFile());
    EmbeddedKafka.setHaltHook(() -> {
      FailureException failure =
          new FailureException("Kafka failed (the log is " + directory.getLogFile() + ")");
      printer.printMessage(
          "freshet: "
              + new DiskSpaceGuard(directory.root()).translateFailure(failure).getMessage());
    });
  }

  /**
   * Logs to a temporary file, for a command with no run directory. The file is kept only if the
   * command fails.
   */
  public static void logToTemporaryFile() throws IOException {
    Path file = Files.createTempFile("freshet-", ".log");
    temporaryFile = file;
    logToFile(file);
  }

  private static void logToFile(Path file) {
    System.setProperty(LOG_FILE_PROPERTY, file.toString());
    System.setProperty(LOG_FILE_PROPERTY + ".pattern", file.toString().replace("%", "%%"));
    Configurator.reconfigure(
        URI.create(
            requireNonNull(LoggingSetup.class.getResource("log-to-file.properties")).toString()));
  }

  /** Deletes the file of {@link #logToTemporaryFile}, if there is one. */
  public static void deleteTemporaryFile() throws IOException {
    if (temporaryFile != null) {
      Files.deleteIfExists(temporaryFile);
    }
  }

  static Optional<String> getLogPath() {
    return Optional.ofNullable(System.getProperty(LOG_FILE_PROPERTY));
  }
}
