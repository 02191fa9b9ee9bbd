package dev.freshet.learning.control;

import dev.freshet.learning.TrainableModel;
import dev.freshet.learning.replay.RateLimiter;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.rollout.RolloutController;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Verb;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Applies each control command once, and responds to it. */
public final class CommandHandler implements Saveable {
  /**
   * The deduplication window: a command resent after more than this many others is applied again.
   */
  static final int MAX_RESPONSES = 1024;

  /** Persisted in checkpoints. */
  private static final String SECTION = "steering";

  /**
   * After a crash a command is read again, possibly at another position among the chunks. These
   * commands have the same effect at any position, so their responses need not wait for a
   * checkpoint.
   */
  private static final Set<Verb> IDEMPOTENT_COMMANDS =
      EnumSet.of(Verb.PAUSE, Verb.COLLECT, Verb.RESUME, Verb.SET, Verb.UNPIN, Verb.FINISH);

  private final ConfigOverrides overrides;
  private final SavedModelRegistry savedModels;
  private final RolloutController rollout;
  private final StepPurger purger;
  private final Consumer<Answer> listener;
  private final SequencedMap<String, Answer> responsesById = new LinkedHashMap<>();

  /** RUNNING, PAUSED or COLLECTING. It is retained when a run ends and resumes. */
  private Mode trainingMode = Mode.RUNNING;

  /** RUNNING, FINISHING, STOPPED or ENDED. */
  private Mode lifecycleState = Mode.RUNNING;

  /** The {@code train} command whose updates are in progress. */
  private @Nullable Command activeTrainCommand;

  public CommandHandler(
      ConfigOverrides overrides,
      SavedModelRegistry savedModels,
      RolloutController rollout,
      StepPurger purger,
      Consumer<Answer> listener) {
    this.purger = purger;
    this.rollout = rollout;
    this.overrides = overrides;
    this.savedModels = savedModels;
    this.listener = listener;
  }

  public Mode getMode() {
    return lifecycleState == Mode.RUNNING ? trainingMode : lifecycleState;
  }

  /** Returns the retained responses, oldest first. */
  public List<Answer> getResponses() {
    return List.copyOf(responsesById.values());
  }

  public void applyCommand(Command command) {
    Answer previousResponse = responsesById.get(command.getId());
    if (previousResponse != null) {
      listener.accept(previousResponse);
      return;
    }
    if (activeTrainCommand != null && activeTrainCommand.getId().equals(command.getId())) {
      return;
    }
    String resultMessage;
    try {
      resultMessage = executeCommand(command);
    } catch (InputException e) {
      sendResponse(command, Outcome.REFUSED, String.valueOf(e.getMessage()));
      return;
    }
    getRateLimiter()
        .setPaused(
            trainingMode != Mode.RUNNING
                || lifecycleState == Mode.STOPPED
                || lifecycleState == Mode.ENDED);
    if (command.getVerb() != Verb.TRAIN) {
      sendResponse(command, Outcome.APPLIED, resultMessage);
    }
  }

  private String executeCommand(Command command) {
    String argument = command.getArgument();
    TrainableModel model = overrides.getLearnerComponents().model();
    return switch (command.getVerb()) {
      case PAUSE -> interruptAndSetModes(Mode.PAUSED, lifecycleState, "paused");
      case COLLECT ->
          interruptAndSetModes(Mode.COLLECTING, lifecycleState, "paused for collecting");
      case END -> interruptAndSetModes(trainingMode, Mode.ENDED, "ended");
      case FINISH ->
          interruptAndSetModes(
              trainingMode,
              lifecycleState == Mode.RUNNING ? Mode.FINISHING : lifecycleState,
              "told to finish");
      case STOP -> interruptAndSetModes(trainingMode, Mode.STOPPED, "stopped");
      case RESUME -> setLifecycleAndTrainingMode(Mode.RUNNING, Mode.RUNNING, "resumed");
      case START -> setLifecycleAndTrainingMode(trainingMode, Mode.RUNNING, "started");
      case CLAIM ->
          throw new InputException("CLAIM is a fencing record for the job, not a learner command");
      case EVALUATE, EVALUATED ->
          throw new IllegalArgumentException(command.getVerb() + " has no response");
      case PROMOTE -> "promoted version " + rollout.promoteVersion(argument).version();
      case PURGE -> purgeSteps(PurgeRule.parse(argument));
      case ROLLBACK_PURGE -> rollBackAndPurge(argument);
      case CHECKPOINT -> "took a checkpoint";
      case TRAIN -> startTraining(command);
      case SAVE -> "saved " + describeModel(savedModels.saveModel(argument, model));
      case DROP -> "dropped " + describeModel(savedModels.dropModel(argument));
      case PIN -> "pinned actors to " + describeModel(savedModels.pinModel(argument));
      case UNPIN -> {
        savedModels.unpinModel();
        yield "actors follow the learner";
      }
      case ROLLBACK -> rollBackTo(rollout.findModel(argument));
      case SET -> {
        overrides.applyOverride(argument);
        yield "set " + argument;
      }
    };
  }

  private String rollBackTo(SavedModel saved) {
    overrides.getLearnerComponents().model().rollBackTo(saved.modelState());
    rollout.onRollback(saved);
    return "rolled back to the parameters of " + describeModel(saved);
  }

