package dev.freshet.learning.rollout;

import static java.util.Objects.requireNonNull;

import dev.freshet.learning.LearnerComponents;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.control.SavedModel;
import dev.freshet.learning.control.SavedModelRegistry;
import dev.freshet.policy.format.Canary;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.config.RolloutSettings;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.RolloutStatus;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the stable version under {@code rollout.strategy: canary}, starts a trial for each
 * candidate, and acts on its verdict.
 */
public final class RolloutController implements Saveable {
  /** Persisted in checkpoints. It is absent while the strategy is {@code latest}. */
  private static final String SECTION = "rollout";

  private static final String STABLE_NAME = "stable";
  private static final String CANDIDATE_NAME = "candidate";

  private final Supplier<LearnerComponents> components;
  private final SavedModelRegistry savedModels;
  private @Nullable SavedModel stable;
  private @Nullable CanaryTrial trial;

  /** The learner's version from which {@code rollout.interval} is counted. */
  private long intervalStart;

  private long promotions;
  private long rejections;
  private long inconclusiveTrials;
  private long rollbacks;
  private long consecutiveRejections;
  private String lastEvent = "";

  /** Not checkpointed, because a restored learner always publishes. */
  private long revision;

  public RolloutController(Supplier<LearnerComponents> components, SavedModelRegistry savedModels) {
    this.components = components;
    this.savedModels = savedModels;
  }

  private RolloutSettings getSettings() {
    return components.get().config().general().rollout();
  }

  private long getLearnerVersion() {
    return components.get().model().getVersion();
  }

  /** Returns empty while the strategy is {@code latest}. */
  public Optional<SavedModel> getStableModel() {
    return Optional.ofNullable(stable);
  }

  /** Returns a number that changes whenever the result of {@link #attachCandidate} does. */
  public long getRevision() {
    return revision;
  }

  /** Makes the learner's current version the stable one, without a trial. */
  public void reset() {
    clearState();
    advance();
  }

  private void clearState() {
    stable = null;
    trial = null;
    promotions = 0;
    rejections = 0;
    inconclusiveTrials = 0;
    rollbacks = 0;
    consecutiveRejections = 0;
    lastEvent = "";
  }

  /** Follows the config and any pin, and starts a trial if one is due. Call after each change. */
  public void advance() {
    RolloutSettings settings = getSettings();
    if (!settings.canary()) {
      if (stable != null) {
        clearState();
      }
    } else if (stable == null) {
      stable = savedModels.captureModel(STABLE_NAME, components.get().model());
      intervalStart = stable.version();
    } else if (savedModels.getPinnedModel().isPresent()) {
      cancelCandidate("actors were pinned");
    } else if (trial == null && getLearnerVersion() - intervalStart >= settings.interval()) {
      LearnerConfig config = components.get().config();
      // The learner has no runner for a TorchScript module, and screens only fixed actions.
      boolean screening =
          config.general().join().isPresent()
              && settings.screeningSamples() > 0
              && config.general().spaces().action() instanceof Space.Discrete
              && config.getTorchScriptFile().isEmpty();
      trial =
          new CanaryTrial(
              stable,
              savedModels.captureModel(CANDIDATE_NAME, components.get().model()),
              settings.traffic(),
              screening);
      intervalStart = getLearnerVersion();
      revision += screening ? 0 : 1;
    }
  }

  /** Takes a valid chunk that is not a duplicate. */
  public void recordChunk(Chunk chunk) {
    CanaryTrial current = trial;
    if (current == null || chunk.isDemonstration()) {
      return;
    }
    boolean wasScreening = current.isScreening();
    Optional<Verdict> verdict = current.addChunk(chunk, components.get().config().general());
    revision += wasScreening == current.isScreening() ? 0 : 1;
    verdict.ifPresent(result -> applyVerdict(current.candidate, result));
  }

  private void applyVerdict(SavedModel candidate, Verdict verdict) {
    switch (verdict.type()) {
      case PASSED -> promoteModel(candidate, verdict.reason());
      case REJECTED -> rejectCandidate(candidate, verdict.reason());
      case INCONCLUSIVE -> {
        inconclusiveTrials++;
        consecutiveRejections = 0;
        endTrial(candidate, "was inconclusive: " + verdict.reason());
      }
    }
  }

  private void promoteModel(SavedModel model, String reason) {
    stable = model.withName(STABLE_NAME);
    promotions++;
    consecutiveRejections = 0;
    endTrial(model, "was promoted: " + reason);
  }

