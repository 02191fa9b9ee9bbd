package dev.freshet.environments.games;

import dev.freshet.client.Actor;
import dev.freshet.client.Client;
import dev.freshet.policy.Action;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.MctsActionSelector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.function.BooleanSupplier;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/**
 * Runs concurrent self-play games on one thread. A game's steps are sent when it ends, because
 * their rewards depend on its outcome.
 */
public final class SelfPlay {
  /** A longer game is treated as non-terminating. */
  static final int MAX_MOVES = 10_000;

  private final Game initialPosition;
  private final RandomGenerator random;
  private final List<Game> positions;
  private final List<List<Move>> histories;

  private record Move(Game from, float[] action, float logProb, Game to, PolicyMetadata metadata) {}

  public SelfPlay(Game initialPosition, int gameCount, RandomGenerator random) {
    this.initialPosition = initialPosition;
    this.random = random;
    positions = new ArrayList<>(Collections.nCopies(gameCount, initialPosition));
    histories = Stream.<List<Move>>generate(ArrayList::new).limit(gameCount).toList();
  }

  /**
   * Plays until {@code tryReserveStep}, which is called before sending each step, returns false.
   */
  public void playGames(
      Client client, Actor actor, BooleanSupplier tryReserveStep, Runnable onStepSent)
      throws InterruptedException {
    while (true) {
      playOneMovePerGame(client.awaitPolicy());
      for (int i = 0; i < positions.size(); i++) {
        OptionalDouble outcome = positions.get(i).outcome();
        if (outcome.isEmpty()) {
          continue;
        }
        for (Move move : histories.get(i)) {
          if (!tryReserveStep.getAsBoolean()) {
            return;
          }
          actor.recordStep(
              toTrainingStep(move, outcome.getAsDouble()), move.metadata(), outcome.getAsDouble());
          onStepSent.run();
        }
        positions.set(i, initialPosition);
        histories.get(i).clear();
      }
    }
  }

  private void playOneMovePerGame(Predictor policy) {
    MctsActionSelector settings = MctsActionSelector.fromMetadata(policy.metadata());
    BatchedMcts.Result searchResult =
        BatchedMcts.searchPositions(policy, settings, positions, Optional.of(random));
    for (int i = 0; i < positions.size(); i++) {
      float[] probabilities = searchResult.probabilities().get(i);
      List<Move> history = histories.get(i);
      checkGameLength(initialPosition, history.size());
      Action chosen =
          history.size() < settings.opening()
              ? ActionSelector.sampleCategorical(probabilities, random)
              : ActionSelector.selectArgmax(probabilities);
      Game next = positions.get(i).play(chosen.index());
      history.add(
          new Move(
              positions.set(i, next),
              MctsActionSelector.buildAction(chosen.index(), probabilities),
              chosen.logProb(),
              next,
              searchResult.metadata()));
    }
  }

  static void checkGameLength(Game game, int moves) {
    if (moves >= MAX_MOVES) {
      throw new InputException(
          game.getClass().getName() + " has a game that is not over after " + MAX_MOVES + " moves");
    }
  }

  private static ChunkBuilder.Step toTrainingStep(Move move, double outcome) {
    if (!(Math.abs(outcome) <= 1)) {
      throw new InputException(
          move.to().getClass().getName()
              + " has the outcome "
              + outcome
              + ", which must be from -1 to 1");
    }
    return new ChunkBuilder.Step(
        Games.encodeObservation(move.from()),
        move.action(),
        move.logProb(),
        Games.toCurrentPlayerValue(move.from(), outcome),
        Games.encodeObservation(move.to()),
        move.to().outcome().isPresent(),
        false);
  }
}
