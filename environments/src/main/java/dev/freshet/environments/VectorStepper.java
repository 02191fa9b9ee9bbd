package dev.freshet.environments;

import dev.freshet.client.Actor;
import dev.freshet.client.VectorActor;
import dev.freshet.policy.Action;
import dev.freshet.schemas.ValueValidator;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/**
 * Runs the vector steps of one actor thread: one batched prediction and one environment call each.
 * A sub-environment whose episode has ended is reset during the next vector step.
 */
final class VectorStepper {
  private final ActorThread thread;
  private final VectorEnvironment environment;
  private final VectorActor actors;
  private final ValueValidator validator;
  private final boolean ignoresMasks;
  private final RandomGenerator random;

  /** The sub-environments that await an action, least recently stepped first. */
  private final List<VectorActor.Input> pendingInputs = new ArrayList<>();

  private final List<Integer> resetIndices = new ArrayList<>();

  VectorStepper(
      ActorThread thread,
      VectorEnvironment environment,
      VectorActor actors,
      ValueValidator validator,
      boolean ignoresMasks,
      RandomGenerator random) {
    this.thread = thread;
    this.environment = environment;
    this.actors = actors;
    this.validator = validator;
    this.ignoresMasks = ignoresMasks;
    this.random = random;
    IntStream.range(0, environment.size()).forEach(resetIndices::add);
  }

  /** Resets the sub-environments if none of them has an episode in progress. */
  void resetIfAllEnded() {
    if (pendingInputs.isEmpty()) {
      advanceEnvironment("reset", List.of());
    }
  }

  /** Blocks for credit, and returns the number of transitions that the next step should make. */
  int awaitStepCount() throws InterruptedException {
    int credit = actors.awaitCredit();
    return environment.isSynchronous()
        ? pendingInputs.size()
        : Math.min(credit, pendingInputs.size());
  }

  /** Makes and records {@code stepCount} transitions, at most {@link #awaitStepCount}. */
  void runStep(int stepCount) throws InterruptedException {
    List<VectorActor.Input> inputs = pendingInputs.subList(0, stepCount);
    List<Action> selected = actors.act(inputs);
    List<VectorEnvironment.IndexedAction> actions = new ArrayList<>(stepCount);
    for (int i = 0; i < stepCount; i++) {
      actions.add(
          new VectorEnvironment.IndexedAction(inputs.get(i).index(), selected.get(i).values()));
    }
    inputs.clear();
    advanceEnvironment("step", actions);
  }

  private void advanceEnvironment(
      String methodName, List<VectorEnvironment.IndexedAction> actions) {
    for (VectorEnvironment.Result result :
        thread.callEnvironment(
            methodName, () -> environment.advance(actions, resetIndices, random))) {
      VectorActor.Input input =
          new VectorActor.Input(
              result.index(), result.step().observation(), ignoresMasks ? null : result.allowed());
      if (result.isReset()) {
        resetIndices.remove(Integer.valueOf(result.index()));
        pendingInputs.add(input);
      } else if (recordTransition(result, input)) {
        pendingInputs.add(input);
      } else {
        resetIndices.add(result.index());
      }
    }
  }

  /** Returns whether the episode continues. */
  private boolean recordTransition(VectorEnvironment.Result result, VectorActor.Input next) {
    Environment.Step step = result.step();
    Actor actor = actors.getActor(result.index());
    // The policy cannot act on an invalid observation, as from a diverged simulation. The learner
    // counts and reports the step, and the episode ends.
    boolean truncated =
        step.truncated() || (!step.terminated() && !validator.isValid(step.observation()));
    result.episodeReturn().ifPresent(actor::setEpisodeReturn);
    if (step.endsEpisode()) {
      actor.setEpisodeInfo(result.episodeInfo());
    }
    actor.observe(
        step.reward(),
        step.observation(),
        step.terminated(),
        truncated,
        step.executed(),
        next.allowed());
    return !step.terminated() && !truncated;
  }
}
