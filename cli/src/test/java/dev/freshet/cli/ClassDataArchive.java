package dev.freshet.cli;

import static dev.freshet.testkit.TestDirectories.createTempDirectory;

import java.io.File;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A class data sharing (CDS) archive of a short training run. It removes about a third of the CPU
 * time of a child JVM's startup. The test JVMs of a build share one archive.
 */
final class ClassDataArchive {
  private static final Path ARCHIVE = Path.of("target", "test-classes.jsa").toAbsolutePath();

  private static List<String> javaOptions;

  private ClassDataArchive() {}

  /** Returns the class path and CDS options of a child JVM, creating the archive if it is stale. */
  static synchronized List<String> getJavaOptions() throws IOException {
    if (javaOptions == null) {
      String classPath = System.getProperty("java.class.path");
      // CDS supports only jars, and an IDE puts Freshet's classes in directories.
      javaOptions =
          Freshet.class
                  .getProtectionDomain()
                  .getCodeSource()
                  .getLocation()
                  .getPath()
                  .endsWith(".jar")
              ? prepareArchive(
                  Stream.of(classPath.split(File.pathSeparator))
                      .filter(entry -> entry.endsWith(".jar"))
                      .toList())
              : List.of("-cp", classPath);
    }
    return javaOptions;
  }

  private static List<String> prepareArchive(List<String> jars) throws IOException {
    String classPath = String.join(File.pathSeparator, jars);
    try (FileChannel lockFile =
            FileChannel.open(
                Path.of(ARCHIVE + ".lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
        FileLock _ = lockFile.lock()) {
      long archiveTime = ARCHIVE.toFile().lastModified();
      if (jars.stream().anyMatch(jar -> new File(jar).lastModified() > archiveTime)) {
        createArchive(classPath);
      }
    }
    // A JVM that cannot use the archive runs without it, and must not report that on stdout.
    return List.of("-XX:SharedArchiveFile=" + ARCHIVE, "-Xlog:aot*=off,cds*=off", "-cp", classPath);
  }

  private static void createArchive(String classPath) throws IOException {
    Path directory = createTempDirectory();
    Path temporaryFile = directory.resolve("classes.jsa");
    try (CliProcess train =
        new CliProcess(
            CliProcess.buildFreshetCommand(
                List.of("-XX:ArchiveClassesAtExit=" + temporaryFile, "-cp", classPath),
                "train",
                "../examples/cartpole-dqn.yaml",
                "--out",
                directory.resolve("run"),
                "--set",
                "stop.env_steps=1100"),
            Map.of())) {
      train.awaitOutput();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IOException("interrupted while creating " + ARCHIVE, e);
    }
    Files.move(temporaryFile, ARCHIVE, StandardCopyOption.REPLACE_EXISTING);
  }
}
