package dev.freshet.runtime.transfer;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.dataset.Datasets;
import dev.freshet.recordings.transfer.RecordingImporter;
import dev.freshet.recordings.transfer.StagedImport;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.PolicyLocation;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.Optional;

/**
 * Imports a recording file into a job's transitions topic, or into a run directory that no run is
 * using.
 */
public final class StepImporter {
  /** Receives the progress of an import. Every method does nothing by default. */
  public interface Listener {
    /** Called repeatedly while the file is validated, with the number of steps read so far. */
    default void onStepsValidated(long stepCount) {}

    /** Called before a broker is started in {@code directory}. */
    default void onLockAcquired(RunDirectory directory) {}

    /** Called for each damaged file of a run directory that the import repairs. */
    default void onWarning(String warning) {}

    /** Called repeatedly while the steps are sent, with the number sent so far. */
    default void onStepsStored(long stepCount) {}
  }

  /**
   * The result of an import.
   *
   * @param totalSteps the number of steps in the file
   * @param storedSteps the number that this import stored; an earlier import stored the rest
   */
  public record Result(long totalSteps, long storedSteps) {}

  private StepImporter() {}

  /**
   * Validates a whole file, and then stores the steps that {@code target} does not have yet.
   *
   * @param file a {@code .csv}, {@code .jsonl} or {@code .avro} file, or a dataset
   * @param encoding the character encoding of a text file
   * @param target the run directory or topics to store the steps in
   * @param listener receives the progress
   * @throws InputException if the file or target is invalid; nothing is then stored
   */
  public static Result importFile(
      Path file, Charset encoding, PolicyLocation target, Listener listener) throws Exception {
    target
        .directory()
        .filter(RunDirectory::isInitialized)
        .ifPresent(directory -> checkCompatible(file, directory, target));
    String sourcePolicy = target.resolveSourcePolicy();
    if (!sourcePolicy.equals(target.policy())) {
      throw new InputException(
          "policy %s is a shadow, which accepts no steps of its own; import them for policy %s"
              .formatted(target.policy(), sourcePolicy));
    }
    Optional<LearnerConfig> config = target.findConfig();
    FileRecording recording =
        new FileRecording(
            file.toString(),
            target.policy(),
            target.resolveSpaces(),
            OffsetRange.ALL_ROWS,
            config.flatMap(present -> present.general().columns()).orElse(null),
            encoding.name(),
            config.map(present -> present.general().dataset()).orElse(DatasetSettings.DEFAULT));
    try (StagedImport staged = new StagedImport(recording, listener::onStepsValidated)) {
      Optional<RunDirectory> idleDirectory = target.findIdleDirectory();
      long storedSteps =
          idleDirectory.isPresent()
              ? importIntoDirectory(staged, idleDirectory.get(), config.orElseThrow(), listener)
              : importIntoTopic(staged, target.getTopics(), config, listener);
      return new Result(staged.getStepCount(), storedSteps);
    }
  }

  private static void checkCompatible(Path file, RunDirectory directory, PolicyLocation target) {
    if (directory.isOfflineRun()) {
      throw new InputException(
          directory
              + " holds an offline run, which reads only its own source; choose another --out");
    }
    Config runConfig = directory.readConfig();
    if (!runConfig.policy().equals(target.policy())
        || !runConfig.spaces().equals(target.resolveSpaces())) {
      throw new InputException(
          directory
              + " takes steps for policy "
              + runConfig.policy()
              + " with "
              + runConfig.spaces()
              + ", and these are for "
              + target.policy()
              + " with "
              + target.resolveSpaces());
    }
    // An explicit config may name another algorithm than the one that will learn from the steps.
    DatasetSettings settings = target.findConfig().orElseThrow().general().dataset();
    Datasets.validateFields(file, settings.withAlgorithm(runConfig.dataset().algorithm()));
  }

  private static long importIntoDirectory(
      StagedImport staged, RunDirectory directory, LearnerConfig config, Listener listener)
      throws Exception {
    directory.checkOutsideSweep();
    try (LockedRunDirectory locked =
        new LockedRunDirectory(
            directory, config, /* acceptDataLoss= */ false, listener::onWarning)) {
      locked.checkEmbeddedLogExists();
      listener.onLockAcquired(directory);
      try (EmbeddedKafka broker = locked.startKafka(Optional.empty(), Optional.empty())) {
        if (!directory.isInitialized()) {
          locked.writeRunMetadata(config, broker.getAddress());
        }
        Topics topics =
            new Topics(
                KafkaClientFactory.withDefaults(broker.getAddress()),
                config.general().topics().prefix());
        return importIntoTopic(staged, topics, Optional.of(config), listener);
      }
    }
  }

  private static long importIntoTopic(
      StagedImport staged, Topics topics, Optional<LearnerConfig> config, Listener listener)
      throws IOException {
    int partitionCount = config.map(present -> present.general().topics().partitions()).orElse(1);
    try (TopicInspector inspector = new TopicInspector(topics)) {
      new TopicProvisioner(
              inspector, config.flatMap(present -> present.general().topics().replicationFactor()))
          .provisionImportTopics(partitionCount);
    }
    return RecordingImporter.importSteps(staged, topics, listener::onStepsStored);
  }
}
