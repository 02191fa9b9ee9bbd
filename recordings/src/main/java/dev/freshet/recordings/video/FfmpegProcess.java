package dev.freshet.recordings.video;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.schemas.InputException;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A child {@code ffmpeg} process. It ends when its pipes close, so it never outlives the JVM. */
final class FfmpegProcess implements Closeable {
  /** The system property that names the program, in place of {@code ffmpeg} on the PATH. */
  private static final String PROGRAM_PROPERTY = "freshet.ffmpeg";

  private static final Pattern SPACE = Pattern.compile(" ");
  private static final int MAX_LOG_BYTES = 600;

  private final Path logFile;
  private final Process process;

  /** Starts a process whose arguments are {@code file} between two space-separated lists. */
  FfmpegProcess(String leadingArguments, Path file, String trailingArguments) throws IOException {
    String program = System.getProperty(PROGRAM_PROPERTY, "ffmpeg");
    List<String> command = new ArrayList<>(List.of(program, "-nostdin", "-v", "error", "-xerror"));
    SPACE.splitAsStream(leadingArguments).forEach(command::add);
    // With this prefix, a file's name is never parsed as a protocol or an option.
    command.add("file:" + file.toAbsolutePath());
    SPACE.splitAsStream(trailingArguments).filter(word -> !word.isEmpty()).forEach(command::add);
    logFile = Files.createTempFile("freshet-ffmpeg", ".log");
    try {
      process = new ProcessBuilder(command).redirectError(logFile.toFile()).start();
    } catch (IOException e) {
      Files.delete(logFile);
      throw new InputException(
          "video needs FFmpeg 5.1 or later, but %s could not be started; install it on the PATH"
              .formatted(InputException.quote(program)),
          e);
    }
  }

  InputStream getStdout() {
    return process.getInputStream();
  }

  OutputStream getStdin() {
    return process.getOutputStream();
  }

  /** Waits for the process to exit, and returns a description of its failure, if it failed. */
  Optional<String> awaitFailure() throws IOException {
    try {
      if (process.waitFor() == 0) {
        return Optional.empty();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while waiting for ffmpeg");
    }
    try (InputStream log = Files.newInputStream(logFile)) {
      String messages =
          new String(log.readNBytes(MAX_LOG_BYTES), UTF_8)
              .lines()
              .map(line -> line.replaceAll("\\[[^\\]]* @ \\w+\\] *", ""))
              .collect(Collectors.joining("; "));
      return Optional.of(
          "ffmpeg exited with code %d: %s"
              .formatted(process.exitValue(), InputException.stripControlCharacters(messages)));
    }
  }

  @Override
  public void close() throws IOException {
    process.destroyForcibly().onExit().join();
    Files.deleteIfExists(logFile);
  }
}
