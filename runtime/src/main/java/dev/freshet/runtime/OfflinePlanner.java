package dev.freshet.runtime;

import dev.freshet.client.Topics;
import dev.freshet.cluster.KafkaClientProvider;
import dev.freshet.learning.ConfigCompatibility;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.replay.ReplayConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.Recording;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.recordings.playback.InputDigest;
import dev.freshet.recordings.playback.JournalReader;
import dev.freshet.recordings.playback.PlaybackInput;
import dev.freshet.recordings.playback.RecordingPlayback;
import dev.freshet.recordings.transfer.DemonstrationFiles;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.SourceManifest;
import dev.freshet.runtime.storage.TransitionSource;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.purge.PurgeRule;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Resolves and validates the source of an offline run, and decides whether the run is a
 * reproduction.
 */
final class OfflinePlanner {
  static final String MAX_LAG_KEY = "staleness.max_lag";

  private final LearnerConfig config;
  private final Config general;
  private final OfflineSource source;
  private final KafkaClientProvider kafkaClients;
  private final Charset encoding;
  private final RunListener listener;
  private final boolean isTrial;
  private final Optional<PolicyFile> initialPolicy;
  private final Optional<SourceManifest> unfinishedManifest;

  /**
   * Creates a planner.
   *
   * @param config the context's config, with the values that a resumed run keeps
   * @param unfinishedManifest the manifest of the run being resumed, whose offsets are reused even
   *     if the source has grown
   */
  OfflinePlanner(
      RunContext context,
      LearnerConfig config,
      OfflineSource source,
      Optional<SourceManifest> unfinishedManifest) {
    this.source = source;
    this.unfinishedManifest = unfinishedManifest;
    this.config = config;
    general = config.general();
    kafkaClients = context.options.kafkaClients;
    encoding = context.options.encoding;
    listener = context.listener;
    isTrial = context.isTrial();
    initialPolicy = context.readInitialPolicy();
  }

  OfflinePlan createPlan() {
    return TransitionSource.parse(source.location(), kafkaClients)
        .map(this::planFromTopic)
        .orElseGet(this::planFromFile);
  }

  private OfflinePlan planFromTopic(TransitionSource topic) {
    Optional<Config> recordedConfig = topic.runDirectory().map(RunDirectory::readConfig);
    if (recordedConfig.isPresent() && !recordedConfig.get().spaces().equals(general.spaces())) {
      throw new InputException(
          source.location()
              + " has "
              + recordedConfig.get().spaces()
              + ", and the config has "
              + general.spaces());
    }
    String sourcePolicy =
        source
            .policy()
            .or(() -> recordedConfig.map(Config::getSourcePolicy))
            .orElse(general.getSourcePolicy());
    if (!isTrial
        && topic.runDirectory().isPresent()
        && source.range().isUnbounded()
        && sourcePolicy.equals(general.getSourcePolicy())) {
      Optional<OfflinePlan> reproduction = planReproduction(topic, topic.runDirectory().get());
      if (reproduction.isPresent()) {
        return reproduction.get();
      }
    }
    TopicStepsResolver.Steps steps = createResolver(topic).resolveSteps(sourcePolicy);
    RecordingPlayback playback =
        validateRecording(steps.recording(), sourcePolicy, steps.purgeRules());
    return createOfflinePlan(
        topic.name(), playback, sourcePolicy, steps.ranges(), steps.joinEndMillis());
  }

  private OfflinePlan planFromFile() {
    String file = source.location();
    String policy = general.getSourcePolicy();
    String sourceName = Path.of(file).toAbsolutePath().normalize().toString();
    OffsetRange requestedRows =
        findResumedManifest(sourceName)
            .map(manifest -> manifest.offsets().getFirst())
            .orElseGet(() -> source.range().toRecordRange().resolveForFile());
    RecordingPlayback validated =
        validateRecording(
            FileRecording.fromConfig(file, general, requestedRows, encoding), policy, List.of());
    InputDigest digest = validated.digest();
    OffsetRange rows =
        new OffsetRange(0, requestedRows.from(), requestedRows.from() + digest.steps());
    PlaybackInput input =
        new PlaybackInput.Offline(
            FileRecording.fromConfig(file, general, rows, encoding), policy, policy);
    return createOfflinePlan(
        sourceName,
        new RecordingPlayback(
            input,
            digest,
            validated.rewardRange(),
            policy,
            Map.of(general.policy(), general.extraUpdates())),
        policy,
        List.of(rows),
        null);
  }

