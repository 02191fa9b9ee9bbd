package dev.freshet.cli;

import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Topics;
import dev.freshet.cluster.ClusterJobOptions;
import dev.freshet.cluster.KafkaClientProvider;
import dev.freshet.jobs.LearningJob;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.ConfigLoader;
import dev.freshet.runtime.RunListener;
import dev.freshet.runtime.RunOptions;
import dev.freshet.runtime.RunProgress;
import dev.freshet.runtime.TrainingRun;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.InstantiationUtil;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The value of {@code PATH} stands for a secret, because a test cannot set a variable. */
class SecretsITCase {
  private static final String REFERENCE = "${env:PATH}";
  private static final String REFERENCED_SECRET = System.getenv("PATH");
  private static final String LITERAL_SECRET = "literal-9f31c2";
  private static final String CONFIG =
      """
      policy: p
      env: lab:create
      env_args: {api_key: %s, token: "%s"}
      observation: {shape: [2]}
      action: {discrete: 2}
      device: cpu
      actors: {count: 0}
      algorithm: {name: dqn, network: {hidden: [4]}}
      """
          .formatted(LITERAL_SECRET, REFERENCE);

  @TempDir Path directory;

  private static List<Path> listFilesContaining(Path root, String text) throws IOException {
    try (Stream<Path> paths = Files.walk(root)) {
      List<Path> matches = new ArrayList<>();
      for (Path file : paths.filter(Files::isRegularFile).toList()) {
        if (Files.readString(file, ISO_8859_1).contains(text)) {
          matches.add(root.relativize(file));
        }
      }
      return matches;
    }
  }

  @Test
  void runDirectoryIsPrivateAndOnlyItsConfigHoldsEnvironmentArguments() throws Exception {
    Path run = directory.resolve("run");
    CompletableFuture<RunProgress> firstProgress = new CompletableFuture<>();
    RunListener listener =
        new RunListener() {
          @Override
          public void onProgress(RunProgress progress) {
            firstProgress.complete(progress);
          }
        };
    try (TrainingRun training =
        TrainingRun.start(
            ConfigLoader.parse(CONFIG),
            RunOptions.builder().outputDirectory(run).listener(listener).build())) {
      firstProgress.get(3, TimeUnit.MINUTES);
      training.cancel();
      training.awaitCompletion();
    }

    assertThat(Files.getPosixFilePermissions(run))
        .isEqualTo(PosixFilePermissions.fromString("rwx------"));
    assertThat(listFilesContaining(run, LITERAL_SECRET)).containsExactly(Path.of("config.yaml"));
    assertThat(listFilesContaining(run, REFERENCE)).containsExactly(Path.of("config.yaml"));
    assertThat(listFilesContaining(run, REFERENCED_SECRET)).isEmpty();
  }

  @Test
  void jobGraphHoldsKafkaReferenceButNoSecret() throws Exception {
    Topics topics = allocateTopics();
    LearnerConfig config = ConfigLoader.parse(CONFIG, "topics.prefix=" + topics.prefix());
    ClusterJobOptions options =
        ClusterJobOptions.builder(topics.servers())
            .kafkaClients(KafkaClientProvider.fromProperties(Map.of("ssl.key.password", REFERENCE)))
            .checkpointDirectory(directory.toString())
            .build();
    Configuration configuration = options.createFlinkConfiguration(new Configuration());
    StreamExecutionEnvironment flink = new StreamExecutionEnvironment(configuration);
    LearningJob.addTo(flink, options.createJobSpec(List.of(config), configuration));

    String jobGraph =
        new String(
            InstantiationUtil.serializeObject(flink.getStreamGraph().getJobGraph()), ISO_8859_1);
    assertThat(Stream.of(REFERENCE, REFERENCED_SECRET, LITERAL_SECRET).filter(jobGraph::contains))
        .containsExactly(REFERENCE);
    assertThat(options.listSecretsInJobGraph()).isEmpty();
  }
}
