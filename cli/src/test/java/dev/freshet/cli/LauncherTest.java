package dev.freshet.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests when the launcher installs CUDA, with scripts in place of nvidia-smi, mvn and java. */
@EnabledOnOs(value = OS.LINUX, architectures = "amd64")
class LauncherTest {
  private static final String DRIVER = "echo 570.86.15";

  @TempDir Path directory;

  @BeforeEach
  void writePrograms() throws IOException {
    Files.createDirectory(directory.resolve("bin"));
    Files.writeString(directory.resolve("cpu.yaml"), "device: cpu\n");
    writeProgram("java", "echo -n \"$FRESHET_CUDA_HOME\"");
    writeProgram(
        "mvn",
        """
        echo >>mvn.calls
        for word; do [[ $word != -Dcuda.directory=* ]] || output=${word#*=}; done
        mkdir "$output" && touch "$output/libtorch.so" && [[ ! -f mvn.fails ]]
        """);
  }

  private void writeProgram(String name, String script) throws IOException {
    Path file = directory.resolve("bin").resolve(name);
    Files.writeString(file, "#!/usr/bin/env bash\n" + script);
    Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwx------"));
  }

  /** Runs the launcher, and returns the FRESHET_CUDA_HOME that Java receives. */
  private String runLauncher(String driverScript, String arguments) throws Exception {
    writeProgram("nvidia-smi", driverScript);
    ProcessBuilder command =
        CliProcess.buildCommand(
                Stream.of(Path.of("src/main/bin/freshet").toAbsolutePath().toString()),
                (Object[]) arguments.split(" "))
            .directory(directory.toFile());
    command.environment().clear();
    return new CliProcess(
            command,
            Map.of(
                "PATH",
                directory.resolve("bin") + ":" + System.getenv("PATH"),
                "HOME",
                directory.toString()))
        .awaitOutput();
  }

  @ParameterizedTest
  @CsvSource({"train a.yaml", "train cpu.yaml --set device=gpu", "serve --device=gpu:1", "doctor"})
  void installsCudaOnce(String arguments) throws Exception {
    String cudaHome = runLauncher(DRIVER, arguments);
    assertThat(Path.of(cudaHome, "libtorch.so")).exists();
    assertThat(runLauncher(DRIVER, arguments)).isEqualTo(cudaHome);
    assertThat(Files.readAllLines(directory.resolve("mvn.calls"))).hasSize(1);
  }

  @ParameterizedTest
  @CsvSource({
    "exit 9, train a.yaml",
    "echo 470.256.02, train a.yaml",
    DRIVER + ", status",
    DRIVER + ", train --help",
    DRIVER + ", train cpu.yaml",
    DRIVER + ", train a.yaml --set device=cpu",
    DRIVER + ", train a.yaml --set device=[cpu]",
    DRIVER + ", serve --device cpu"
  })
  void downloadsNothingUnlessGpuMayBeUsed(String driverScript, String arguments) throws Exception {
    assertThat(runLauncher(driverScript, arguments)).isEmpty();
    assertThat(directory.resolve("mvn.calls")).doesNotExist();
  }

  @Test
  void discardsFailedInstallation() throws Exception {
    Files.createFile(directory.resolve("mvn.fails"));
    assertThat(runLauncher(DRIVER, "doctor")).isEmpty();
    assertThat(runLauncher(DRIVER, "doctor")).isEmpty();
    assertThat(Files.readAllLines(directory.resolve("mvn.calls"))).hasSize(2);
  }
}