  private Optional<SourceManifest> findResumedManifest(String sourceName) {
    return unfinishedManifest.filter(
        manifest -> manifest.matchesRequest(sourceName, source.range().toOptionText()));
  }

  private TopicStepsResolver createResolver(TransitionSource topic) {
    return new TopicStepsResolver(
        config, source.range(), topic, findResumedManifest(topic.name()), listener);
  }

  private RecordingPlayback validateInput(PlaybackInput input, long extraUpdates) {
    return RecordingPlayback.validateInput(
        input, general, extraUpdates, listener::onStepsValidated);
  }

  private RecordingPlayback validateRecording(
      Recording recording, String sourcePolicy, List<PurgeRule> purgeRules) {
    PlaybackInput.Offline input =
        new PlaybackInput.Offline(recording, sourcePolicy, general.getSourcePolicy(), purgeRules);
    RecordingPlayback playback = validateInput(input, general.extraUpdates());
    long stepCount = playback.digest().steps();
    long purgedSteps = input.countPurgedSteps();
    if (purgedSteps > 0) {
      listener.onMessage(String.format(Locale.ROOT, "omitting %,d purged steps", purgedSteps));
    }
    if (stepCount == 0 && purgedSteps == 0) {
      List<String> otherPolicies =
          input.findRecordedPolicies().stream().map(InputException::quote).toList();
      throw new InputException(
          source.range().describeSource(source.location())
              + " has no steps"
              + (otherPolicies.isEmpty()
                  ? describeForeignRecords(recording)
                  : " for policy "
                      + InputException.quote(sourcePolicy)
                      + "; choose one of "
                      + otherPolicies
                      + " with --policy"));
    }
    checkStepCount(config, source, stepCount);
    return playback;
  }

  private String describeForeignRecords(Recording recording) {
    try (Stream<StoredRecord> records = recording.open()) {
      return records.findAny().isEmpty()
          ? ""
          : ", because its records are not Freshet's chunks; map them with a source section, which \"freshet inspect "
              + source.location()
              + "\" proposes";
    }
  }

  /**
   * Rejects a source that would cause no updates, or some of whose steps would never be sampled.
   */
  static void checkStepCount(LearnerConfig config, OfflineSource source, long stepCount) {
    ReplayConfig replay = config.replay();
    String prefix = String.format(Locale.ROOT, "%s has %,d steps, ", source.location(), stepCount);
    if (stepCount < replay.minSize()) {
      throw new InputException(
          prefix
              + "and training starts only at replay.min_size, which is "
              + replay.minSize()
              + "; lower it");
    }
    if (config.general().extraUpdates() == 0
        && (double) (stepCount - replay.minSize()) * config.getUpdatesPerStep() < 1) {
      throw new InputException(
          prefix
              + "which cause no updates at this replay.samples_per_insert; set replay.extra_updates");
    }
    if (replay.samplesPerInsert() == 0 && stepCount > replay.capacity()) {
      throw new InputException(
          prefix
              + "and those beyond replay.capacity, which is "
              + replay.capacity()
              + ", would never be sampled; raise it");
    }
  }

  private OfflinePlan createOfflinePlan(
      String sourceName,
      RecordingPlayback recorded,
      String sourcePolicy,
      List<OffsetRange> offsetRanges,
      @Nullable Long joinEndMillis) {
    DemonstrationFiles demonstrations = DemonstrationFiles.fromConfig(general, encoding);
    demonstrations.validateFiles(config.replay().experts().capacity());
    RecordingPlayback playback =
        demonstrations.files().isEmpty()
            ? recorded
            : validateInput(demonstrations.prependTo(recorded.input()), general.extraUpdates());
    SourceManifest manifest =
        new SourceManifest(
            SourceManifest.FORMAT,
            sourceName,
            sourcePolicy,
            source.range().toOptionText(),
            offsetRanges,
            null,
            joinEndMillis,
            playback.digest());
    LearnerConfig offlineConfig = toOfflineConfig(config);
    return new OfflinePlan(
        offlineConfig, offlineConfig, initialPolicy, playback, manifest, Optional.empty());
  }

  /** Returns {@code config} without the settings that apply only to live actors. */
  static LearnerConfig toOfflineConfig(LearnerConfig config) {
    // A recording's versions may be those of several runs, so they do not measure policy lag.
    LearnerConfig offlineConfig =
        RunContext.resolveThreadCount(config.withDefaultValue(MAX_LAG_KEY, "none"));
    // No candidate can get traffic, so the untrained stable version would be the result.
    return config.general().rollout().canary()
        ? LearnerConfig.parse(offlineConfig.explicitYaml(), "rollout.strategy=latest")
        : offlineConfig;
  }

