package dev.freshet.learning;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.admission.ActorSessionState;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.EncoderConfig;
import dev.freshet.learning.algorithms.TorchScriptConfig;
import dev.freshet.learning.algorithms.critic.CriticSettings;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.learning.outliers.OutlierLimiter;
import dev.freshet.learning.preprocessing.BatchAssembler;
import dev.freshet.learning.preprocessing.ObservationNormalizer;
import dev.freshet.learning.preprocessing.ObservationPreprocessor;
import dev.freshet.learning.preprocessing.RewardNormalizer;
import dev.freshet.learning.replay.HostBatch;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.util.RandomStreams;
import dev.freshet.schemas.wire.Progress;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/** The learned state of an algorithm with networks: an agent, its trainer and normalizers. */
final class NeuralModel extends TrainableModel {
  private final Spaces spaces;
  private final Optional<String> envSpaces;

  private final long seed;

  private final Trainer trainer;
  private final Agent agent;
  private final EncoderConfig encoding;
  private final ObservationPreprocessor preprocessor;
  private final Optional<RewardNormalizer> rewardNormalizer;
  private final BatchAssembler batchAssembler;
  private Algorithm algorithm;

  NeuralModel(LearnerConfig config) {
    spaces = config.general().spaces();
    envSpaces = config.general().envSpaces();

    seed = config.general().seed();
    algorithm = config.algorithm();
    trainer =
        new Trainer(
            Devices.resolveDevices(config.general().device()), config.general().threads(), seed);
    try {
      agent = config.algorithm().build(trainer);
    } catch (RuntimeException e) {
      trainer.close();
      throw e;
    }
    encoding = config.algorithm().common().encoding();
    preprocessor = new ObservationPreprocessor(encoding, config.outliers(), trainer);
    rewardNormalizer =
        Optional.of(
                new RewardNormalizer(
                    config.algorithm().common().window().gamma(), config.outliers()))
            .filter(any -> config.algorithm().normalizeRewards());
    batchAssembler =
        new BatchAssembler(trainer, spaces, agent, preprocessor, config.algorithm().common());
  }

  @Override
  boolean tryReconfigure(Algorithm newAlgorithm) {
    CommonSettings current = algorithm.common();
    CommonSettings requested = newAlgorithm.common();
    // The preprocessing objects were built from these settings, whatever the agent supports.
    boolean samePreprocessing =
        requested.window().equalsIgnoringGamma(current.window())
            && requested.batchSize() == current.batchSize()
            && requested.encoding().equals(current.encoding())
            && newAlgorithm.normalizeRewards() == algorithm.normalizeRewards();
    if (!samePreprocessing || !agent.reconfigure(newAlgorithm)) {
      return false;
    }
    algorithm = newAlgorithm;
    rewardNormalizer.ifPresent(normalizer -> normalizer.setGamma(requested.window().gamma()));
    return true;
  }

  private double getLearningRate() {
    return algorithm.common().schedule().getLearningRate(getAppliedUpdates());
  }

  @Override
  String getDevice() {
    return trainer.getDeviceNames();
  }

  @Override
  void loadInitialPolicy(InitialPolicy initial) {
    agent.encoder().load(initial.file().tensors());
    agent.startFrom(
        initial.getInitialWeights(exportPartialPolicy(), algorithm.getFineTuningLogStd()));
    if (CriticSettings.countCritics(initial.file().tensors()) > 0) {
      agent.loadCritics(initial.file().tensors());
    }
    preprocessor.getNormalizers().forEach(n -> n.initializeFrom(initial.file().tensors()));

    agent.enableFineTuning();
    int publishedBytes = encodePublishedPolicy().length;
    if (publishedBytes > PolicyFile.MAX_BYTES) {
      throw new InputException(
          "the initial policy replaces frozen parameters, so each publication would take %d MiB; expected at most %d MiB; load its tensors into the module and save that again"
              .formatted(publishedBytes >> 20, PolicyFile.MAX_BYTES >> 20));
    }
  }

  @Override
  void updateNormalizers(Chunk chunk, ActorSessionState session) {
    rewardNormalizer.ifPresent(normalizer ->
        session.discountedReturn = normalizer.updateStatistics(chunk, session.discountedReturn));
    preprocessor.getNormalizers().forEach(n -> n.updateStatistics(chunk));
  }

