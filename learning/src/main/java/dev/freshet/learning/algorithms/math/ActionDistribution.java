package dev.freshet.learning.algorithms.math;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.types.DataType;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.action.ActionFactors;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.FactoredSelector;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * The distribution that a policy's head parameterizes: a product of independent {@link
 * ActionFactors}, for any action space. It matches what actors sample from, and {@link
 * FactoredSelector} defines the layout of the head.
 */
public final class ActionDistribution {
  private final Trainer trainer;
  private final Space space;
  private final ActionFactors factors;
  private final int elementCount;
  private final Optional<ContinuousFactors> continuous;
  private final Optional<CategoricalFactors> categorical;

  /**
   * Column tensors with one row for each action. The entropies are computed lazily, and may omit an
   * additive constant.
   */
  public record Evaluation(
      NDArray logProbs, Supplier<NDArray> entropies, Optional<NDArray> penalties) {}

  private ActionDistribution(Space space, Trainer trainer) {
    this.trainer = trainer;
    this.space = space;
    factors = new ActionFactors(space);
    elementCount = factors.getElements().size();
    continuous =
        elementCount == 0
            ? Optional.empty()
            : Optional.of(new ContinuousFactors(factors.getElements(), trainer));
    categorical =
        factors.getCounts().isEmpty()
            ? Optional.empty()
            : Optional.of(new CategoricalFactors(factors.getCounts(), trainer));
  }

  public static ActionDistribution forSpace(Space space, Trainer trainer) {
    return new ActionDistribution(space, trainer);
  }

  /** Returns the size of a stochastic policy's head. */
  public static int computeHeadSize(Space space) {
    ActionFactors factors = new ActionFactors(space);
    return 2 * factors.getElements().size() + factors.getLogitCount();
  }

  /** Returns the actions of {@code batch} as one tensor: box elements, then variables. */
  public NDArray packActions(Batch batch) {
    return batch
        .discreteActions()
        .map(indices -> batch.actions().concat(indices.toType(DataType.FLOAT32, false), 1))
        .orElse(batch.actions());
  }

  /** Evaluates {@code actions} from {@link #packActions}; see {@link Batch#actionMask}. */
  public Evaluation evaluateActions(NDArray head, NDArray actions, Optional<NDArray> actionMask) {
    if (continuous.isEmpty()) {
      return categorical.orElseThrow().evaluateActions(head, actions, actionMask);
    }
    Matrix outputs = trainer.toDifferentiableMatrix(head);
    if (categorical.isEmpty()) {
      return continuous.get().evaluateActions(outputs, trainer.toMatrix(actions));
    }
    NDList parts = actions.split(new long[] {elementCount}, 1);
    Evaluation elements = continuous.get().evaluateActions(outputs, trainer.toMatrix(parts.get(0)));
    Evaluation variables =
        categorical
            .get()
            .evaluateActions(sliceLogits(outputs).toTensor(), parts.get(1), actionMask);
    return new Evaluation(
        elements.logProbs().add(variables.logProbs()),
        () -> elements.entropies().get().add(variables.entropies().get()),
        elements.penalties());
  }

  private Matrix sliceLogits(Matrix head) {
    int columnCount = head.getColumnCount();
    return continuous.isEmpty()
        ? head
        : head.sliceColumns(columnCount - factors.getLogitCount(), columnCount);
  }

  /** Samples an action. {@code noise} is standard normal, with a column for each box element. */
  public ActionSample sampleAction(Matrix head, Supplier<Matrix> noise) {
    Optional<ContinuousFactors.Sample> sample =
        continuous.map(gaussians -> gaussians.sampleAction(head, noise.get()));
    Optional<Matrix> valueLogProbs =
        categorical.map(
            variables -> sliceLogits(head).applyTensorFunction(variables::computeLogSoftmax));
    Optional<Matrix> probabilities = valueLogProbs.map(Matrix::exp);
    Optional<Matrix> expectedLogProbs =
        valueLogProbs.map(logProbs -> probabilities.orElseThrow().mul(logProbs).sumEachRow());
    return new ActionSample(
        sample.map(ContinuousFactors.Sample::normalized),
        probabilities,
        Stream.concat(
                sample.map(ContinuousFactors.Sample::logProbs).stream(), expectedLogProbs.stream())
            .reduce(Matrix::concatColumns)
            .orElseThrow(),
        factors.getCounts().size());
  }

