package dev.freshet.policy;

import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Temporal ensembling of action chunks (Zhao et al., 2023): the outputs for a step are the weighted
 * mean of every recent prediction that covers that step. Not thread-safe.
 */
final class TemporalEnsembler {
  /** Recent predictions, newest first, so that a prediction's index is its age in steps. */
  private final Deque<float[]> predictions = new ArrayDeque<>();

  /**
   * Adds this step's prediction and returns the ensembled outputs for this step.
   *
   * @param newest the concatenated outputs for {@code settings.steps()} consecutive steps
   */
  float[] blendPrediction(float[] newest, Ensemble.Settings settings) {
    if (settings.steps() == 1) {
      return newest;
    }
    predictions.addFirst(newest);
    while (predictions.size() > settings.steps() || predictions.getLast().length != newest.length) {
      predictions.removeLast();
    }
    float[] mean = new float[newest.length / settings.steps()];
    // Weights are relative to the largest one, so that exp cannot overflow.
    int maxWeightAge = settings.decay() < 0 ? predictions.size() - 1 : 0;
    double totalWeight = 0;
    int age = 0;
    for (float[] prediction : predictions) {
      double weight = Math.exp(-settings.decay() * (age - maxWeightAge));
      totalWeight += weight;
      for (int i = 0; i < mean.length && weight > 0; i++) {
        mean[i] += (float) (weight / totalWeight) * (prediction[age * mean.length + i] - mean[i]);
      }
      age++;
    }
    return mean;
  }

  void clearPredictions() {
    predictions.clear();
  }
}
