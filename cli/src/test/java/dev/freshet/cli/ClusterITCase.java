package dev.freshet.cli;

import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.Await.waitUntilAsserted;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assumptions.assumeThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.JoinCountsFormatter;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.TestRecords;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Runs the unpacked distribution against a secured broker and a standalone Flink cluster. */
class ClusterITCase {
  private static final int STEPS = 12_000;

  private static DistributionFixture distribution;

  @BeforeAll
  static void installDistribution() throws Exception {
    distribution = new DistributionFixture();
  }

  @AfterAll
  static void stopBroker() {
    distribution.close();
  }

  private static LearnerConfig createConfig(Topics topics, String policy) {
    return TestRecords.createConfig(
        "policy=" + policy,
        "topics.prefix=" + topics.prefix(),
        "env=CartPole-v1",
        "actors.count=2",
        "staleness.max_lag=none",
        "checkpoints.interval=1s");
  }

  private static Path writeConfig(Topics topics, String policy) throws IOException {
    return Files.writeString(
        createTempDirectory().resolve("c.yaml"), createConfig(topics, policy).yaml());
  }

  private static Progress awaitProgress(ProgressTracker tracker, Predicate<Progress> condition) {
    return waitUntil(tracker::getLatestProgress, latest -> latest.filter(condition).isPresent())
        .orElseThrow();
  }

  private static void assertRejected(CliInvocation command, String message) {
    assertThat(command.exitCode()).isNotZero();
    assertThat(command.err()).contains(message).doesNotContain("\tat ");
  }

  @Test
  void survivesTaskManagerLossAndSavepointUpgradeWithoutDataLoss() throws Exception {
    Topics topics = new Topics(distribution.plaintextClients, "session");
    Path retainedConfig = writeConfig(topics, "kept");
    Path readyFile = retainedConfig.resolveSibling("ready");
    try (StandaloneFlinkCluster cluster = new StandaloneFlinkCluster()) {
      cluster.startSession();
      CliProcess first = cluster.startTaskManagerWithTestKernels();
      cluster.awaitFreeSlots(2);
      String job =
          distribution
              .startSubmit(
                  cluster, retainedConfig, writeConfig(topics, "retired"), "--parallelism", 2)
              .awaitJson()
              .get("job_id")
              .asText();
      assertRejected(
          distribution.submitInProcess(cluster, retainedConfig),
          "another job is publishing policy kept");
      SecuredKafka.grantActorPermissions(topics);

      try (ProgressTracker tracker =
              ProgressTracker.startAtEnd(topics, "kept", KafkaClientFactory.DEFAULT_TIMEOUT);
          CliProcess actors =
              distribution.startCommand(
                  distribution.actorUserProperties,
                  "act",
                  retainedConfig,
                  "--ready-file",
                  readyFile,
                  "--kafka",
                  distribution.externalAddress,
                  "--set",
                  "actors.hz=150",
                  "--set",
                  "stop.env_steps=" + STEPS)) {
        Progress before = awaitProgress(tracker, p -> p.getUpdates() > 100);
        assertThat(readyFile).exists();
        first.close();
        cluster.startTaskManagerWithTestKernels();
        awaitProgress(
            tracker,
            p ->
                p.getStarted() > before.getStarted() && p.getUpdates() > before.getUpdates() + 100);

        for (String endpoint :
            List.of(
                "",
                "/config",
                "/plan",
                "/exceptions",
                "/checkpoints/config",
                "/jobmanager/config")) {
          assertThat(cluster.getJson("/jobs/" + job + endpoint).toString())
              .doesNotContain(SecuredKafka.SECRET);
        }
        TestRecords.sendChunks(
            topics, TestRecords.generateChunks("retired", "s", 80, OptionalLong.empty()));
        try (ControlClient busy = new ControlClient(topics, "retired")) {
          awaitProgress(busy.getProgressTracker(), p -> p.getUpdates() > 0);
          busy.submitCommand(Verb.TRAIN, "1000000000");
          awaitProgress(busy.getProgressTracker(), p -> p.getOrdered() > 0);
        }
        String savepoint =
            cluster.takeSavepoint("stop", "--savepointPath", createTempDirectory().toUri(), job);
        cluster.awaitFreeSlots(2);
        assertRejected(
            distribution.submitInProcess(cluster, retainedConfig), "resume with --from-savepoint");
        JsonNode upgraded =
            distribution
                .startCommandWithJar(
                    distribution.jobUserProperties,
                    distribution.createModifiedJobJar(),
                    "submit",
                    retainedConfig,
                    writeConfig(topics, "added"),
                    "--flink",
                    cluster.getRestUrl(),
                    "--kafka",
                    distribution.externalAddress,
                    "--from-savepoint",
                    savepoint)
                .awaitJson();
        assertThat(upgraded.at("/policies/0/version").asLong()).isGreaterThan(before.getVersion());
        assertThat(upgraded.at("/policies/1").toString())
            .isEqualTo("{\"policy\":\"added\",\"device\":\"cpu\",\"version\":0}");

        assertThat(actors.awaitJson().get("env_steps").asInt()).isEqualTo(STEPS);
        Progress end =
            awaitProgress(
                tracker,
                p ->
                    p.getLedger().getReceived() >= STEPS
                        && p.getOwed() == 0
                        && p.getPublished() == p.getVersion());
        assertThat(end.getLedger())
            .isEqualTo(new LedgerCounts((long) STEPS, (long) STEPS, 0L, 0L, 0L, 0L, 0L, 0L, 0L));
        List<Chunk> sent =
            TestRecords.readRecords(topics, topics.transitions()).stream()
                .map(record -> Chunk.decode(record.value()))
                .filter(chunk -> chunk.origin().policy().equals("kept"))
                .toList();
        assertThat(WeightsSubscriber.readLatestWeights(topics, "kept").orElseThrow())
            .isEqualTo(TestRecords.trainReferencePolicy(createConfig(topics, "kept"), sent));
      }
      String metric = PrometheusFixture.POLICY_METRIC_PREFIX;
      waitUntilAsserted(() ->
          assertThat(cluster.getPushedMetrics())
              .containsPattern(metric + "steps_admitted\\{.*policy=\"kept\".*} " + STEPS));
      List<String> documented =
          Pattern.compile("`(\\w+)`")
              .matcher(
                  Files.readString(distribution.home.resolve("docs/cluster.md"))
                      .replaceFirst("(?s).*\n\\| Metric (.*?)(\n\n.*|$)", "$1"))
              .results()
              .map(name -> name.group(1))
              .toList();
      assertThat(
              Pattern.compile("# TYPE " + metric + "(\\w+)")
                  .matcher(cluster.getPushedMetrics())
                  .results()
                  .map(name -> name.group(1))
                  .distinct())
          .containsExactlyInAnyOrderElementsOf(documented);
      assertThat(PrometheusFixture.listMetricNames())
          // This job has no join, which registers one gauge for each of these fields.
          .filteredOn(name -> !JoinCountsFormatter.FIELDS.containsKey(name.replace(metric, "")))
          .hasSizeGreaterThan(15)
          .allSatisfy(name -> assertThat(cluster.getPushedMetrics()).contains("\n" + name + "{"));
      SecuredKafka.assertNoFileContains(SecuredKafka.SECRET, cluster.logDirectory);
    }
  }

