package dev.freshet.learning.algorithms.supervised;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.compute.ColumnOps;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.policy.action.ActionFactors;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.FactoredSelector;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Behavior cloning with action chunking (Zhao et al., "Learning Fine-Grained Bimanual Manipulation
 * with Low-Cost Hardware", 2023). See {@link ActionDistribution#computeImitationLosses} for the
 * loss, and {@link MixtureLoss} for that of a multimodal head.
 */
final class Bc extends SingleNetworkAgent<BcSettings> {
  private final Trainer trainer;
  private final boolean isDiscrete;
  private final boolean isBoundedBox;
  private final ActionDistribution distribution;
  private final Optional<MixtureLoss> mixtureLoss;
  private final Matrix beta;
  private final Matrix twiceBeta;

  Bc(BcSettings settings, Trainer trainer) {
    super(settings, trainer, ParameterNames.POLICY);
    this.trainer = trainer;
    Space space = settings.spaces().action();
    isDiscrete = space instanceof Space.Discrete;
    isBoundedBox =
        space instanceof Space.Box && new ActionFactors(space).isBoundedBoxWithOptionalDiscrete();
    distribution = ActionDistribution.forSpace(space, trainer);
    beta = trainer.createConstantRow((float) settings.smoothL1Beta());
    twiceBeta = trainer.createConstantRow(2 * (float) settings.smoothL1Beta());
    mixtureLoss = settings.mixture().map(mixture -> new MixtureLoss(mixture.components(), trainer));
  }

  @Override
  public boolean reconfigure(Algorithm algorithm) {
    return algorithm instanceof BcSettings next
        && next.smoothL1Beta() == settings.smoothL1Beta()
        && replaceSettings(next);
  }

  @Override
  public Supplier<NDArray> update(Batch batch) {
    Matrix lossMask = trainer.toMatrix(batch.lossMask());
    Matrix head =
        network.train(trainer.toDifferentiableMatrix(encoder.train(batch.observations())), encoder);
    Matrix errors = computeMaskedLosses(head, batch, lossMask);
    optimizer.minimize(errors.mul(trainer.toMatrix(batch.weights())).sum().div(lossMask.sum()));
    return () -> errors.stopGradient().sumEachRow().div(lossMask.sumEachRow()).toTensor();
  }

  @Override
  public float loss(Batch batch) {
    Matrix lossMask = trainer.toMatrix(batch.lossMask());
    Matrix head = network.infer(trainer.toMatrix(encoder.infer(batch.observations())));
    Matrix errors = computeMaskedLosses(head, batch, lossMask);
    return DeviceToHost.readFloats(errors.sum().div(lossMask.sum()).toTensor())[0];
  }

  /** Returns the loss of each action, or 0 if it is masked. A mixture has one loss for a chunk. */
  private Matrix computeMaskedLosses(Matrix head, Batch batch, Matrix lossMask) {
    if (mixtureLoss.isEmpty()) {
      return computeErrors(head, batch).mul(lossMask);
    }
    Matrix stepWeights = lossMask.div(lossMask.sumEachRow());
    return lossMask.mul(
        mixtureLoss
            .get()
            .computeLosses(
                head, chunk -> computeErrors(chunk, batch).mul(stepWeights).sumEachRow()));
  }

  /** Returns the loss of each action in each row's action chunk. */
  private Matrix computeErrors(Matrix head, Batch batch) {
    return distribution
        .computeImitationLosses(
            head.reshape(settings.getOutputsPerAction()), batch, this::smoothErrors)
        .reshape(settings.ensemble().steps());
  }

  /** Returns the smooth L1 loss, which is quadratic for errors below {@code beta}. */
  private Matrix smoothErrors(Matrix absoluteErrors) {
    if (settings.smoothL1Beta() == 0) {
      return absoluteErrors;
    }
    Matrix clipped = absoluteErrors.minimum(beta);
    return absoluteErrors.sub(clipped).add(clipped.square().div(twiceBeta));
  }

  @Override
  public NDArray outputs(Observations observations) {
    NDArray head = network.infer(encoder.infer(observations));
    if (isDiscrete) {
      return ColumnOps.applyGroupedSoftmax(head, settings.getOutputsPerAction());
    }
    return isBoundedBox && mixtureLoss.isEmpty() ? head.tanh() : head;
  }

  /** A space that every release supports keeps the selector that released actors can read. */
  @Override
  public ActionSelector export(Stage stage, List<Layer> layers, Map<String, Tensor> tensors) {
    network.export(layers, tensors);
    if (settings.mixture().isPresent()) {
      return settings.mixture().get();
    }
    if (isDiscrete) {
      layers.add(new Layer.Softmax(settings.getOutputsPerAction()));
      return new ActionSelector.Categorical(settings.ensemble());
    }
    if (isBoundedBox) {
      layers.add(new Layer.Tanh());
      return new ActionSelector.Scaled(settings.ensemble());
    }
    return new FactoredSelector(
        FactoredSelector.Continuous.DETERMINISTIC, /* uniform= */ false, settings.ensemble());
  }
}