  /**
   * {@code argument} is a saved version, optionally followed by a line with a rule that extends the
   * purge to steps that the learner has not received yet.
   */
  private String rollBackAndPurge(String argument) {
    String[] lines = argument.split("\n", 2);
    SavedModel saved = rollout.findModel(lines[0]);
    List<Long> startOffsets =
        saved
            .findNextOffsets()
            .orElseThrow(() ->
                new InputException(
                    describeModel(saved)
                        + " was saved by an earlier release, which did not record its log position; roll back without --purge, and then use purge --since"));
    PurgeRule rule = lines.length > 1 ? PurgeRule.parse(lines[1]) : PurgeRule.EMPTY;
    return rollBackTo(saved)
        + "; "
        + purgeSteps(rule.toRollbackRule(startOffsets, savedModels.getNextOffsets()));
  }

  private String purgeSteps(PurgeRule rule) {
    // Erasure requests can arrive more often than a trial ends, and one id hardly affects it.
    if (rule.idHash() == Provenance.NO_NAME) {
      rollout.cancelCandidate("steps were purged");
    }
    String message = purger.purgeSteps(rule, overrides.getLearnerComponents());
    if (getStoredSteps() < overrides.getLearnerComponents().config().replay().minSize()) {
      onReplayExhausted();
    }
    return message;
  }

  /** Returns the step count that {@code train} compares with {@code replay.min_size}. */
  private int getStoredSteps() {
    ReplayBuffer replay = overrides.getLearnerComponents().replay();
    return Math.max(replay.size(), replay.getExpertSize());
  }

  private static String describeModel(SavedModel saved) {
    return saved.name() + " (version " + saved.version() + ")";
  }

  private String setLifecycleAndTrainingMode(
      Mode newTrainingMode, Mode newLifecycleState, String message) {
    trainingMode = newTrainingMode;
    lifecycleState = newLifecycleState;
    return message;
  }

  private String interruptAndSetModes(
      Mode newTrainingMode, Mode newLifecycleState, String message) {
    long remainingUpdates = getRateLimiter().getRequestedUpdates();
    getRateLimiter().setRequestedUpdates(0);
    endTraining(
        Outcome.INTERRUPTED,
        "the run was " + message + " with " + remainingUpdates + " updates left");
    return setLifecycleAndTrainingMode(newTrainingMode, newLifecycleState, message);
  }

  private String startTraining(Command command) {
    String count = command.getArgument();
    int storedSteps = getStoredSteps();
    int minSize = overrides.getLearnerComponents().config().replay().minSize();
    if (!count.matches("[1-9]\\d{0,14}")) {
      throw new InputException(
          "train expects a positive integer number of updates, not " + InputException.quote(count));
    }
    if (storedSteps < minSize) {
      throw new InputException(
          "the replay buffer holds "
              + storedSteps
              + " steps, but train requires replay.min_size="
              + minSize);
    }
    if (activeTrainCommand != null) {
      throw new InputException(
          "an earlier train command has "
              + getRateLimiter().getRequestedUpdates()
              + " updates left; wait for it, or interrupt it with pause");
    }
    if (lifecycleState != Mode.RUNNING) {
      throw new InputException("the run has been stopped; resume it first");
    }
    getRateLimiter().setRequestedUpdates(Long.parseLong(count));
    activeTrainCommand = command;
    return "training";
  }

  /** Call after each update. */
  public void onUpdateCompleted() {
    if (activeTrainCommand != null && getRateLimiter().getRequestedUpdates() == 0) {
      endTraining(Outcome.APPLIED, "made " + activeTrainCommand.getArgument() + " updates");
    }
  }

  /** Call when the replay buffer cannot fill a batch. */
  public void onReplayExhausted() {
    if (activeTrainCommand != null) {
      long remainingUpdates = getRateLimiter().getRequestedUpdates();
      getRateLimiter().setRequestedUpdates(0);
      endTraining(
          Outcome.INTERRUPTED,
          "too few fresh steps were left for the last " + remainingUpdates + " updates");
    }
  }

  private void endTraining(Outcome outcome, String message) {
    Command command = activeTrainCommand;
    activeTrainCommand = null;
    if (command != null) {
      sendResponse(command, outcome, message);
    }
  }

  private RateLimiter getRateLimiter() {
    return overrides.getLearnerComponents().rateLimiter();
  }

  private void sendResponse(Command command, Outcome outcome, String message) {
    Answer response =
        new Answer(
            command.getPolicy(),
            command.getId(),
            outcome,
            !IDEMPOTENT_COMMANDS.contains(command.getVerb()),
            overrides.getLearnerComponents().model().getVersion(),
            message);
    responsesById.put(command.getId(), response);
    if (responsesById.size() > MAX_RESPONSES) {
      responsesById.pollFirstEntry();
    }
    listener.accept(response);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeUTF(trainingMode.name());
          out.writeUTF(lifecycleState.name());
          Snapshot.writeBytes(
              out,
              activeTrainCommand == null
                  ? new byte[0]
                  : AvroCodec.COMMAND.encode(activeTrainCommand));
          out.writeInt(responsesById.size());
          for (Answer response : responsesById.values()) {
            Snapshot.writeBytes(out, AvroCodec.ANSWER.encode(response));
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          trainingMode = Mode.valueOf(in.readUTF());
          lifecycleState = Mode.valueOf(in.readUTF());
          byte[] command = Snapshot.readBytes(in);
          activeTrainCommand = command.length == 0 ? null : AvroCodec.COMMAND.decode(command);
          for (int count = in.readInt(); count > 0; count--) {
            Answer response = AvroCodec.ANSWER.decode(Snapshot.readBytes(in));
            responsesById.put(response.getId(), response);
          }
        });
  }
}
