package dev.freshet.learning.algorithms.supervised;

import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.policy.action.MixtureSelector;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * The loss of a mixture density network (Bishop, 1994) whose components have a fixed scale. {@link
 * MixtureSelector} defines the layout of the head.
 */
final class MixtureLoss {
  /**
   * The weight of the components' mean error. Without it, a component that fits no sample gets no
   * gradient and stays unused.
   */
  private static final float MEAN_ERROR_WEIGHT = 0.05f;

  private final int componentCount;
  private final Matrix distanceScale;
  private final Matrix likelihoodWeight;
  private final Matrix meanErrorWeight;

  MixtureLoss(int componentCount, Trainer trainer) {
    this.componentCount = componentCount;
    distanceScale = trainer.createConstantRow(MixtureSelector.DISTANCE_SCALE);
    likelihoodWeight =
        trainer.createConstantRow((1 - MEAN_ERROR_WEIGHT) * MixtureSelector.DISTANCE_SCALE);
    meanErrorWeight = trainer.createConstantRow(MEAN_ERROR_WEIGHT);
  }

  /**
   * Returns a column with each row's loss, which is scaled to equal the error if all components
   * have the same error.
   *
   * @param head the network's outputs
   * @param computeChunkErrors maps one component's outputs to a column with each row's error
   */
  Matrix computeLosses(Matrix head, UnaryOperator<Matrix> computeChunkErrors) {
    int chunkSize = head.getColumnCount() / componentCount - 1;
    Matrix errors =
        IntStream.range(0, componentCount)
            .mapToObj(i -> head.sliceColumns(i * chunkSize, (i + 1) * chunkSize))
            .map(computeChunkErrors)
            .reduce(Matrix::concatColumns)
            .orElseThrow();
    Matrix logits = head.sliceColumns(componentCount * chunkSize, head.getColumnCount());
    Matrix negativeLogLikelihoods =
        computeLogSumExp(logits).sub(computeLogSumExp(logits.sub(errors.div(distanceScale))));
    return negativeLogLikelihoods
        .mul(likelihoodWeight)
        .add(errors.averageEachRow().mul(meanErrorWeight));
  }

  private static Matrix computeLogSumExp(Matrix values) {
    Matrix constants = values.stopGradient();
    Matrix maxima = constants.gather(constants.argMax());
    return values.sub(maxima).exp().sumEachRow().log().add(maxima);
  }
}
