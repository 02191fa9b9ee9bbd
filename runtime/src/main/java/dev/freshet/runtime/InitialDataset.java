package dev.freshet.runtime;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.dataset.Datasets;
import dev.freshet.recordings.playback.PlaybackInput;
import dev.freshet.recordings.playback.RecordingPlayback;
import dev.freshet.recordings.transfer.DemonstrationFiles;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.SourceManifest;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.ConfigFile;
import dev.freshet.schemas.config.DatasetSettings;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * The files or datasets from which an offline {@code iql} or {@code bc} run learned the initial
 * policy. A new online run stores them as demonstrations, so that fine-tuning does not forget them.
 */
record InitialDataset(DemonstrationFiles demonstrations, long stepCount) {
  private static final Set<String> OFFLINE_ALGORITHMS = Set.of("iql", "bc");

  /** Returns empty if there is none to store, and warns the listener if one cannot be used. */
  static Optional<InitialDataset> find(RunContext context, RunDirectory outputDirectory) {
    if (outputDirectory.hasLearnerState() || !acceptsDataset(context.config)) {
      return Optional.empty();
    }
    return context
        .options
        .initialPolicy
        .map(RunDirectory::resolvePolicyFile)
        .flatMap(RunDirectory::findEnclosing)
        .flatMap(run ->
            SourceManifest.readFrom(run)
                .filter(manifest -> manifest.journal() == null)
                .flatMap(manifest -> resolveSource(context, run.readConfig(), manifest)));
  }

  private static boolean acceptsDataset(LearnerConfig config) {
    return config.replay().experts().capacity() > 0
        && !config.general().isShadow()
        && config.general().join().isEmpty()
        && !ConfigFile.parse("config", config.explicitYaml(), List.of()).has("demonstrations");
  }

  private static Optional<InitialDataset> resolveSource(
      RunContext context, Config runConfig, SourceManifest manifest) {
    if (!OFFLINE_ALGORITHMS.contains(runConfig.dataset().algorithm())) {
      return Optional.empty();
    }
    try {
      InitialDataset dataset =
          new InitialDataset(
              new DemonstrationFiles(
                  verifyFiles(runConfig, manifest, context.options.encoding).stream()
                      .map(file -> adaptFile(file, context.config.general()))
                      .toList()),
              manifest.read().steps());
      if (dataset.reserveCapacity(context.config).replay().experts().capacity()
          < dataset.stepCount()) {
        throw new InputException(
            "its " + dataset.stepCount() + " steps exceed replay.expert_capacity");
      }
      context.listener.onMessage(
          String.format(
              Locale.ROOT,
              "keeping the %,d steps of %s as demonstrations; set demonstrations=[] to omit them",
              dataset.stepCount(),
              manifest.source()));
      return Optional.of(dataset);
    } catch (InputException e) {
      context.listener.onWarning(
          "fine-tuning without the initial policy's data as demonstrations: " + e.getMessage());
      return Optional.empty();
    }
  }

  /** Returns the offline run's demonstrations and source, if they still hold the steps it read. */
  private static List<FileRecording> verifyFiles(
      Config runConfig, SourceManifest manifest, Charset encoding) {
    Path path = Path.of(manifest.source());
    if (!Files.isRegularFile(path) && !Datasets.isDataset(path)) {
      throw new InputException(manifest.source() + " is not an existing file or dataset");
    }
    FileRecording source =
        FileRecording.fromConfig(
            manifest.source(), runConfig, manifest.offsets().getFirst(), encoding);
    DemonstrationFiles demonstrations = DemonstrationFiles.fromConfig(runConfig, encoding);
    PlaybackInput recorded = new PlaybackInput.Offline(source, source.policy(), source.policy());
    PlaybackInput input =
        demonstrations.files().isEmpty() ? recorded : demonstrations.prependTo(recorded);
    if (!RecordingPlayback.validateInput(input, runConfig, 0, _ -> {})
        .digest()
        .equals(manifest.read())) {
      throw new InputException(
          manifest.source() + " or the demonstrations have changed since that replay");
    }
    return Stream.concat(demonstrations.files().stream(), Stream.of(source)).toList();
  }

  /** Returns {@code file} for the policy of {@code config}, whose algorithm must accept it. */
  private static FileRecording adaptFile(FileRecording file, Config config) {
    DatasetSettings settings = file.dataset().withAlgorithm(config.dataset().algorithm());
    Datasets.validateFields(Path.of(file.name()), settings);
    return new FileRecording(
        file.name(),
        config.policy(),
        config.spaces(),
        file.rows(),
        file.columns(),
        file.encoding(),
        settings);
  }

  /** Adds the dataset's size to the default of {@code replay.expert_capacity}. */
  LearnerConfig reserveCapacity(LearnerConfig config) {
    return config.withDefaultValue(
        "replay.expert_capacity", String.valueOf(config.replay().experts().capacity() + stepCount));
  }
}
