package dev.freshet.runtime.transfer;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.AtomicFileWriter;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;

/** Writes the file of an export, and protects a file that already has its name. */
public final class ExportFile {
  private ExportFile() {}

  /**
   * Writes {@code file} atomically, and returns the result of {@code contentWriter}.
   *
   * @param overwrite whether an existing file is replaced ({@code --force})
   * @throws InputException if the file exists and {@code overwrite} is false, or cannot be written
   */
  public static <T> T write(
      Path file, boolean overwrite, AtomicFileWriter.ContentWriter<T> contentWriter) {
    validateAbsent(file, overwrite);
    return AtomicFileWriter.write(file, contentWriter);
  }

  static void validateAbsent(Path file, boolean overwrite) {
    if (!overwrite && Files.exists(file, LinkOption.NOFOLLOW_LINKS)) {
      throw new InputException(file + " exists; choose another --to, or replace it with --force");
    }
  }
}
