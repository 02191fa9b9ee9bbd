package dev.freshet.jobs;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.InputException;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The Flink settings of Freshet's own job. Most are defaults, over which the Flink configuration
 * takes precedence. The others are required, because the job's state depends on them.
 */
public final class JobSettings {
  private static final Logger LOG = LoggerFactory.getLogger(JobSettings.class);

  private JobSettings() {}

  /**
   * Checks the options that a user has set for this job in particular.
   *
   * @throws InputException if one of {@code flinkProperties} differs from a required setting
   */
  public static void validateProperties(JobSpec spec, Map<String, String> flinkProperties) {
    List<String> conflicts =
        findConflicts(createRequiredSettings(spec), Configuration.fromMap(flinkProperties));
    if (!conflicts.isEmpty()) {
      throw new InputException(String.join("; ", conflicts) + "; remove the -D option");
    }
  }

  /** Applies the defaults that {@code env} does not set, and the required settings. */
  static void configureEnvironment(StreamExecutionEnvironment env, JobSpec spec) {
    ReadableConfig existing = env.getConfiguration();
    Configuration settings = createRequiredSettings(spec);
    findConflicts(settings, existing)
        .forEach(conflict -> LOG.warn("{}, which takes precedence", conflict));
    Duration interval =
        spec.configs().stream()
            .map(config -> config.general().checkpointInterval())
            .min(Comparator.naturalOrder())
            .orElseThrow();
    Defaults defaults = new Defaults(existing, settings);
    defaults.setIfAbsent(
        PipelineOptions.NAME, "freshet " + String.join(" ", spec.getPolicyNames()));
    defaults.setIfAbsent(PipelineOptions.GENERIC_TYPES, false);
    // Records are immutable, so chained operators need no copies.
    defaults.setIfAbsent(PipelineOptions.OBJECT_REUSE, true);
    defaults.setIfAbsent(CheckpointingOptions.CHECKPOINTING_INTERVAL, interval);
    defaults.setIfAbsent(CheckpointingOptions.ENABLE_UNALIGNED, true);
    // A broker outage or many pending updates can delay a checkpoint; a restart fixes neither.
    defaults.setIfAbsent(CheckpointingOptions.CHECKPOINTING_TIMEOUT, Duration.ofDays(1));
    defaults.setIfAbsent(
        CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION,
        ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);
    if (requiresRocksDb(spec)) {
      defaults.setIfAbsent(CheckpointingOptions.INCREMENTAL_CHECKPOINTS, true);
    }
    if (spec.playback().isEmpty()) {
      // A chunk is already a batch, and a flow-controlled actor may be blocked until it is
      // processed.
      defaults.setIfAbsent(ExecutionOptions.BUFFER_TIMEOUT, Duration.ZERO);
    }
    if (requiresLearnerState(existing)) {
      settings.set(StateRecoveryOptions.SAVEPOINT_IGNORE_UNCLAIMED_STATE, true);
    }
    env.configure(settings);
  }

  /**
   * Returns whether the learner operator must check that the savepoint is a learning job's. The
   * operators of a join or a source leave the graph with the last policy that needs them, so the
   * job ignores unclaimed state, and this check replaces Flink's. Call before {@link
   * #configureEnvironment}.
   */
  static boolean requiresLearnerState(ReadableConfig settings) {
    return settings.getOptional(StateRecoveryOptions.SAVEPOINT_PATH).isPresent()
        && !settings.get(StateRecoveryOptions.SAVEPOINT_IGNORE_UNCLAIMED_STATE);
  }

  private record Defaults(ReadableConfig existing, Configuration settings) {
    <T> void setIfAbsent(ConfigOption<T> option, T defaultValue) {
      T value = existing.getOptional(option).orElse(defaultValue);
      if (!value.equals(defaultValue)) {
        LOG.info(
            "using {}={} from the Flink configuration, instead of {}",
            option.key(),
            value,
            defaultValue);
      }
      settings.set(option, value);
    }
  }

  private static Configuration createRequiredSettings(JobSpec spec) {
    Configuration required =
        new Configuration().set(PipelineOptions.MAX_PARALLELISM, LearningJob.MAX_PARALLELISM);
    return requiresRocksDb(spec)
        ? required.set(StateBackendOptions.STATE_BACKEND, "rocksdb")
        : required;
  }

  private static List<String> findConflicts(Configuration required, ReadableConfig settings) {
    return List.<ConfigOption<?>>of(
            PipelineOptions.MAX_PARALLELISM, StateBackendOptions.STATE_BACKEND)
        .stream()
        .filter(option -> required.contains(option) && settings.getOptional(option).isPresent())
        .filter(option ->
            !settings.get(option).toString().equalsIgnoreCase(required.get(option).toString()))
        .map(option ->
            option.key()
                + " is "
                + settings.get(option)
                + ", but this job requires "
                + required.get(option))
        .toList();
  }

  private static boolean requiresRocksDb(JobSpec spec) {
    return spec.configs().stream().anyMatch(LearnerConfig::requiresRocksDb);
  }
}
