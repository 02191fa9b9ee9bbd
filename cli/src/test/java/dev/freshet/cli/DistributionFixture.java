package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.kafka.KafkaClientFactory;
import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;

/** The unpacked distribution archive, and a secured broker. */
final class DistributionFixture implements AutoCloseable {
  final Path home;
  private final EmbeddedKafka broker;
  final KafkaClientFactory plaintextClients;
  final String externalAddress;
  final Path jobUserProperties;
  final Path actorUserProperties;

  DistributionFixture() throws Exception {
    Path keyDirectory = SecuredKafka.createKeyDirectory();
    broker = SecuredKafka.start(keyDirectory);
    home = unpackArchive(createTempDirectory());
    plaintextClients = KafkaClientFactory.withDefaults(broker.getAddress());
    externalAddress = broker.getExternalAddress().orElseThrow();
    jobUserProperties =
        SecuredKafka.writeClientProperties(keyDirectory, "admin", SecuredKafka.SECRET);
    actorUserProperties =
        SecuredKafka.writeClientProperties(keyDirectory, "actor", SecuredKafka.SECRET);
  }

  /** Unpacks the archive under {@code targetDirectory}, and returns the distribution's root. */
  static Path unpackArchive(Path targetDirectory) throws Exception {
    new CliProcess(
            CliProcess.buildCommand(
                Stream.of("tar"),
                "-xzf",
                "target/freshet.tar.gz",
                "-C",
                Files.createDirectories(targetDirectory)),
            Map.of())
        .awaitOutput();
    return targetDirectory.resolve("freshet");
  }

  @Override
  public void close() {
    broker.close();
  }

  /**
   * Returns a job jar with other bytes, which makes a TaskManager load PyTorch in a new class
   * loader.
   */
  Path createModifiedJobJar() throws IOException {
    Path jar =
        Files.copy(home.resolve("freshet-job.jar"), createTempDirectory().resolve("job.jar"));
    try (java.nio.file.FileSystem jarFileSystem = FileSystems.newFileSystem(jar)) {
      Files.writeString(jarFileSystem.getPath("build"), "2");
    }
    return jar;
  }

  CliProcess startCommand(Path userProperties, Object... arguments) throws IOException {
    return startCommandWithJar(userProperties, home.resolve("freshet-job.jar"), arguments);
  }

  CliProcess startCommandWithJar(Path userProperties, Path jar, Object... arguments)
      throws IOException {
    return new CliProcess(
        CliProcess.buildCommand(
            Stream.of(home.resolve("bin/freshet").toString()),
            Stream.concat(Stream.of(arguments), Stream.of("--json")).toArray()),
        Map.of(
            "FRESHET_KAFKA_CONFIG",
            userProperties.toString(),
            "FRESHET_JAVA_OPTS",
            "-XX:TieredStopAtLevel=1 -Dfreshet.job=" + jar));
  }

  /** Runs {@code submit} in this JVM with the archive's job jar. */
  CliInvocation submitInProcess(StandaloneFlinkCluster cluster, Object... arguments) {
    System.setProperty("freshet.job", home.resolve("freshet-job.jar").toString());
    try {
      return runInProcess(
          Stream.concat(
                  Stream.of(
                      "submit",
                      "--flink",
                      cluster.getRestUrl(),
                      "--kafka",
                      externalAddress,
                      "--kafka-config",
                      jobUserProperties),
                  Stream.of(arguments))
              .toArray());
    } finally {
      System.clearProperty("freshet.job");
    }
  }

  CliProcess startSubmit(StandaloneFlinkCluster cluster, Object... arguments) throws IOException {
    return startCommand(
        jobUserProperties,
        Stream.concat(
                Stream.of("submit", "--flink", cluster.getRestUrl(), "--kafka", externalAddress),
                Stream.of(arguments))
            .toArray());
  }
}