  @Override
  void runUpdate(ReplayBuffer replay, OutlierLimiter outliers, Runnable onBatchSampled) {
    RandomGenerator random =
        RandomStreams.createGenerator(seed, UPDATE_STREAM, getUpdateAttempts());
    HostBatch batch = sampleBatch(replay, outliers, random);
    rewardNormalizer.ifPresent(normalizer -> normalizer.normalizeRewards(batch));
    preprocessor.augmentImages(batch.observations(), batch.getRowCount(), random);
    if (agent.looksAhead()) {
      preprocessor.augmentImages(batch.nextObservations(), batch.getRowCount(), random);
    }
    onBatchSampled.run();
    trainer.setLearningRate(getLearningRate());
    preprocessor.getNormalizers().forEach(ObservationNormalizer::publishStatistics);
    Trainer.UpdateResult outcome =
        trainer.runUpdate(() -> {
          Supplier<NDArray> errors =
              agent.update(batchAssembler.assembleBatch(batch, getVersion(), random));
          replay.updatePriorities(() -> DeviceToHost.readFloats(errors.get()));
        });
    countUpdate(outcome);
    if (outcome != Trainer.UpdateResult.APPLIED) {
      // Otherwise the step that caused the non-finite loss would keep its high priority and recur.
      replay.updatePriorities(() -> new float[batch.ids().length]);
    }
  }

  private HostBatch sampleBatch(
      ReplayBuffer replay, OutlierLimiter outliers, RandomGenerator random) {
    HostBatch batch = sampleLimitedBatch(replay, outliers, random);
    if (agent.looksAhead() && batch.sequences().isEmpty()) {
      outliers.limitObservations(batch.nextObservations(), batch.getRowCount());
    }
    return batch;
  }

  @Override
  public double computeMeanLoss(ReplayBuffer replay, OutlierLimiter outliers, int batchCount) {
    RandomGenerator random = RandomStreams.createGenerator(seed, VALIDATION_STREAM, 0);
    DoubleSummaryStatistics losses = new DoubleSummaryStatistics();
    for (int i = 0; i < batchCount; i++) {
      trainer.runUpdate(() ->
          losses.accept(
              agent.loss(
                  batchAssembler.assembleBatch(
                      sampleBatch(replay, outliers, random), getVersion(), random))));
    }
    return losses.getAverage();
  }

  @Override
  PolicyFile completePolicy(PolicyFile policy) {
    return policy.isSelfContained()
        ? policy
        : policy.resolveModuleValues(trainer::readFrozenTensor);
  }

  @Override
  public byte[] encodePublishedPolicy() {
    boolean publishesFrozen =
        encoding.module().map(TorchScriptConfig::publishesFrozen).orElse(false);
    return (publishesFrozen ? exportPolicy() : exportPartialPolicy()).encode();
  }

  @Override
  PolicyFile exportPartialPolicy() {
    List<Layer> layers = new ArrayList<>(encoding.toLayers());
    Map<String, Tensor> tensors = new HashMap<>();
    preprocessor.getNormalizers().forEach(n -> n.exportTensors(tensors));
    encoding.exportConstantTensors(tensors);
    agent.encoder().export(tensors);
    ActionSelector actionSelector =
        agent.export(
            new Agent.Stage(getVersion(), getVersion() == 0 && !isInitializedFromPolicy()),
            layers,
            tensors);
    return new PolicyFile(
        new PolicyFile.Description(getVersion(), spaces, layers, actionSelector),
        tensors,
        envSpaces);
  }

  @Override
  void restoreParameters(Snapshot snapshot) {
    if (isInitializedFromPolicy()) {
      agent.enableFineTuning();
    }
    trainer.restoreState(snapshot);
    preprocessor.restoreState(snapshot);
    rewardNormalizer.ifPresent(normalizer -> normalizer.restoreState(snapshot));
  }

  @Override
  long getDeviceNonFiniteCount() {
    return trainer.getNonFiniteCount();
  }

  @Override
  void fillMetrics(Progress progress) {
    progress.setLearningRate(getLearningRate());
    progress.setLosses(trainer.getLosses());
    progress.setMetrics(trainer.getMetrics());
  }

  @Override
  void saveParameters(Snapshot snapshot) {
    trainer.saveState(snapshot);
    preprocessor.saveState(snapshot);
    rewardNormalizer.ifPresent(normalizer -> normalizer.saveState(snapshot));
  }

  @Override
  public void close() {
    trainer.close();
  }
}
