package dev.freshet.benchmarks.results;

import dev.freshet.learning.compute.gemm.Gemm;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Where and when a benchmark ran.
 *
 * @param machine the processor, its vector extension and the number of available cores
 * @param kernel the learner's implementation of matrix products on the CPU
 * @param jdk the Java runtime's version
 * @param commit the abbreviated Git commit, with {@code -dirty} if the code differed from it
 * @param date the UTC date, in ISO 8601 format
 */
public record RunMetadata(String machine, String kernel, String jdk, String commit, String date) {
  /** Describes this machine, and the checkout at {@code projectRoot}. */
  public static RunMetadata detect(Path projectRoot) throws IOException {
    String changes =
        runGit(projectRoot, "status", "--porcelain", "--", ":!docs", ":!benchmarks/results");
    return new RunMetadata(
        describeProcessor() + ", " + Runtime.getRuntime().availableProcessors() + " cores",
        Gemm.createFastest().getName(),
        System.getProperty("java.version"),
        runGit(projectRoot, "rev-parse", "--short", "HEAD") + (changes.isEmpty() ? "" : "-dirty"),
        LocalDate.now(ZoneOffset.UTC).toString());
  }

  private static String describeProcessor() throws IOException {
    Path cpuInfo = Path.of("/proc/cpuinfo");
    String text = Files.exists(cpuInfo) ? Files.readString(cpuInfo) : "";
    String model =
        text.lines()
            .filter(line -> line.startsWith("model name"))
            .map(line -> line.substring(line.indexOf(':') + 1).strip())
            .findFirst()
            .orElse(System.getProperty("os.arch"));
    return model
        + (text.contains(" avx512f")
            ? " with AVX-512"
            : text.contains(" avx2") ? " with AVX2" : "");
  }

  private static String runGit(Path projectRoot, String... arguments) throws IOException {
    List<String> command = Stream.concat(Stream.of("git"), Stream.of(arguments)).toList();
    Process git = new ProcessBuilder(command).directory(projectRoot.toFile()).start();
    try (BufferedReader reader = git.inputReader()) {
      String output = reader.lines().collect(Collectors.joining("\n"));
      if (git.onExit().join().exitValue() != 0) {
        throw new IOException(command + " failed in " + projectRoot + "; expected a Git checkout");
      }
      return output;
    }
  }
}
