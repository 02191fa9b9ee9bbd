package dev.freshet.jobs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.schemas.InputException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.streaming.api.environment.CheckpointConfig;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.junit.jupiter.api.Test;

class JobSettingsTest {
  private static JobSpec createSpec(String... overrides) {
    return new JobSpec(
        List.of(JobFixtures.createConfig(overrides)),
        new Topics(KafkaClientFactory.withDefaults("unused"), "test"),
        "saves",
        new JobSpec.SafetyOverrides(false, false),
        Map.of(),
        Optional.empty());
  }

  private static StreamExecutionEnvironment createEnvironment(
      JobSpec spec, Map<String, String> settings) {
    StreamExecutionEnvironment env =
        new StreamExecutionEnvironment(Configuration.fromMap(settings));
    JobSettings.configureEnvironment(env, spec);
    return env;
  }

  @Test
  void appliesDefaults() {
    StreamExecutionEnvironment env =
        createEnvironment(createSpec("checkpoints.interval=3s"), Map.of());

    CheckpointConfig checkpoints = env.getCheckpointConfig();
    assertThat(checkpoints.getCheckpointInterval()).isEqualTo(3000);
    assertThat(checkpoints.getCheckpointTimeout()).isEqualTo(Duration.ofDays(1).toMillis());
    assertThat(checkpoints.isUnalignedCheckpointsEnabled()).isTrue();
    assertThat(checkpoints.getExternalizedCheckpointRetention())
        .isEqualTo(ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);
    assertThat(env.getBufferTimeout()).isZero();
    assertThat(env.getConfig().isObjectReuseEnabled()).isTrue();
    assertThat(env.getConfig().getSerializerConfig().hasGenericTypesDisabled()).isTrue();
  }

  @Test
  void prefersFlinkConfigurationToDefaults() {
    StreamExecutionEnvironment env =
        createEnvironment(
            createSpec("checkpoints.interval=3s"),
            Map.of(
                "execution.checkpointing.interval", "7s",
                "execution.checkpointing.timeout", "2min",
                "execution.checkpointing.unaligned.enabled", "false",
                "execution.buffer-timeout.interval", "5ms"));

    CheckpointConfig checkpoints = env.getCheckpointConfig();
    assertThat(checkpoints.getCheckpointInterval()).isEqualTo(7000);
    assertThat(checkpoints.getCheckpointTimeout()).isEqualTo(120_000);
    assertThat(checkpoints.isUnalignedCheckpointsEnabled()).isFalse();
    assertThat(env.getBufferTimeout()).isEqualTo(5);
  }

  @Test
  void overridesClusterSettingsThatStateDependsOnAndRejectsThemAsJobOptions() {
    JobSpec spec = createSpec("replay.storage=disk");
    Map<String, String> settings =
        Map.of("pipeline.max-parallelism", "720", "state.backend.type", "hashmap");

    StreamExecutionEnvironment env = createEnvironment(spec, settings);
    assertThat(env.getMaxParallelism()).isEqualTo(128);
    assertThat(env.getConfiguration().get(StateBackendOptions.STATE_BACKEND)).isEqualTo("rocksdb");
    assertThatThrownBy(() -> JobSettings.validateProperties(spec, settings))
        .hasMessage(
            "pipeline.max-parallelism is 720, but this job requires 128; state.backend.type is hashmap, but this job requires rocksdb; remove the -D option");
    JobSettings.validateProperties(createSpec(), Map.of("state.backend.type", "hashmap"));
  }

  @Test
  void usesIncrementalRocksDbCheckpointsForJoinOnDisk() {
    JobSpec spec = createSpec("join.storage=disk");

    assertThat(createEnvironment(spec, Map.of()).getConfiguration().toMap())
        .containsEntry("state.backend.type", "rocksdb")
        .containsEntry("execution.checkpointing.incremental", "true");
  }

  @Test
  void leavesEnvironmentWithOtherOperatorsUnchanged() {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(new Configuration());
    env.fromSequence(0, 0).print();
    Map<String, String> settings = env.getConfiguration().toMap();

    assertThatThrownBy(() -> LearningJob.addTo(env, createSpec()))
        .isInstanceOf(InputException.class)
        .hasMessageContaining("use OnlineLearner.train");
    assertThat(env.getConfiguration().toMap()).isEqualTo(settings);
  }
}
