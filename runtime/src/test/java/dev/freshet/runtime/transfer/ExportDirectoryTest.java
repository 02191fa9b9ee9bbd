package dev.freshet.runtime.transfer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ExportDirectoryTest {
  @TempDir Path parent;

  private static Path writeInfo(Path directory, String text) throws IOException {
    return Files.writeString(
        Files.createDirectories(directory.resolve("meta")).resolve("info.json"), text);
  }

  @Test
  void replacesDatasetOnlyWithForceAndOnSuccess() {
    Path target = parent.resolve("dataset");
    ExportDirectory.write(
        target,
        false,
        directory -> {
          assertThat(target).doesNotExist();
          return writeInfo(directory, "first");
        });

    assertThatThrownBy(
            () -> ExportDirectory.write(target, false, directory -> writeInfo(directory, "second")))
        .hasMessageContaining("replace it with --force");
    assertThatThrownBy(() ->
            ExportDirectory.write(
                target,
                true,
                directory -> {
                  writeInfo(directory, "second");
                  throw new IOException("disk full");
                }))
        .hasMessage(target + ": disk full");
    assertThat(target.resolve("meta/info.json")).hasContent("first");

    ExportDirectory.write(target, true, directory -> writeInfo(directory, "third"));
    assertThat(target.resolve("meta/info.json")).hasContent("third");
    assertThat(parent.toFile().list()).containsOnly("dataset");
  }

  @Test
  void neverReplacesAnotherDirectory() throws IOException {
    Path file = Files.writeString(parent.resolve("notes.txt"), "text");

    assertThatThrownBy(
            () -> ExportDirectory.write(parent, true, directory -> writeInfo(directory, "")))
        .hasMessageContaining("is not a LeRobot dataset");
    assertThatThrownBy(() ->
            ExportDirectory.write(
                parent.resolve("missing/.."), false, directory -> writeInfo(directory, "")))
        .hasMessageContaining("is not a LeRobot dataset");
    assertThat(file).exists();
  }
}
