package dev.freshet.schemas.util;

import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Writes to a uniquely named temporary file and renames it, so that readers never see partial
 * content. A failed write leaves the target unchanged and deletes the temporary file.
 */
public final class AtomicFileWriter {
  private static final String TEMPORARY_SUFFIX = ".part";
  private static final int BUFFER_BYTES = 1 << 16;

  /** Optional behavior of {@link #writeBytes}. */
  public enum Option {
    /** Flushes the content to the storage device before the rename, and the directory after it. */
    SYNC,
    /** Creates the file with read and write permission for its owner only. */
    OWNER_ONLY,
    /** Throws {@link java.nio.file.FileAlreadyExistsException} if the target exists. */
    FAIL_IF_EXISTS
  }

  /** Produces a file's content and a result for the caller. */
  public interface ContentWriter<T> {
    T write(OutputStream out) throws IOException;
  }

  private AtomicFileWriter() {}

  /** Writes {@code bytes} to {@code file}, through a temporary file in the same directory. */
  public static void writeBytes(Path file, byte[] bytes, Option... options) throws IOException {
    writeBytes(file, getDirectory(file), bytes, options);
  }

  /**
   * Writes {@code bytes} to {@code file}.
   *
   * @param temporaryDirectory where a killed process leaves its temporary file; must be on the same
   *     file system as {@code file}
   */
  public static void writeBytes(Path file, Path temporaryDirectory, byte[] bytes, Option... options)
      throws IOException {
    List<Option> optionList = List.of(options);
    Path temporaryFile = createTemporaryFile(file, temporaryDirectory, optionList);
    writeAndRename(
        temporaryFile,
        file,
        optionList,
        out -> {
          out.write(bytes);
          return bytes;
        });
  }

  /**
   * Streams content to an output file named by the user. The temporary file is also deleted if the
   * JVM shuts down during the write.
   *
   * @return the result of {@code contentWriter}
   * @throws InputException naming {@code file}, for any I/O error
   */
  public static <T> T write(Path file, ContentWriter<T> contentWriter) {
    Path directory = getDirectory(file);
    if (!Files.isDirectory(directory)) {
      throw new InputException(file + ": its directory does not exist");
    }
    try {
      Path temporaryFile = createTemporaryFile(file, directory, List.of());
      temporaryFile.toFile().deleteOnExit();
      return writeAndRename(temporaryFile, file, List.of(Option.SYNC), contentWriter);
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    } catch (UncheckedIOException e) {
      throw InputException.forFile(file, requireNonNull(e.getCause()));
    }
  }

  private static Path getDirectory(Path file) {
    Path absolute = file.toAbsolutePath();
    Path parent = absolute.getParent();
    return parent == null ? absolute : parent;
  }

  private static Path createTemporaryFile(Path file, Path directory, List<Option> options)
      throws IOException {
    String prefix = file.getFileName() + ".";
    // createTempFile grants access to the owner only, whereas createFile follows the umask.
    return options.contains(Option.OWNER_ONLY)
        ? Files.createTempFile(directory, prefix, TEMPORARY_SUFFIX)
        : Files.createFile(
            directory.resolve(
                prefix
                    + Long.toHexString(ThreadLocalRandom.current().nextLong())
                    + TEMPORARY_SUFFIX));
  }

  private static <T> T writeAndRename(
      Path temporaryFile, Path file, List<Option> options, ContentWriter<T> contentWriter)
      throws IOException {
    try {
      T result;

      try (OutputStream out =
          new BufferedOutputStream(Files.newOutputStream(temporaryFile), BUFFER_BYTES)) {
        result = contentWriter.write(out);
      }
      if (options.contains(Option.SYNC)) {
        FileSync.syncToDisk(temporaryFile);
      }
      if (options.contains(Option.FAIL_IF_EXISTS)) {
        Files.move(temporaryFile, file);
      } else {
        Files.move(temporaryFile, file, StandardCopyOption.ATOMIC_MOVE);
      }
      if (options.contains(Option.SYNC)) {
        FileSync.syncToDisk(getDirectory(file));
      }
      return result;
    } finally {
      Files.deleteIfExists(temporaryFile);
    }
  }
}
