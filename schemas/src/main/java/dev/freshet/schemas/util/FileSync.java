package dev.freshet.schemas.util;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/** Flushes files and directories to their storage device. */
public final class FileSync {
  private FileSync() {}

  /**
   * Makes the content of a file, or the entries of a directory, durable, whichever process or
   * channel wrote them. Works on a thread whose interrupt status is set, and preserves that status.
   */
  public static void syncToDisk(Path path) throws IOException {
    boolean interrupted = Thread.interrupted();
    try (FileChannel channel = FileChannel.open(path)) {
      channel.force(/* metaData= */ true);
    } catch (IOException e) {
      // Windows and some network file systems cannot sync a directory.
      if (!Files.isDirectory(path)) {
        throw e;
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
