package dev.freshet.cluster;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.connectors.fencing.PolicyOwnership;
import dev.freshet.jobs.JobSpec;
import dev.freshet.jobs.LearningJob;
import dev.freshet.jobs.checkpoint.SavepointReader;
import dev.freshet.jobs.learner.SharedClassLoader;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.control.ConfigOverrides;
import dev.freshet.schemas.InputException;
import java.io.File;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.function.RunnableWithException;

/**
 * The operator of a one-record job that checks, on a TaskManager, the storage, savepoint, Kafka
 * access and devices that the learning job needs.
 */
public final class PreflightCheck extends AbstractStreamOperator<Long>
    implements OneInputStreamOperator<Long, Long> {
  private static final long serialVersionUID = 1L;

  private final List<String> directories;
  private final List<String> savepoints;
  private final Topics topics;
  private final List<List<String>> devices;
  private final List<String> configYamls;
  private final boolean startOver;

  private PreflightCheck(JobSpec spec, Configuration settings) {
    directories =
        List.of(settings.get(CheckpointingOptions.CHECKPOINTS_DIRECTORY), spec.savesDirectory());
    savepoints = settings.getOptional(StateRecoveryOptions.SAVEPOINT_PATH).stream().toList();
    topics = spec.topics();
    devices = spec.configs().stream().map(config -> config.general().device()).toList();
    configYamls = spec.configs().stream().map(LearnerConfig::toJobYaml).toList();
    startOver = spec.safetyOverrides().startOver();
  }

  /**
   * Returns a job that checks the requirements of {@code spec} under {@code settings}. It fails at
   * the first failed check.
   */
  public static StreamExecutionEnvironment createJob(JobSpec spec, Configuration settings) {
    StreamExecutionEnvironment flink =
        new StreamExecutionEnvironment(
            new Configuration()
                .set(PipelineOptions.NAME, "freshet check")
                .set(CoreOptions.DEFAULT_PARALLELISM, 1)
                .set(RestartStrategyOptions.RESTART_STRATEGY, "none"));
    flink
        .fromSequence(0, 0)
        .transform("check", Types.LONG, new PreflightCheck(spec, settings))
        .sinkTo(new DiscardingSink<>());
    return flink;
  }

  @Override
  public void processElement(StreamRecord<Long> record) {
    File temporaryDirectory =
        getRuntimeContext().getTaskManagerRuntimeInfo().getTmpWorkingDirectory();
    for (String directory : directories) {
      runCheck(
          "write to " + directory,
          () -> {
            Path file = new Path(directory, ".check-" + UUID.randomUUID());
            try (OutputStream out =
                file.getFileSystem().create(file, FileSystem.WriteMode.NO_OVERWRITE)) {
              out.write(0);
            }
            file.getFileSystem().delete(file, false);
          });
    }
    runCheck("use Kafka", this::hasPublisherTopics);
    for (String savepoint : savepoints) {
      runCheck("restore savepoint " + savepoint, () -> checkSavepoint(savepoint));
    }
    runCheck(
        "load PyTorch",
        () ->
            SharedClassLoader.applyInSharedLoader(
                deviceLists -> deviceLists.stream().map(Devices::resolveDevices).toList(),
                devices,
                temporaryDirectory.toPath()));
  }

  private void checkSavepoint(String savepoint) throws Exception {
    List<LearnerConfig> configs = configYamls.stream().map(LearnerConfig::parse).toList();
    SavepointReader reader =
        new SavepointReader(
            savepoint, LearningJob.LEARNER_UID, getContainingTask().getEnvironment());
    if (reader.requiresHeapBackend() && configs.stream().anyMatch(LearnerConfig::requiresRocksDb)) {
      throw new InputException(
          "replay.storage or join.storage is disk, and RocksDB cannot read a checkpoint of the heap backend; take a savepoint in the canonical format");
    }
    Map<String, byte[]> settingsByPolicy = reader.readSection(ConfigOverrides.SETTINGS_SECTION);
    List<String> addedPolicies = new ArrayList<>();
    for (LearnerConfig config : configs) {
      String policy = config.general().policy();
      byte[] settings = settingsByPolicy.get(policy);
      if (settings == null) {
        addedPolicies.add(policy);
        continue;
      }
      try {
        ConfigOverrides.checkRestorable(config, settings);
      } catch (InputException e) {
        throw new InputException("policy " + policy + ": " + e.getMessage(), e);
      }
    }
    if (!addedPolicies.isEmpty() && hasPublisherTopics()) {
      PolicyOwnership.checkAvailable(topics, addedPolicies, startOver, false);
    }
  }

  private boolean hasPublisherTopics() {
    try (TopicInspector inspector = new TopicInspector(topics)) {
      return inspector.listTopics().containsAll(List.of(topics.events(), topics.weights()));
    }
  }

  private static void runCheck(String description, RunnableWithException action) {
    try {
      action.run();
    } catch (Exception | LinkageError e) {
      throw new FailureException(
          "a TaskManager cannot " + description + ": " + requireNonNullElse(e.getMessage(), e), e);
    }
  }
}
