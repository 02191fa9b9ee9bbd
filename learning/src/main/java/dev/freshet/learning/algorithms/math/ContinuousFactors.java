package dev.freshet.learning.algorithms.math;

import static dev.freshet.policy.action.BoxElement.Transform.IDENTITY;
import static dev.freshet.policy.action.BoxElement.Transform.LOCKED;
import static dev.freshet.policy.action.BoxElement.Transform.SOFTPLUS;
import static dev.freshet.policy.action.BoxElement.Transform.TANH;

import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.policy.action.ActionSelector.SquashedGaussian;
import dev.freshet.policy.action.BoxElement;
import java.util.List;
import java.util.Optional;
import java.util.function.ToDoubleFunction;

/**
 * A Gaussian for each box element, followed by the element's {@link BoxElement.Transform}. A head
 * starts with the means, followed by the log standard deviations.
 */
final class ContinuousFactors {
  /**
   * Where a transform saturates, the Gaussian sample cannot be recovered from a float action, so
   * means beyond these limits are penalized.
   */
  private static final float MAX_TANH_MEAN = 2.5f;

  private static final float MIN_SOFTPLUS_MEAN = -5;

  private final Trainer trainer;
  private final List<BoxElement> elements;
  private final Matrix offsets;
  private final Matrix scales;
  private final Matrix logVolume;
  private final Matrix zero;
  private final Matrix half;
  private final Matrix one;
  private final Matrix jacobianEpsilon;
  private final Matrix halfLogTwoPi;
  private final Matrix minLogStd;
  private final Matrix maxLogStd;
  private final Matrix maxTanhValue;
  private final Matrix minMeans;
  private final Matrix maxMeans;

  /** Empty if every transform is tanh, which then costs no additional operations. */
  private final Optional<Masks> masks;

  /** Rows that are 1 for the elements with each transform. {@code free} is 0 for locked ones. */
  private record Masks(Matrix tanh, Matrix softplus, Matrix identity, Matrix free) {}

  /** Normalized values, with their log-density in a column. */
  record Sample(Matrix normalized, Matrix logProbs) {}

  ContinuousFactors(List<BoxElement> elements, Trainer trainer) {
    this.trainer = trainer;
    this.elements = elements;
    offsets = createRow(BoxElement::offset);
    scales = createRow(BoxElement::scale);
    logVolume =
        trainer.createConstantRow(
            (float) elements.stream().mapToDouble(e -> StrictMath.log(Math.abs(e.scale()))).sum());
    zero = trainer.createConstantRow(0);
    half = trainer.createConstantRow(0.5f);
    one = trainer.createConstantRow(1);
    jacobianEpsilon = trainer.createConstantRow(SquashedGaussian.JACOBIAN_EPSILON);
    halfLogTwoPi = trainer.createConstantRow(SquashedGaussian.HALF_LOG_TWO_PI);
    minLogStd = trainer.createConstantRow(SquashedGaussian.MIN_LOG_STD);
    maxLogStd = trainer.createConstantRow(SquashedGaussian.MAX_LOG_STD);
    maxTanhValue = trainer.createConstantRow(1 - SquashedGaussian.JACOBIAN_EPSILON / 10);
    maxMeans = createRow(e -> e.transform() == TANH ? MAX_TANH_MEAN : Float.MAX_VALUE);
    minMeans =
        createRow(e ->
            switch (e.transform()) {
              case TANH -> -MAX_TANH_MEAN;
              case SOFTPLUS -> MIN_SOFTPLUS_MEAN;
              case IDENTITY, LOCKED -> -Float.MAX_VALUE;
            });
    masks =
        elements.stream().allMatch(e -> e.transform() == TANH)
            ? Optional.empty()
            : Optional.of(
                new Masks(
                    createRow(e -> e.transform() == TANH ? 1 : 0),
                    createRow(e -> e.transform() == SOFTPLUS ? 1 : 0),
                    createRow(e -> e.transform() == IDENTITY ? 1 : 0),
                    createRow(e -> e.transform() == LOCKED ? 0 : 1)));
  }

  private Matrix createRow(ToDoubleFunction<BoxElement> getValue) {
    float[] values = new float[elements.size()];
    for (int i = 0; i < values.length; i++) {
      values[i] = (float) getValue.applyAsDouble(elements.get(i));
    }
    return trainer.createConstantRow(values);
  }

  /** Converts {@code actions} from the environment's units to normalized values. */
  Matrix normalizeActions(Matrix actions) {
    return actions.sub(offsets).div(scales);
  }

  /** Converts Gaussian samples or means to normalized values. */
  Matrix applyTransforms(Matrix values) {
    if (masks.isEmpty()) {
      return values.tanh();
    }
    Matrix softplus = values.maximum(zero).add(values.abs().neg().exp().add(one).log());
    return combineByTransform(masks.get(), values.tanh(), softplus, values);
  }

