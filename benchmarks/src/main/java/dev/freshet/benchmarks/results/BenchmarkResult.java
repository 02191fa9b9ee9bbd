package dev.freshet.benchmarks.results;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** The measurements of one run of the benchmark {@code name}, as stored in a JSON file. */
public record BenchmarkResult(String name, RunMetadata metadata, List<Measurement> measurements) {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** Returns the stored result of the benchmark {@code name}, or empty if it has none. */
  static Optional<BenchmarkResult> find(Path projectRoot, String name) throws IOException {
    Path file = resolveFile(projectRoot, name);
    return Files.exists(file)
        ? Optional.of(JSON.readValue(file.toFile(), BenchmarkResult.class))
        : Optional.empty();
  }

  /** Replaces the stored result of this benchmark. */
  public void write(Path projectRoot) throws IOException {
    Path file = resolveFile(projectRoot, name);
    Files.createDirectories(file.getParent());
    Files.writeString(file, JSON.writerWithDefaultPrettyPrinter().writeValueAsString(this) + "\n");
  }

  private static Path resolveFile(Path projectRoot, String name) {
    // Some file systems reject a colon.
    return projectRoot.resolve("benchmarks/results/" + name.replace(':', '-') + ".json");
  }
}
