package dev.freshet.environments.games;

import java.util.Optional;
import java.util.OptionalDouble;
import java.util.random.RandomGenerator;
import org.apache.commons.rng.sampling.distribution.DirichletSampler;
import org.jspecify.annotations.Nullable;

/**
 * The PUCT search tree of one position (Silver et al., 2018). A simulation pauses at a leaf so that
 * the caller can batch network evaluations.
 */
final class MctsTree {
  private final Node root;
  private final double exploration;
  private Node leaf;

  private static final class Node {
    final @Nullable Node parent;

    /** The index of this node in its parent's {@code moves}. */
    final int index;

    final Game game;
    final OptionalDouble outcome;

    /** The legal moves, which index the arrays below. All are empty until the node is expanded. */
    int[] moves = {};

    float[] priors = {};
    int[] visits = {};

    /** Sums of backed-up values, from the perspective of this position's current player. */
    float[] valueSums = {};

    @Nullable Node[] children = {};
    int totalVisits;

    Node(@Nullable Node parent, int index, Game game) {
      this.parent = parent;
      this.index = index;
      this.game = game;
      outcome = game.outcome();
    }
  }

  MctsTree(Game game, double exploration) {
    this.exploration = exploration;
    root = new Node(null, 0, game);
    leaf = root;
  }

  /**
   * Starts a simulation. If it returns a non-terminal leaf, {@link #expandLeaf} must complete the
   * simulation.
   */
  Optional<Game> selectLeaf() {
    Node node = root;
    while (node.moves.length > 0) {
      int best = selectChild(node);
      Node child = node.children[best];
      if (child == null) {
        child = new Node(node, best, node.game.play(node.moves[best]));
        node.children[best] = child;
      }
      node = child;
    }
    leaf = node;
    node.outcome.ifPresent(this::backpropagateValue);
    return node.outcome.isPresent() ? Optional.empty() : Optional.of(node.game);
  }

  private int selectChild(Node node) {
    double explorationScale = exploration * Math.sqrt(node.totalVisits + 1);
    int best = 0;
    double bestScore = Double.NEGATIVE_INFINITY;
    for (int i = 0; i < node.moves.length; i++) {
      double score =
          node.valueSums[i] / (double) Math.max(1, node.visits[i])
              + explorationScale * node.priors[i] / (1 + node.visits[i]);
      if (score > bestScore) {
        bestScore = score;
        best = i;
      }
    }
    return best;
  }

  /**
   * Expands the selected leaf with the network's move priors, and backs up {@code value} for its
   * current player.
   */
  void expandLeaf(float[] probabilities, double value) {
    leaf.moves = Games.getLegalMoves(leaf.game);
    int count = leaf.moves.length;
    leaf.priors = new float[count];
    leaf.visits = new int[count];
    leaf.valueSums = new float[count];
    leaf.children = new Node[count];
    for (int i = 0; i < count; i++) {
      leaf.priors[i] = probabilities[leaf.moves[i]];
    }
    backpropagateValue(Games.toCurrentPlayerValue(leaf.game, value));
  }

  private void backpropagateValue(double outcome) {
    for (Node node = leaf; node.parent != null; node = node.parent) {
      node.parent.totalVisits++;
      node.parent.visits[node.index]++;
      node.parent.valueSums[node.index] +=
          (float) Games.toCurrentPlayerValue(node.parent.game, outcome);
    }
  }

  /** Mixes Dirichlet noise into the root priors. The root must be expanded. */
  void addRootNoise(double alpha, double noiseFraction, RandomGenerator random) {
    if (root.moves.length > 1) {
      double[] noise =
          DirichletSampler.symmetric(random::nextLong, root.moves.length, alpha).sample();
      for (int i = 0; i < noise.length; i++) {
        root.priors[i] += (float) (noiseFraction * (noise[i] - root.priors[i]));
      }
    }
  }

  /** Returns each move's fraction of the root's visits. */
  float[] getVisitDistribution() {
    float[] distribution = new float[root.game.moves()];
    for (int i = 0; i < root.moves.length; i++) {
      distribution[root.moves[i]] = (float) root.visits[i] / (float) root.totalVisits;
    }
    return distribution;
  }
}
