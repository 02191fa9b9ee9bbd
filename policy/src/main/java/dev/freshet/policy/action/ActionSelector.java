package dev.freshet.policy.action;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalDouble;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Converts network outputs to an action, greedily or with exploration. The {@code type} tags and
 * record component names are persisted in policy files.
 */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "type")
@JsonSubTypes({
  @JsonSubTypes.Type(value = ActionSelector.EpsilonGreedy.class, name = "epsilon_greedy"),
  @JsonSubTypes.Type(value = ActionSelector.EpsilonLadder.class, name = "epsilon_ladder"),
  @JsonSubTypes.Type(value = ActionSelector.SquashedGaussian.class, name = "squashed_gaussian"),
  @JsonSubTypes.Type(value = ActionSelector.Categorical.class, name = "categorical"),
  @JsonSubTypes.Type(value = ActionSelector.Scaled.class, name = "scaled"),
  @JsonSubTypes.Type(value = FactoredSelector.class, name = "factored"),
  @JsonSubTypes.Type(value = MixtureSelector.class, name = "mixture"),
  @JsonSubTypes.Type(value = RankingSelector.class, name = "ranking"),
  @JsonSubTypes.Type(value = MctsActionSelector.class, name = "search")
})
public sealed interface ActionSelector
    permits ActionSelector.EpsilonGreedy,
        ActionSelector.EpsilonLadder,
        ActionSelector.SquashedGaussian,
        ActionSelector.Categorical,
        ActionSelector.Scaled,
        FactoredSelector,
        MixtureSelector,
        RankingSelector,
        MctsActionSelector {
  /**
   * Returns the heads of the network's output, in order; throws {@link InputException} if {@code
   * space} is unsupported.
   */
  List<Head> getOutputHeads(Space space);

  /**
   * Returns how overlapping predictions are averaged. The methods that select an action take one
   * step's outputs.
   */
  default Ensemble.Settings ensemble() {
    return Ensemble.Settings.SINGLE;
  }

  /**
   * Returns the current step's part of the network's {@code outputs}, for a caller that keeps no
   * earlier predictions.
   *
   * @param random the generator for exploration, or null for the greedy action
   */
  default float[] getFirstStepOutputs(
      float[] outputs, Space space, @Nullable RandomGenerator random) {
    return Arrays.copyOf(outputs, outputs.length / ensemble().steps());
  }

  /**
   * Returns the selector for an actor with exploration {@code rank}; see {@link
   * Ensemble#Ensemble(double)}.
   */
  default ActionSelector withExplorationRank(double rank) {
    return this;
  }

  /**
   * Masks the actions that {@code observation} marks as illegal. The methods below take masked
   * outputs.
   */
  default float[] maskOutputs(float[] outputs, float[] observation) {
    return outputs;
  }

  /**
   * Returns the outputs that a policy would have if {@code allowed} were its only discrete actions.
   */
  default float[] restrictOutputs(float[] outputs, int[] allowed) {
    return gatherOutputs(outputs, allowed);
  }

  private static float[] gatherOutputs(float[] outputs, int[] indices) {
    float[] gathered = new float[indices.length];
    for (int i = 0; i < gathered.length; i++) {
      gathered[i] = outputs[indices[i]];
    }
    return gathered;
  }

  /**
   * Returns each discrete action's probability under exploration, or an empty array for other
   * spaces.
   */
  default float[] computeProbabilities(float[] outputs) {
    return new float[0];
  }

  /** Returns the state value estimate, if {@code outputs} contains one. */
  default OptionalDouble estimateValue(float[] outputs) {
    return OptionalDouble.empty();
  }

  Action selectGreedyAction(float[] outputs, Space space);

  Action sampleAction(float[] outputs, Space space, RandomGenerator random);

  /**
   * Samples an action with {@code random} or, if it is null, selects the greedy one.
   *
   * @param allowed the distinct indices of the allowed discrete actions, or null if all are allowed
   */
  default Action selectAction(
      float[] outputs, Space space, int @Nullable [] allowed, @Nullable RandomGenerator random) {
    float[] scores = allowed == null ? outputs : restrictOutputs(outputs, allowed);
    Action action =
        random == null ? selectGreedyAction(scores, space) : sampleAction(scores, space, random);
    return allowed == null
        ? action
        : new Action(new float[] {allowed[action.index()]}, action.logProb());
  }

  /** A named range of {@code size} consecutive outputs. */
  record Head(String name, int size) {}

  /**
   * Selects the action with the highest Q-value or, with probability {@code epsilon}, a uniformly
   * random one.
   */
  record EpsilonGreedy(double epsilon) implements ActionSelector {
    @Override
    public List<Head> getOutputHeads(Space space) {
      return List.of(new Head("q", getDiscreteActionCount(space)));
    }

    @Override
    public Action selectGreedyAction(float[] q, Space space) {
      return selectArgmax(q);
    }

    @Override
    public Action sampleAction(float[] q, Space space, RandomGenerator random) {
      int best = selectGreedyAction(q, space).index();
      int chosen = random.nextDouble() < epsilon ? random.nextInt(q.length) : best;
      return new Action(
          new float[] {chosen}, (float) Math.log(computeProbability(q.length, chosen == best)));
    }

    private double computeProbability(int actionCount, boolean isGreedy) {
      return epsilon / actionCount + (isGreedy ? 1 - epsilon : 0);
    }

    @Override
    public float[] computeProbabilities(float[] q) {
      float[] probabilities = new float[q.length];
      Arrays.fill(probabilities, (float) computeProbability(q.length, false));
      probabilities[selectArgmax(q).index()] = (float) computeProbability(q.length, true);
      return probabilities;
    }

    @Override
    public OptionalDouble estimateValue(float[] q) {
      return OptionalDouble.of(q[selectArgmax(q).index()]);
    }
  }

  /**
   * Epsilon-greedy with a per-actor epsilon: {@code highest} to the power {@code 1 + spread × rank}
   * (Horgan et al., 2018).
   */
  record EpsilonLadder(double highest, double spread) implements ActionSelector {
    @Override
    public ActionSelector withExplorationRank(double rank) {
      return new EpsilonGreedy(Math.pow(highest, 1 + spread * rank));
    }

    @Override
    public List<Head> getOutputHeads(Space space) {
      return withExplorationRank(0).getOutputHeads(space);
    }

    @Override
    public Action selectGreedyAction(float[] q, Space space) {
      return withExplorationRank(0).selectGreedyAction(q, space);
    }

    @Override
    public Action sampleAction(float[] q, Space space, RandomGenerator random) {
      return withExplorationRank(0).sampleAction(q, space, random);
    }
  }

  /**
   * Samples a Gaussian and squashes it into the action bounds with tanh. If {@code uniform},
   * exploration samples uniformly from the bounds instead. A discrete component is sampled from its
   * logits. This is the form of {@link FactoredSelector} that every release reads.
   */
  record SquashedGaussian(boolean uniform) implements ActionSelector {
    public static final float MIN_LOG_STD = -20;
    public static final float MAX_LOG_STD = 2;
    public static final float HALF_LOG_TWO_PI = (float) (Math.log(2 * Math.PI) / 2);

    /** Keeps the logarithm of the tanh derivative finite at the bounds. */
    public static final float JACOBIAN_EPSILON = 1e-6f;

    private FactoredSelector toFactoredSelector() {
      return new FactoredSelector(
          FactoredSelector.Continuous.SQUASHED_GAUSSIAN, uniform, Ensemble.Settings.SINGLE);
    }

    @Override
    public List<Head> getOutputHeads(Space space) {
      return toFactoredSelector().getOutputHeads(requireBoundedBox(space));
    }

    @Override
    public Action selectGreedyAction(float[] outputs, Space space) {
      return toFactoredSelector().selectGreedyAction(outputs, space);
    }

    @Override
    public Action sampleAction(float[] outputs, Space space, RandomGenerator random) {
      return toFactoredSelector().sampleAction(outputs, space, random);
    }
  }

  /** Selects the most probable action, or samples from the output probabilities. */
  record Categorical(Ensemble.Settings ensemble) implements ActionSelector {
    @Override
    public List<Head> getOutputHeads(Space space) {
      return List.of(new Head("probabilities", ensemble.steps() * getDiscreteActionCount(space)));
    }

    @Override
    public Action selectGreedyAction(float[] probabilities, Space space) {
      return selectArgmax(probabilities);
    }

    @Override
    public Action sampleAction(float[] probabilities, Space space, RandomGenerator random) {
      return sampleCategorical(probabilities, random);
    }

    /** Renormalizes. If every allowed probability has underflowed to 0, the first becomes 1. */
    @Override
    public float[] restrictOutputs(float[] outputs, int[] allowed) {
      float[] probabilities = gatherOutputs(outputs, allowed);
      double sum = 0;
      for (float probability : probabilities) {
        sum += probability;
      }
      if (!(sum > 0)) {
        probabilities[0] = 1;
        return probabilities;
      }
      for (int i = 0; i < probabilities.length; i++) {
        probabilities[i] = (float) (probabilities[i] / sum);
      }
      return probabilities;
    }

    @Override
    public float[] computeProbabilities(float[] outputs) {
      return outputs;
    }
  }

  /** Scales outputs from [-1, 1] to the action bounds. Deterministic, also when exploring. */
  record Scaled(Ensemble.Settings ensemble) implements ActionSelector {
    @Override
    public List<Head> getOutputHeads(Space space) {
      return List.of(
          new Head(
              "actions",
              ensemble.steps() * new ActionFactors(requireBoundedBox(space)).getElements().size()));
    }

    @Override
    public Action selectGreedyAction(float[] outputs, Space space) {
      return new Action(new ActionFactors(space).buildAction(i -> outputs[i], i -> 0), 0);
    }

    @Override
    public Action sampleAction(float[] outputs, Space space, RandomGenerator random) {
      return selectGreedyAction(outputs, space);
    }
  }

  private static int getDiscreteActionCount(Space space) {
    if (!(space instanceof Space.Discrete discrete)) {
      throw new InputException("its action selector needs a discrete action space, not " + space);
    }
    return discrete.count();
  }

  private static Space requireBoundedBox(Space space) {
    if (!new ActionFactors(space).isBoundedBoxWithOptionalDiscrete()) {
      throw new InputException("its action selector needs a bounded action space, not " + space);
    }
    return space;
  }

  static Action selectArgmax(float[] scores) {
    int best = 0;
    for (int a = 1; a < scores.length; a++) {
      best = scores[a] > scores[best] ? a : best;
    }
    return new Action(new float[] {best}, 0);
  }

  static Action sampleCategorical(float[] probabilities, RandomGenerator random) {
    double remainingMass = random.nextDouble();
    int chosen = 0;
    while (chosen < probabilities.length && remainingMass >= probabilities[chosen]) {
      remainingMass -= probabilities[chosen++];
    }
    // Rounding can make the probabilities sum to less than 1.
    chosen = chosen < probabilities.length ? chosen : selectArgmax(probabilities).index();
    return new Action(new float[] {chosen}, (float) Math.log(probabilities[chosen]));
  }
}
