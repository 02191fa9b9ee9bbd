package dev.freshet.environments.games;

import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.action.MctsActionSelector;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.random.RandomGenerator;

/** Searches several positions in lockstep, so that each simulation round is one network batch. */
final class BatchedMcts {
  private BatchedMcts() {}

  /**
   * The visit distribution of each position, and the metadata of the oldest policy version used.
   */
  record Result(PolicyMetadata metadata, List<float[]> probabilities) {}

  static Result searchPositions(
      Predictor policy,
      MctsActionSelector settings,
      List<Game> positions,
      Optional<RandomGenerator> noise) {
    List<MctsTree> trees =
        positions.stream().map(game -> new MctsTree(game, settings.exploration())).toList();
    PolicyMetadata metadata = runSimulation(policy, trees).orElseThrow();
    noise.ifPresent(random ->
        trees.forEach(
            tree -> tree.addRootNoise(settings.noiseAlpha(), settings.noiseShare(), random)));
    for (int simulation = 0; simulation < settings.simulations(); simulation++) {
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException("the search was interrupted");
      }
      runSimulation(policy, trees);
    }
    return new Result(metadata, trees.stream().map(MctsTree::getVisitDistribution).toList());
  }

  /**
   * Runs one simulation per tree. Returns the policy version's metadata, or empty if every leaf was
   * terminal.
   */
  private static Optional<PolicyMetadata> runSimulation(Predictor policy, List<MctsTree> trees) {
    List<MctsTree> pendingTrees = new ArrayList<>();
    List<float[]> observations = new ArrayList<>();
    for (MctsTree tree : trees) {
      tree.selectLeaf()
          .ifPresent(game -> {
            pendingTrees.add(tree);
            observations.add(Games.encodeObservation(game));
          });
    }
    if (pendingTrees.isEmpty()) {
      return Optional.empty();
    }
    Predictor.Prediction prediction = policy.predict(observations.toArray(float[][]::new));
    MctsActionSelector selector = MctsActionSelector.fromMetadata(prediction.metadata());
    for (int i = 0; i < pendingTrees.size(); i++) {
      float[] outputs = selector.maskOutputs(prediction.outputs()[i], observations.get(i));
      pendingTrees
          .get(i)
          .expandLeaf(
              selector.computeProbabilities(outputs),
              selector.estimateValue(outputs).orElseThrow());
    }
    return Optional.of(prediction.metadata());
  }
}