  private void rejectCandidate(SavedModel candidate, String reason) {
    rejections++;
    consecutiveRejections++;
    endTrial(candidate, "was rejected: " + reason);
    if (getSettings()
        .rollbackAfter()
        .filter(limit -> consecutiveRejections % limit == 0)
        .isPresent()) {
      SavedModel target = requireNonNull(stable);
      components.get().model().rollBackTo(target.modelState());
      intervalStart = getLearnerVersion();
      rollbacks++;
      lastEvent += "; the learner was rolled back to version " + target.version();
    }
  }

  private void endTrial(SavedModel model, String event) {
    trial = null;
    lastEvent = "version " + model.version() + " " + event;
    revision++;
  }

  /** Ends any trial without a verdict, as when its evidence or its candidate may be poisoned. */
  public void cancelCandidate(String reason) {
    if (trial != null) {
      endTrial(trial.candidate, "was withdrawn, because " + reason);
      intervalStart = getLearnerVersion();
    }
  }

  /** Makes the version that a command rolled the learner back to the stable one. */
  public void onRollback(SavedModel target) {
    if (stable != null) {
      cancelCandidate("the learner was rolled back");
      stable = target.withName(STABLE_NAME);
      intervalStart = getLearnerVersion();
      consecutiveRejections = 0;
    }
  }

  /** Returns the stable version, the candidate or the saved model with this name or number. */
  public SavedModel findModel(String nameOrVersion) {
    return savedModels.findModel(
        nameOrVersion,
        Stream.concat(
                getStableModel().stream(),
                Optional.ofNullable(trial).map(current -> current.candidate).stream())
            .toList());
  }

  /** Makes a version stable without a verdict, and returns it. */
  public SavedModel promoteVersion(String nameOrVersion) {
    if (stable == null) {
      throw new InputException(
          "promote requires rollout.strategy=canary, but it is latest; use pin to keep actors on a version");
    }
    SavedModel model = findModel(nameOrVersion);
    promoteModel(model, "a command requested it");
    // A version is never its own candidate.
    intervalStart = Math.max(intervalStart, model.version());
    return model;
  }

  /** Returns the record for the weights topic: {@code servingPolicy}, and any candidate. */
  public byte[] attachCandidate(byte[] servingPolicy, boolean offersTraffic) {
    if (stable == null) {
      return servingPolicy;
    }
    PolicyFile serving = PolicyFile.decode(servingPolicy);
    // An idle canary keeps the set of tensors constant, which servers of the first release require.
    Canary canary =
        trial == null || trial.isScreening() || !offersTraffic
            ? new Canary(0, 0, serving)
            : new Canary(trial.id, trial.traffic, PolicyFile.decode(trial.candidate.policyBytes()));
    return serving.withCanary(canary).encode();
  }

  public void fillProgress(Progress progress) {
    if (stable == null) {
      return;
    }
    RolloutStatus status = new RolloutStatus();
    status.setStableVersion(stable.version());
    status.setPromotions(promotions);
    status.setRejections(rejections);
    status.setInconclusive(inconclusiveTrials);
    status.setRollbacks(rollbacks);
    status.setConsecutiveRejections(consecutiveRejections);
    status.setLastEvent(lastEvent);
    if (trial != null) {
      trial.fillStatus(status);
    }
    progress.setRollout(status);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    SavedModel stableModel = stable;
    if (stableModel == null) {
      return;
    }
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(intervalStart);
          out.writeLong(promotions);
          out.writeLong(rejections);
          out.writeLong(inconclusiveTrials);
          out.writeLong(rollbacks);
          out.writeLong(consecutiveRejections);
          out.writeUTF(lastEvent);
          stableModel.writeTo(out, snapshot, SECTION);
          out.writeBoolean(trial != null);
          if (trial != null) {
            trial.candidate.writeTo(out, snapshot, SECTION);
            out.writeDouble(trial.traffic);
            trial.writeTo(out);
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    clearState();
    if (!snapshot.sections().containsKey(SECTION)) {
      return;
    }
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          intervalStart = in.readLong();
          promotions = in.readLong();
          rejections = in.readLong();
          inconclusiveTrials = in.readLong();
          rollbacks = in.readLong();
          consecutiveRejections = in.readLong();
          lastEvent = in.readUTF();
          stable = SavedModel.readFrom(in, snapshot, SECTION);
          if (in.readBoolean()) {
            trial =
                new CanaryTrial(
                    stable, SavedModel.readFrom(in, snapshot, SECTION), in.readDouble(), false);
            trial.readFrom(in);
          }
        });
  }
}