  /** Returns the normalized box elements of the actions in {@code batch}, if there are any. */
  public Optional<Matrix> normalizeElements(Batch batch) {
    return continuous.map(
        gaussians -> gaussians.normalizeActions(trainer.toMatrix(batch.actions())));
  }

  /**
   * Returns the function from a critic's outputs to its Q-values for the actions in {@code batch};
   * see {@link ActionSample}.
   */
  public UnaryOperator<Matrix> createValueSelector(Batch batch) {
    if (categorical.isEmpty()) {
      return UnaryOperator.identity();
    }
    Matrix indices = trainer.toMatrix(categorical.get().toLogitIndices(getVariables(batch)));
    return outputs -> categorical.get().sumSelectedValues(outputs, indices);
  }

  private static NDArray getVariables(Batch batch) {
    return batch.discreteActions().orElse(batch.actions());
  }

  /**
   * Returns a column with the imitation loss of each action in {@code batch}: the mean loss of its
   * normalized box elements, plus the cross-entropy of each variable.
   *
   * @param head a deterministic head, with one row for each action of each row of {@code batch}
   * @param elementLoss maps the absolute errors of box elements to their losses
   */
  public Matrix computeImitationLosses(
      Matrix head, Batch batch, UnaryOperator<Matrix> elementLoss) {
    Optional<Matrix> elementLosses =
        continuous.map(gaussians -> {
          Matrix means = categorical.isEmpty() ? head : head.sliceColumns(0, elementCount);
          Matrix actions = trainer.toMatrix(batch.actions().reshape(-1, elementCount));
          Matrix errors = gaussians.applyTransforms(means).sub(gaussians.normalizeActions(actions));
          return elementLoss.apply(errors.abs()).averageEachRow();
        });
    return addCrossEntropies(elementLosses, head, batch);
  }

  /**
   * Returns a column with the loss of a stochastic {@code head} for each action in {@code batch}:
   * {@link ContinuousFactors#computeRegressionLosses}, plus the cross-entropy of each variable.
   */
  public Matrix computeRegressionLosses(Matrix head, Batch batch) {
    return addCrossEntropies(
        continuous.map(gaussians ->
            gaussians.computeRegressionLosses(head, trainer.toMatrix(batch.actions()))),
        head,
        batch);
  }

  private Matrix addCrossEntropies(Optional<Matrix> elementLosses, Matrix head, Batch batch) {
    Optional<Matrix> crossEntropies =
        categorical.map(variables ->
            sliceLogits(head)
                .applyTensorFunction(logits -> computeCrossEntropies(variables, logits, batch)));
    return Stream.concat(elementLosses.stream(), crossEntropies.stream())
        .reduce(Matrix::add)
        .orElseThrow();
  }

  private NDArray computeCrossEntropies(CategoricalFactors variables, NDArray logits, Batch batch) {
    Evaluation evaluation =
        variables.evaluateActions(
            logits,
            getVariables(batch).reshape(-1, factors.getCounts().size()),
            batch.actionMask().map(mask -> mask.reshape(logits.getShape())));
    NDArray losses = evaluation.logProbs().neg();
    return evaluation.penalties().map(losses::add).orElse(losses);
  }

  /** Applies the layers that {@link #exportActionSelector} adds. */
  public NDArray toPolicyOutputs(NDArray head) {
    return space instanceof Space.Discrete ? head.softmax(1) : head;
  }

  /**
   * Appends the output layer, if any, to {@code layers}, and returns how actors select actions. A
   * space that every release supports keeps the selector that released actors can read.
   *
   * @param uniform see {@link FactoredSelector#uniform}; it has no effect on a discrete space
   */
  public ActionSelector exportActionSelector(List<Layer> layers, boolean uniform) {
    if (space instanceof Space.Discrete discrete) {
      layers.add(new Layer.Softmax(discrete.count()));
      return new ActionSelector.Categorical(Ensemble.Settings.SINGLE);
    }
    return factors.isBoundedBoxWithOptionalDiscrete()
        ? new ActionSelector.SquashedGaussian(uniform)
        : new FactoredSelector(
            FactoredSelector.Continuous.SQUASHED_GAUSSIAN, uniform, Ensemble.Settings.SINGLE);
  }
}
