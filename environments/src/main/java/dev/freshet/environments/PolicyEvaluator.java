package dev.freshet.environments;

import dev.freshet.environments.games.GamePlayer;
import dev.freshet.environments.games.Games;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.action.MctsActionSelector;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.util.RandomStreams;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.random.RandomGenerator;

/** Evaluates a policy in an environment, greedily or with exploration. */
public final class PolicyEvaluator {
  /** Hashed into the seed, so changing it changes evaluation results. */
  public static final String RANDOM_STREAM = "evaluation";

  private PolicyEvaluator() {}

  /**
   * Returns a factory of players that all use the MCTS settings of {@code referencePolicy}. {@code
   * simulations}, if present, overrides the simulation count.
   */
  public static Function<Predictor, GamePlayer> createMctsPlayerFactory(
      Predictor referencePolicy, Config.Env env, Optional<Integer> simulations) {
    Spaces spaces = Games.getSpaces(Games.findGame(env).orElseThrow());
    return policy -> {
      Simulators.checkSpacesMatch(policy, env, spaces);
      MctsActionSelector selector = MctsActionSelector.fromMetadata(referencePolicy.metadata());
      return GamePlayer.createMctsPlayer(
          policy, simulations.map(selector::withSimulations).orElse(selector));
    };
  }

  /**
   * Runs {@code episodes} episodes of at most {@code maxSteps} steps, and returns the return of
   * each. Initial states depend on {@code seed}, through a random stream that training does not
   * use.
   */
  public static double[] evaluateReturns(
      Policy policy,
      Config.Env env,
      int episodes,
      int maxSteps,
      long seed,
      boolean explore,
      Consumer<ChunkBuilder.Step> stepListener) {
    try (Environment environment =
        new TimeLimit(Environments.create(env), maxSteps, /* replacesTruncation= */ false)) {
      Simulators.checkSpacesMatch(policy, env, environment.spaces());
      double[] returns = new double[episodes];
      for (int episode = 0; episode < episodes; episode++) {
        RandomGenerator random = RandomStreams.createGenerator(seed, RANDOM_STREAM, episode);
        returns[episode] = runEpisode(policy, environment, random, explore, stepListener);
      }
      return returns;
    }
  }

  /** Runs one episode, and returns its return. */
  static double runEpisode(
      Predictor policy,
      Environment environment,
      RandomGenerator random,
      boolean explore,
      Consumer<ChunkBuilder.Step> stepListener) {
    float[] observation = environment.reset(random);
    Ensemble ensemble = Ensemble.forEncodedValues(0.5);
    double rewardSum = 0;
    Environment.Step step;
    do {
      int[] allowed = environment.getAllowedActions();
      Action action =
          explore
              ? ensemble.explore(policy, observation, random, allowed)
              : ensemble.act(policy, observation, allowed);
      step = environment.step(action.values());
      float[] executed = step.executed();
      stepListener.accept(
          new ChunkBuilder.Step(
              observation,
              executed == null ? action.values() : policy.spaces().action().clip(executed),
              Float.NaN,
              step.reward(),
              step.observation(),
              step.terminated(),
              step.truncated(),
              executed == null ? StepSource.POLICY : StepSource.INTERVENTION,
              allowed,
              environment.getAllowedActions()));
      if (executed != null) {
        ensemble.clearPredictions();
      }
      observation = step.observation();
      rewardSum += step.reward();
    } while (!step.endsEpisode());
    return environment.getEpisodeReturn().orElse(rewardSum);
  }
}
