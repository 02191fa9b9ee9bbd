package dev.freshet.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assumptions.assumeThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each test needs its own process, because a process loads only one libtorch. */
class DoctorITCase {
  private static CliProcess startDoctor(Map<String, String> environment) throws IOException {
    return new CliProcess(List.of(), environment, new Object[] {"doctor"});
  }

  private static JsonNode getCheck(JsonNode report, String name) {
    return report
        .get("checks")
        .valueStream()
        .filter(check -> check.get("name").asText().equals(name))
        .findFirst()
        .orElseThrow();
  }

  /** The CUDA image on a node with no GPU. The empty libraries would fail to load. */
  @Test
  void usesCpuBuildWhenCudaIsInstalledWithoutGpu(@TempDir Path directory) throws Exception {
    Files.createFile(directory.resolve("libtorch.so"));
    Files.createFile(directory.resolve("libtorch_cuda.so"));
    try (CliProcess doctor =
        startDoctor(
            Map.of("FRESHET_CUDA_HOME", directory.toString(), "CUDA_VISIBLE_DEVICES", ""))) {
      JsonNode report = doctor.awaitJson();
      assertThat(getCheck(report, "libtorch").get("detail").asText()).contains("for the CPU");
      assertThat(getCheck(report, "sac on cpu, cpu").get("passed").asBoolean()).isTrue();
    }
  }

  @Test
  void failsWithRemedyWhenLibtorchCannotLoad(@TempDir Path directory) throws Exception {
    Files.createFile(directory.resolve(System.mapLibraryName("torch")));
    try (CliProcess doctor = startDoctor(Map.of("PYTORCH_LIBRARY_PATH", directory.toString()))) {
      assertThat(doctor.awaitExitCode()).isOne();
      // The JVM may print a warning about the invalid library first.
      JsonNode libtorch =
          getCheck(
              new ObjectMapper().readTree(doctor.readStdout().lines().toList().getLast()),
              "libtorch");
      assertThat(libtorch.get("detail").asText()).contains(directory.toString());
      assertThat(libtorch.get("remedy").asText()).contains("PYTORCH_LIBRARY_PATH");
    }
  }

  /** Without a GPU, the CUDA build runs the updates on the CPU. */
  @Test
  void trainsEveryAlgorithmWithCudaBuild() throws Exception {
    String directory = System.getProperty("freshet.cuda");
    assumeThat(directory)
        .as("-Dfreshet.cuda names a directory that cli/src/main/cuda/install has filled")
        .isNotNull();
    try (CliProcess doctor =
        startDoctor(Map.of("PYTORCH_LIBRARY_PATH", directory, "PYTORCH_FLAVOR", "cu128"))) {
      JsonNode report = doctor.awaitJson();
      assertThat(getCheck(report, "libtorch").get("detail").asText())
          .contains("for CUDA", directory);
      assertThat(report.findValuesAsText("name")).anyMatch(name -> name.startsWith("r2d2 on "));
    }
  }
}