  /**
   * Returns empty, and tells the listener why, if {@code run} cannot be reproduced with this
   * config.
   */
  private Optional<OfflinePlan> planReproduction(TransitionSource topic, RunDirectory run) {
    if (topic.address() instanceof LogReader.DirectoryAddress && topic.countTrimmedRecords() > 0) {
      listener.onMessage(
          "the run's earlier steps were trimmed (log.max_size), and it can no longer be reproduced, so this trains from scratch on the remaining steps");
      return Optional.empty();
    }
    Optional<PolicyFile> runInitialPolicy = run.readInitialPolicy();
    Optional<String> difference = findDifferenceFromRun(run, runInitialPolicy);
    if (difference.isPresent()) {
      listener.onMessage(difference.get() + ", so this trains from scratch on the run's steps");
      return Optional.empty();
    }
    Topics topics = run.resolveTopics(kafkaClients);
    Optional<byte[]> finalPolicy = run.readFinalPolicy();
    List<OffsetRange> currentJournalRanges;
    try (LogReader log = run.resolveLogAddress(kafkaClients, topics.journal()).open()) {
      currentJournalRanges = log.getOffsetRanges(topics.journal());
    }
    Optional<SourceManifest> resumedManifest = findResumedManifest(topic.name());
    Optional<OffsetRange> journalRange =
        resumedManifest.isPresent()
            ? resumedManifest.map(SourceManifest::journal)
            : currentJournalRanges.stream().findFirst();
    Optional<JournalReader> journal =
        journalRange.map(
            range -> new JournalReader(topic.address(), topics, general.policy(), range));
    List<String> configs =
        journal.map(JournalReader::readConfigs).orElse(List.of()).stream()
            .map(this::localizeConfig)
            .toList();
    if (configs.isEmpty()) {
      listener.onMessage(
          "the run's journal is incomplete, or the run lost records, so this trains from scratch on its steps");
      return Optional.empty();
    }
    List<OffsetRange> offsetRanges = createResolver(topic).resolveOffsetRanges();
    RecordingPlayback playback =
        validateInput(
            new PlaybackInput.Reproduction(journal.orElseThrow(), offsetRanges, configs), 0);
    return Optional.of(
        new OfflinePlan(
            config.withStoredValues(run.readLearnerConfig().values()),
            LearnerConfig.parse(
                configs.getFirst(),
                "checkpoints.interval=" + general.checkpointInterval().toMillis() + "ms"),
            runInitialPolicy,
            playback,
            new SourceManifest(
                SourceManifest.FORMAT,
                topic.name(),
                general.policy(),
                "",
                offsetRanges,
                journalRange.orElseThrow(),
                null,
                playback.digest()),
            // If the journal has grown since this reproduction began, the run's policy is a later
            // one.
            finalPolicy.filter(_ -> journalRange.stream().toList().equals(currentJournalRanges))));
  }

  private Optional<String> findDifferenceFromRun(
      RunDirectory run, Optional<PolicyFile> runInitialPolicy) {
    boolean hasDifferentInitialPolicy =
        initialPolicy.isPresent()
            && !Arrays.equals(
                initialPolicy.get().encode(),
                runInitialPolicy.map(PolicyFile::encode).orElse(null));
    LearnerConfig runConfig = run.readLearnerConfig();
    Optional<String> changedKey =
        hasDifferentInitialPolicy
            ? Optional.of("--init")
            : ConfigCompatibility.findLearningDifference(
                config.withStoredValues(runConfig.values()), runConfig);
    if (changedKey.isPresent()) {
      return Optional.of(changedKey.get() + " differs from the run's");
    }
    return general.extraUpdates() > 0
        ? Optional.of("replay.extra_updates is set")
        : Optional.empty();
  }

  /**
   * Replaces the device, topic prefix and TorchScript path of a journaled config with this run's.
   */
  private String localizeConfig(String yaml) {
    LearnerConfig localConfig =
        LearnerConfig.parseStored(
            yaml, "device=" + general.device(), "topics.prefix=" + general.topics().prefix());
    return config
        .getTorchScriptFile()
        .map(file -> localConfig.withModuleAt(file.path()))
        .orElse(localConfig)
        .yaml();
  }
}