  @Test
  void reportsPreflightErrorsAndRunsJarWithFlinkCli() throws Exception {
    Topics topics = new Topics(distribution.plaintextClients, "checked");
    Path config = writeConfig(topics, "p");
    try (StandaloneFlinkCluster cluster = new StandaloneFlinkCluster()) {
      cluster.startSession();
      cluster.startTaskManager();
      cluster.awaitFreeSlots(2);
      assertRejected(
          distribution.submitInProcess(cluster, config, "--check", "--parallelism", 3),
          "has 2 free slots, and the job needs 3");
      assertRejected(
          distribution.submitInProcess(
              cluster, config, "--check", "--checkpoints", config.resolve("below")),
          "a TaskManager cannot write to file://" + config);
      assertRejected(
          distribution.submitInProcess(cluster, config, "--resume"),
          "name this job's own directory with --checkpoints");
      assertThat(
              distribution
                  .submitInProcess(cluster, config, "--check")
                  .parseJson()
                  .get("topics_to_create"))
          .hasSize(9);
      assertRejected(
          distribution.submitInProcess(cluster, config, "--set", "device=gpu:99"),
          "device is gpu:99, and PyTorch sees");

      cluster.runFlinkCommand(
          "run",
          "--detached",
          distribution.home.resolve("freshet-job.jar"),
          config,
          "--kafka",
          distribution.externalAddress,
          "--kafka-config",
          distribution.jobUserProperties);
      TestRecords.sendChunks(topics, TestRecords.generateChunks("s", 80));
      try (ProgressTracker tracker = new ProgressTracker(topics, "p", 0)) {
        awaitProgress(tracker, p -> p.getUpdates() == 16);
      }
      assertThat(TestFiles.readAsLatin1(cluster.logDirectory.resolve("1.log")))
          .as("PyTorch is loaded once for all three jobs")
          .containsOnlyOnce("Number of inter-op threads");
    }
  }

