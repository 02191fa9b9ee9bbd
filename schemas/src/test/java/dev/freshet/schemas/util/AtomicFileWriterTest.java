package dev.freshet.schemas.util;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.AtomicFileWriter.Option;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AtomicFileWriterTest {
  private static final byte[] OLD_CONTENT = {1, 2, 3};
  private static final byte[] NEW_CONTENT = {4, 5};

  @Test
  void replacesTargetOnlyWhenContentIsComplete(@TempDir Path directory) throws IOException {
    Path file = Files.write(directory.resolve("file"), OLD_CONTENT);

    byte[] contentDuringWrite =
        AtomicFileWriter.write(
            file,
            out -> {
              out.write(NEW_CONTENT);
              out.flush();
              return Files.readAllBytes(file);
            });

    assertThat(contentDuringWrite).isEqualTo(OLD_CONTENT);
    assertThat(file).hasBinaryContent(NEW_CONTENT);
    assertThat(directory.toFile().list()).containsExactly("file");
  }

  @Test
  void keepsTargetAndDeletesTemporaryFileAfterFailure(@TempDir Path directory) throws IOException {
    Path file = Files.write(directory.resolve("file"), OLD_CONTENT);

    assertThatThrownBy(() ->
            AtomicFileWriter.write(
                file,
                out -> {
                  out.write(NEW_CONTENT);
                  throw new IOException("disk full");
                }))
        .isInstanceOf(InputException.class)
        .hasMessage(file + ": disk full");

    assertThat(file).hasBinaryContent(OLD_CONTENT);
    assertThat(directory.toFile().list()).containsExactly("file");
  }

  @Test
  void reportsMissingDirectory(@TempDir Path directory) {
    Path file = directory.resolve("missing/file");

    assertThatThrownBy(() -> AtomicFileWriter.write(file, out -> 0))
        .hasMessage(file + ": its directory does not exist");
  }

  @Test
  void restrictsPermissionsOnlyWhenRequested(@TempDir Path directory) throws IOException {
    Path secret = directory.resolve("secret");
    Path regular = directory.resolve("regular");

    AtomicFileWriter.writeBytes(secret, NEW_CONTENT, Option.OWNER_ONLY, Option.SYNC);
    AtomicFileWriter.writeBytes(regular, NEW_CONTENT);

    assertThat(secret).hasBinaryContent(NEW_CONTENT);
    assertThat(Files.getPosixFilePermissions(secret))
        .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    assertThat(Files.getPosixFilePermissions(regular))
        .isEqualTo(Files.getPosixFilePermissions(Files.createFile(directory.resolve("reference"))));
  }

  @Test
  void keepsExistingFileWithFailIfExists(@TempDir Path directory) throws IOException {
    Path file = Files.write(directory.resolve("file"), OLD_CONTENT);

    assertThatThrownBy(() -> AtomicFileWriter.writeBytes(file, NEW_CONTENT, Option.FAIL_IF_EXISTS))
        .isInstanceOf(FileAlreadyExistsException.class);

    assertThat(file).hasBinaryContent(OLD_CONTENT);
    assertThat(directory.toFile().list()).containsExactly("file");
  }
}
