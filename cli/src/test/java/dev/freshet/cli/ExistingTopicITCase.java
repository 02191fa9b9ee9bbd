package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ExistingTopicITCase {
  private static final List<String> FORMATS = List.of("json", "confluent-avro");

  /** For conditions that cost a REST request or a set of Kafka clients. */
  private static final Duration POLL_INTERVAL = Duration.ofMillis(500);

  private Topics topics;
  private DeviceTopics devices;

  @BeforeEach
  void createTopics() throws Exception {
    topics = allocateTopics();
    devices = new DeviceTopics(topics);
  }

  @AfterEach
  void stopRegistry() {
    devices.close();
  }

  private Path writeConfig(String yaml) throws IOException {
    return Files.writeString(createTempDirectory().resolve("c.yaml"), yaml);
  }

  private String getLocation(String format) {
    return "kafka://" + topics.servers() + "/" + devices.getTopic(format);
  }

  private Progress awaitProgress(String policy, Predicate<Progress> condition) {
    try (ProgressTracker tracker = new ProgressTracker(topics, policy, 0)) {
      return waitUntil(tracker::getLatestProgress, latest -> latest.filter(condition).isPresent())
          .orElseThrow();
    }
  }

  private static JsonNode parseJson(String json) throws IOException {
    return new ObjectMapper().readTree(json.replace('\'', '"'));
  }

  private CliInvocation submitJob(StandaloneFlinkCluster cluster, Object... options)
      throws IOException {
    Stream<Object> arguments =
        Stream.of(
            "submit",
            writeConfig(devices.formatConfig("json")),
            writeConfig(devices.formatConfig("confluent-avro")),
            "--flink",
            cluster.getRestUrl(),
            "--kafka",
            topics.servers(),
            "--parallelism",
            2);
    System.setProperty("freshet.job", "../cluster/target/freshet-job.jar");
    try {
      return runInProcess(Stream.concat(arguments, Stream.of(options)).toArray());
    } finally {
      System.clearProperty("freshet.job");
    }
  }

  @Test
  void submittedJobCountsEveryRecordThroughTaskManagerKillAndSchemaChange() throws Exception {
    devices.writeEvents(0, 45, 0);
    try (StandaloneFlinkCluster cluster = new StandaloneFlinkCluster()) {
      cluster.startSession();
      CliProcess taskManager = cluster.startTaskManager();
      cluster.awaitFreeSlots(2);
      String job = submitJob(cluster).parseJson().get("job_id").asText();
      FORMATS.forEach(
          format -> awaitProgress(format, progress -> progress.getLedger().getAdmitted() == 880));
      // A checkpoint then holds open episodes, and the later steps are likely to be emitted twice.
      int checkpointCount =
          cluster.getJson("/jobs/" + job + "/checkpoints").at("/counts/completed").asInt();
      Await.withDefaults()
          .pollInterval(POLL_INTERVAL)
          .until(
              () ->
                  cluster.getJson("/jobs/" + job + "/checkpoints").at("/counts/completed").asInt(),
              count -> count > checkpointCount);
      devices.writeEvents(45, 93, 0);
      awaitProgress("json", progress -> progress.getLedger().getAdmitted() > 880);
      taskManager.close();
      devices.writeEvents(93, 200, 1);
      cluster.startTaskManager();

      for (String format : FORMATS) {
        Progress end =
            awaitProgress(
                format,
                progress ->
                    progress.getLedger().getAdmitted() >= 4000
                        && progress.getOwed() == 0
                        && progress.getPublished() == progress.getVersion());
        assertThat(end.getLedger().getAdmitted()).isEqualTo(4000);
        assertThat(end.getLedger().getMissing()).isZero();
        assertThat(end.getEpisodes()).isEqualTo(400);
        JsonNode expectedCounts =
            parseJson(
                "{'records': 4003, 'steps': 4000, 'pending': 0, 'unfinished': 0, 'rejected': 3, 'filtered': 0, 'lost': 0}");
        Await.withDefaults()
            .pollInterval(POLL_INTERVAL)
            .until(
                () ->
                    runForJson(
                            "status",
                            "--kafka",
                            topics.servers(),
                            "--prefix",
                            topics.prefix(),
                            "--policy",
                            format)
                        .get("source"),
                expectedCounts::equals);
        DeviceTopics.assertLearned(
            new Policy(WeightsSubscriber.readStablePolicy(topics, format).orElseThrow()));
      }
      assertThat(
              runForJson("dead-letters", "--kafka", topics.servers(), "--prefix", topics.prefix())
                  .findValuesAsText("reason"))
          .containsOnly(
              "field obs (state.sensors) is missing; expected a finite number",
              "the Schema Registry at " + devices.registry.getUrl() + " has no schema with id 99");

      cluster.runFlinkCommand("cancel", job);
      cluster.awaitFreeSlots(2);
      assertThat(submitJob(cluster, "--start-over").getValidationError())
          .contains("twice; choose another prefix");
    }
  }

  @Test
  void inspectProposesConfigThatReplayLearnsWith() throws Exception {
    devices.writeEvents(0, 50, 0);
    devices.writeEvents(50, 100, 1);
    JsonNode inspection =
        runForJson(
            "inspect",
            getLocation("confluent-avro"),
            "--schema-registry",
            devices.registry.getUrl(),
            "--schema-registry-auth",
            SchemaRegistryFixture.CREDENTIALS);
    JsonNode config = inspection.get("config");
    assertThat(config.at("/source/format").asText()).isEqualTo("confluent-avro");
    assertThat(config.at("/source/fields"))
        .isEqualTo(
            parseJson(
                "{'episode': 'device.id', 'obs': 'state.sensors', 'action': 'command', 'reward': 'score', 'terminated': 'done'}"));
    assertThat(config.get("observation")).isEqualTo(parseJson("{'shape': [2]}"));
    assertThat(config.get("action")).isEqualTo(parseJson("{'discrete': 2}"));
    assertThat(runForJson("inspect", getLocation("json")).at("/config/source/format").asText())
        .isEqualTo("json");

    assertThat(runInProcess("inspect", getLocation("confluent-avro")).getValidationError())
        .contains("pass --schema-registry");

    Path directory = createTempDirectory().resolve("run");
    CliInvocation replay =
        runInProcess(
            "replay",
            writeConfig(config.toString()),
            "--from",
            getLocation("confluent-avro"),
            "--out",
            directory,
            "--set",
            "algorithm={name: dqn, gamma: 0.5, learning_rate: 0.003, batch_size: 32, network: {hidden: [16]}}",
            "--set",
            "replay={min_size: 100, samples_per_insert: 16}");
    assertThat(replay.err())
        .contains("source: 2,002 records = 2,000 steps", "has no schema with id 99");
    assertThat(replay.parseJson().get("env_steps").asInt()).isEqualTo(2000);
    DeviceTopics.assertLearned(Policy.load(directory.resolve("policy.safetensors")));
  }

  @Test
  void replayOmitsPurgedIdAndRestoreKeepsTopic() throws Exception {
    devices.writeEvents(0, 10, 0);
    String yaml = devices.formatConfig("json");
    Path checkpoints;
    try (JobHarness job = JobHarness.builder(LearnerConfig.parse(yaml)).topics(topics).start()) {
      job.awaitSourceCounts(counts -> counts.getSteps() == 200);
      job.awaitIdle(200);
      runForJson(
          "control",
          "purge",
          "--id",
          "device-7",
          "--kafka",
          topics.servers(),
          "--prefix",
          topics.prefix(),
          "--policy",
          "json");
      checkpoints = job.stopWithSavepoint();
    }
    assertThat(
            runInProcess(
                    "replay",
                    writeConfig(yaml),
                    "--from",
                    getLocation("json"),
                    "--out",
                    createTempDirectory().resolve("run"))
                .err())
        .contains("omitting 10 purged steps");

    LearnerConfig withoutSource = LearnerConfig.parse(yaml.replaceFirst("(?s)source:.*", ""));
    try (JobHarness job =
        JobHarness.builder(withoutSource).topics(topics).checkpointDirectory(checkpoints).start()) {
      assertThatThrownBy(() -> job.await(progress -> true))
          .hasMessageContaining("source.topic is none");
    }
  }

  private String getReplayError(String yaml, String format) throws IOException {
    CliInvocation replay =
        runInProcess(
            "replay",
            writeConfig(yaml),
            "--from",
            getLocation(format),
            "--out",
            createTempDirectory().resolve("run"));
    assertThat(replay.exitCode()).isNotZero();
    return replay.err();
  }

  @Test
  void explainsWhyTopicHasNoSteps() throws Exception {
    devices.writeEvents(0, 10, 0);
    String json = devices.formatConfig("json");
    String avro = devices.formatConfig("confluent-avro");
    assertThat(getReplayError(json.replaceFirst("(?s)source:.*", ""), "json"))
        .contains("not Freshet's chunks", "freshet inspect " + getLocation("json"));
    assertThat(getReplayError(json.replace("reward: score", "reward: points"), "json"))
        .contains("201 rejected", "field reward (points) is missing");
    assertThat(getReplayError(avro.replace("reader:", "other:"), "confluent-avro"))
        .contains("status 401; check schema_registry_auth");
    assertThat(
            getReplayError(
                avro.replace(devices.registry.getUrl(), devices.registry.getUrl() + "/wrong"),
                "confluent-avro"))
        .contains("status 404 and no schema");
    assertThat(getReplayError(json + "rollout: {strategy: canary}", "json"))
        .contains("rollout.strategy must be latest");
    assertThat(
            getReplayError(
                json.replaceAll("(?m)^(algorithm|replay):.*", "") + "algorithm: {name: ppo}",
                "json"))
        .contains("must map log_prob or probability");
    assertThat(
            runInProcess("train", writeConfig(json), "--out", createTempDirectory().resolve("run"))
                .getValidationError())
        .contains("name them with --kafka");
  }
}
