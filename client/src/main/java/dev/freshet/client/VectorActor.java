package dev.freshet.client;

import dev.freshet.client.actor.TrialAssignment;
import dev.freshet.policy.Action;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Selects the actions of several actors with one batched prediction for each acting version. Call
 * {@link #awaitCredit}, then {@link #act}, then each actor's {@link Actor#observe}. Not
 * thread-safe.
 */
public final class VectorActor {
  /** Keeps a request to an inference server within its size limit. */
  private static final int MAX_BATCH_ELEMENTS = 1 << 21;

  private final Client client;
  private final List<Actor> actors;

  /**
   * The current state of one actor's environment.
   *
   * @param index the actor's index
   * @param observation the flat observation
   * @param allowed the indices of the allowed actions, or null to allow all
   */
  public record Input(int index, float[] observation, int @Nullable [] allowed) {}

  /** Returns one row of a prediction that has already been made. */
  private record PredictedRow(Predictor.Prediction batch, int row) implements Predictor {
    @Override
    public PolicyMetadata metadata() {
      return batch.metadata();
    }

    @Override
    public Prediction predict(float[][] observations, float[][] states) {
      return new Prediction(
          metadata(), new float[][] {batch.outputs()[row]}, new float[][] {batch.states()[row]});
    }
  }

  /**
   * Groups existing actors, which the caller still closes.
   *
   * @param client the client that created {@code actors}
   * @param actors the result of one call of {@link Client#simulators}, or one real-time actor
   */
  public VectorActor(Client client, List<Actor> actors) {
    this.client = client;
    this.actors = List.copyOf(actors);
  }

  /** Returns the actor at {@code index}. */
  public Actor getActor(int index) {
    return actors.get(index);
  }

  /**
   * Blocks like {@link Actor#act}, and returns the number of steps that the actors may make in
   * total, which is at least 1.
   */
  public int awaitCredit() throws InterruptedException {
    return actors.get(0).isRealTime() ? 1 : actors.get(0).awaitCredit();
  }

  /**
   * Returns the action for each of {@code inputs}, which must be non-empty and have distinct
   * indices.
   */
  public List<Action> act(List<Input> inputs) throws InterruptedException {
    if (actors.get(0).isRealTime()) {
      return List.of(actors.get(0).act(inputs.get(0).observation(), inputs.get(0).allowed()));
    }
    Predictor policy = client.creditGate.awaitPolicy();
    Map<TrialAssignment, List<Integer>> positionsByArm = new LinkedHashMap<>();
    for (int position = 0; position < inputs.size(); position++) {
      Actor actor = actors.get(inputs.get(position).index());
      actor.discardPendingAction();
      positionsByArm
          .computeIfAbsent(actor.prepareStep(policy), any -> new ArrayList<>())
          .add(position);
    }
    Action[] actions = new Action[inputs.size()];
    int maxRows = Math.max(1, MAX_BATCH_ELEMENTS / inputs.get(0).observation().length);
    positionsByArm.forEach((arm, positions) -> {
      for (int from = 0; from < positions.size(); from += maxRows) {
        List<Integer> batch = positions.subList(from, Math.min(from + maxRows, positions.size()));
        selectActions(arm.selectPredictor(policy), arm, inputs, batch, actions);
      }
    });
    return Arrays.asList(actions);
  }

  /** Fills {@code actions} at {@code positions} of {@code inputs}, from one prediction. */
  private void selectActions(
      Predictor predictor,
      TrialAssignment arm,
      List<Input> inputs,
      List<Integer> positions,
      Action[] actions) {
    float[][] observations = new float[positions.size()][];
    float[][] states = new float[positions.size()][];
    for (int row = 0; row < observations.length; row++) {
      Input input = inputs.get(positions.get(row));
      observations[row] = input.observation();
      states[row] = actors.get(input.index()).getRecurrentState(predictor);
    }
    Predictor.Prediction prediction = predictor.predict(observations, states);
    for (int row = 0; row < observations.length; row++) {
      Input input = inputs.get(positions.get(row));
      actions[positions.get(row)] =
          actors
              .get(input.index())
              .selectAction(
                  new PredictedRow(prediction, row), arm, input.observation(), input.allowed());
    }
  }
}