  private Matrix invertTransforms(Matrix normalized, Matrix tanhValues) {
    Matrix inverseTanh = one.add(tanhValues).div(one.sub(tanhValues)).log().mul(half);
    if (masks.isEmpty()) {
      return inverseTanh;
    }
    Matrix positive = normalized.maximum(jacobianEpsilon);
    Matrix inverseSoftplus = positive.add(one.sub(positive.neg().exp()).log());
    return combineByTransform(masks.get(), inverseTanh, inverseSoftplus, normalized);
  }

  /** {@code tanhValues} must equal {@code normalized} for tanh elements, and be in [-1, 1]. */
  private Matrix computeDerivatives(Matrix normalized, Matrix tanhValues) {
    Matrix tanhDerivatives = one.sub(tanhValues.square());
    if (masks.isEmpty()) {
      return tanhDerivatives;
    }
    Matrix softplusDerivatives = one.sub(normalized.abs().neg().exp());
    return combineByTransform(masks.get(), tanhDerivatives, softplusDerivatives, one);
  }

  /** Every argument must be finite for all elements. The result is 0 for locked elements. */
  private static Matrix combineByTransform(
      Masks masks, Matrix tanh, Matrix softplus, Matrix identity) {
    return tanh.mul(masks.tanh())
        .add(softplus.mul(masks.softplus()))
        .add(identity.mul(masks.identity()));
  }

  private Matrix sumFreeElements(Matrix values) {
    return masks.map(rows -> values.mul(rows.free())).orElse(values).sumEachRow();
  }

  private Matrix clampLogStd(Matrix rawLogStd) {
    return rawLogStd.maximum(minLogStd).minimum(maxLogStd);
  }

  private Matrix computeLogProbs(Matrix noise, Matrix logStd, Matrix derivatives) {
    Matrix logJacobian = derivatives.add(jacobianEpsilon).log();
    return sumFreeElements(noise.square().mul(half).add(halfLogTwoPi).add(logStd).add(logJacobian))
        .neg();
  }

  /** Samples with the reparameterization trick, from standard normal {@code noise}. */
  Sample sampleAction(Matrix head, Matrix noise) {
    int width = elements.size();
    Matrix logStd = clampLogStd(head.sliceColumns(width, 2 * width));
    Matrix normalized = applyTransforms(head.sliceColumns(0, width).add(logStd.exp().mul(noise)));
    Matrix tanhValues = masks.map(rows -> normalized.mul(rows.tanh())).orElse(normalized);
    return new Sample(
        normalized, computeLogProbs(noise, logStd, computeDerivatives(normalized, tanhValues)));
  }

  /**
   * Returns a column with the squared error of the greedy action's normalized values, plus that of
   * the standard deviations as estimates of the absolute errors. Unlike the log-likelihood, it is
   * bounded for an action at a bound, and weights all states equally whatever their variance.
   */
  Matrix computeRegressionLosses(Matrix head, Matrix actions) {
    int width = elements.size();
    Matrix errors = applyTransforms(head.sliceColumns(0, width)).sub(normalizeActions(actions));
    Matrix deviations = clampLogStd(head.sliceColumns(width, 2 * width)).exp();
    return sumFreeElements(
        errors.square().add(deviations.sub(errors.stopGradient().abs()).square()));
  }

  /** Evaluates {@code actions}, which are in the environment's units, as is the density. */
  ActionDistribution.Evaluation evaluateActions(Matrix head, Matrix actions) {
    int width = elements.size();
    Matrix mean = head.sliceColumns(0, width);
    Matrix rawLogStd = head.sliceColumns(width, 2 * width);
    Matrix logStd = clampLogStd(rawLogStd);
    Matrix normalized = normalizeActions(actions);
    Matrix tanhValues = normalized.minimum(maxTanhValue).maximum(maxTanhValue.neg());
    Matrix noise = invertTransforms(normalized, tanhValues).sub(mean).div(logStd.exp());
    Matrix meanExcess =
        masks.isEmpty() ? mean.abs().sub(maxMeans) : mean.sub(maxMeans).maximum(minMeans.sub(mean));
    Matrix excess = meanExcess.maximum(zero).add(rawLogStd.sub(half).maximum(zero));
    Matrix derivatives = computeDerivatives(normalized, tanhValues);
    return new ActionDistribution.Evaluation(
        computeLogProbs(noise, logStd, derivatives).sub(logVolume).toTensor(),
        () -> sumFreeElements(logStd).toTensor(),
        Optional.of(excess.square().sumEachRow().toTensor()));
  }
}