  /** Compiles the example plugin from the sources in the archive, and returns its jar. */
  private static Path buildExamplePlugin() throws IOException {
    Path sources = distribution.home.resolve("examples/plugin/src/main");
    String classes = createTempDirectory().toString();
    Path jar = createTempDirectory().resolve("plugin.jar");
    assertThat(
            List.of(
                runJdkTool(
                    "javac",
                    "-proc:none",
                    "--release",
                    "21",
                    "-cp",
                    System.getProperty("java.class.path"),
                    "-d",
                    classes,
                    sources + "/java/org/example/Corridors.java",
                    sources + "/java/org/example/ExpectileDqn.java"),
                runJdkTool(
                    "jar",
                    "-cf",
                    jar.toString(),
                    "-C",
                    classes,
                    ".",
                    "-C",
                    sources + "/resources",
                    ".")))
        .containsOnly(0);
    return jar;
  }

  private static int runJdkTool(String name, String... arguments) {
    return ToolProvider.findFirst(name).orElseThrow().run(System.out, System.err, arguments);
  }

  @Test
  void submitsPluginsTorchScriptModuleAndDemonstrations() throws Exception {
    Topics topics = new Topics(distribution.plaintextClients, "own");
    Path directory = createTempDirectory();
    Path module =
        Files.copy(
            Path.of("../policy/src/test/resources/golden/eye.pt"), directory.resolve("eye.pt"));
    LearnerConfig imageConfig =
        TestRecords.createConfig(
            "observation={camera: {shape: [8, 10, 3], dtype: uint8}, state: {shape: [2]}}",
            "algorithm.network.module={file: " + module + ", features: 5}");
    TestRecords.writeRecording(imageConfig, directory.resolve("demonstrations.avro"), 50);
    Path config = Files.writeString(directory.resolve("c.yaml"), imageConfig.yaml());
    Path jar = buildExamplePlugin();
    try (StandaloneFlinkCluster cluster = new StandaloneFlinkCluster()) {
      cluster.startSession();
      cluster.startTaskManager();
      cluster.awaitFreeSlots(2);
      distribution
          .startSubmit(
              cluster,
              config,
              "--plugins",
              jar,
              "--set",
              "topics.prefix=own",
              "--set",
              "demonstrations=[" + directory.resolve("demonstrations.avro") + "]",
              "--set",
              "algorithm.name=expectile-dqn")
          .awaitJson();
      Files.delete(module);

      try (ControlClient control = new ControlClient(topics, "p")) {
        awaitProgress(control.getProgressTracker(), p -> p.getDemonstrations() == 50);
        // A structural setting rebuilds the learner, which reopens the TorchScript module.
        control.executeCommand(Verb.SET, "algorithm.optimism=0.9", Await.DEFAULT_TIMEOUT);
        assertThat(control.executeCommand(Verb.TRAIN, "20", Await.DEFAULT_TIMEOUT).getVersion())
            .isEqualTo(20);
      }
      waitUntilAsserted(() ->
          assertThat(cluster.getPushedMetrics())
              .containsPattern("freshet_policy_name_metric\\{.*name=\"value\""));
    }
  }

  @Test
  void resumesFromLatestCheckpointInApplicationMode() throws Exception {
    assumeThat(System.getProperty("freshet.flink"))
        .as("-Dfreshet.flink names a Flink distribution")
        .isNotNull();
    Topics topics = new Topics(distribution.plaintextClients, "application");
    Path checkpoints = createTempDirectory();
    try (TopicInspector inspector = new TopicInspector(topics)) {
      new TopicProvisioner(inspector).provisionJobTopics(1, 1);
    }
    for (int attempt = 1; attempt <= 2; attempt++) {
      try (StandaloneFlinkCluster cluster = new StandaloneFlinkCluster();
          ControlClient control = new ControlClient(topics, "p")) {
        cluster.startApplication(
            distribution.home.resolve("freshet-job.jar"),
            writeConfig(topics, "p"),
            "--kafka",
            distribution.externalAddress,
            "--kafka-config",
            distribution.jobUserProperties,
            "--checkpoints",
            checkpoints,
            "--resume");
        cluster.startTaskManager();
        TestRecords.sendChunks(topics, TestRecords.generateChunks("s", 80));
        awaitProgress(control.getProgressTracker(), p -> p.getReplaySize() == 80);
        assertThat(control.executeCommand(Verb.TRAIN, "100", Await.DEFAULT_TIMEOUT).getVersion())
            .isEqualTo(16 + 100 * attempt);
        SecuredKafka.assertNoFileContains(SecuredKafka.SECRET, cluster.logDirectory);
      }
    }
  }

  @Test
  void trainsFromArchiveWithoutCheckout() throws Exception {
    JsonNode summary =
        distribution
            .startCommand(
                distribution.jobUserProperties,
                "train",
                distribution.home.resolve("examples/cartpole-dqn.yaml"),
                "--out",
                createTempDirectory(),
                "--set",
                "stop.mean_return=150")
            .awaitJson();
    assertThat(summary.get("solved").asBoolean()).isTrue();
  }
}
