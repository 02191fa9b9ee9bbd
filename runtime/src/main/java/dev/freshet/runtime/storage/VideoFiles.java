package dev.freshet.runtime.storage;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.AtomicFileWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.SortedMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A run's videos, {@code videos/version-N.mp4}. Its reports embed that of the highest version.
 *
 * @param directory the run directory
 */
public record VideoFiles(RunDirectory directory) {
  private static final Pattern FILE_NAME = Pattern.compile("version-(\\d{1,18})\\.mp4");
  private static final int MAX_MEBIBYTES = 20;

  /** Renders the report of a finished run from its history. */
  public interface ReportRenderer {
    byte[] renderReport(ObjectNode history, RunDirectory directory) throws IOException;
  }

  private Path getVideoDirectory() {
    return directory.root().resolve("videos");
  }

  private Path getVideoFile(long version) {
    return getVideoDirectory().resolve("version-" + version + ".mp4");
  }

  /**
   * Copies {@code source} into the run directory, and updates the report of a finished run.
   *
   * @param version the policy version that the video shows
   * @throws IOException if the video is too large, or the directory cannot be written
   */
  public void storeVideo(Path source, long version, ReportRenderer renderer) throws IOException {
    if (Files.size(source) > MAX_MEBIBYTES << 20) {
      throw new IOException(source + " is larger than " + MAX_MEBIBYTES + " MiB");
    }
    Files.createDirectories(getVideoDirectory());
    AtomicFileWriter.writeBytes(getVideoFile(version), Files.readAllBytes(source));
    // An active run holds the lock, and writes its report when it ends.
    Optional<DirectoryLock> lock = DirectoryLock.tryAcquire(directory.getLockFile());
    if (lock.isPresent()) {
      try (DirectoryLock _ = lock.get()) {
        if (Files.exists(directory.getHistoryFile())) {
          replaceReport(renderer.renderReport(HistoryFile.readVerified(directory), directory));
        }
      }
    }
  }

  /**
   * The report has no checksum while it is replaced, so that a crash does not make it look corrupt.
   */
  private void replaceReport(byte[] html) throws IOException {
    SortedMap<String, FileChecksum> checksums = directory.readChecksums();
    String name = directory.toName(directory.getReportFile());
    checksums.remove(name);
    directory.getChecksumFile().writeEntries(checksums, directory.root());
    AtomicFileWriter.writeBytes(directory.getReportFile(), html, AtomicFileWriter.Option.SYNC);
    checksums.put(name, FileChecksum.computeForBytes(html));
    directory.getChecksumFile().writeEntries(checksums, directory.root());
  }

  /** Adds the key {@code video} to the report data {@code run}, if the run has a video. */
  public void addVideo(ObjectNode run) {
    if (!Files.isDirectory(getVideoDirectory())) {
      return;
    }
    try (Stream<Path> files = Files.list(getVideoDirectory())) {
      Optional<Long> version =
          files
              .map(file -> FILE_NAME.matcher(String.valueOf(file.getFileName())))
              .filter(Matcher::matches)
              .map(match -> Long.valueOf(match.group(1)))
              .max(Long::compare);
      if (version.isPresent()) {
        // Jackson serializes the bytes as Base64.
        run.putObject("video")
            .put("version", version.get())
            .put("mp4", Files.readAllBytes(getVideoFile(version.get())));
      }
    } catch (IOException e) {
      throw InputException.forFile(getVideoDirectory(), e);
    }
  }
}
