package dev.freshet.learning.evaluation;

import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.EvaluationSummary;
import dev.freshet.schemas.wire.Progress;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Holds the version that is being evaluated, and the latest, best and confirmed versions with their
 * results. Nothing here affects the parameters.
 */
public final class EvaluationRegistry implements Saveable {
  /** The argument of a {@code START} command whose sender runs an evaluator. */
  public static final String START_ARGUMENT = "evaluated";

  /** Persisted in checkpoints. It is absent until an evaluator attaches. */
  private static final String SECTION = "evaluation";

  /** The names are persisted in checkpoints. */
  private enum Role {
    PENDING,
    LATEST,
    BEST,
    CONFIRMED
  }

  /** A version and its encoded policy file. {@code result} is null until it has been evaluated. */
  public record FrozenPolicy(long version, byte[] policyBytes, @Nullable EvaluationResult result) {}

  private final Map<Role, FrozenPolicy> policies = new EnumMap<>(Role.class);
  private boolean hasEvaluator;
  private long evaluationCount;

  /** Whether the last version was frozen after the run ended, and nothing has changed since. */
  private boolean frozenAtEnd;

  /** Makes evaluations, and no longer training episodes, decide whether the run is solved. */
  public void attachEvaluator() {
    hasEvaluator = true;
  }

  /** Freezes a version for evaluation, and abandons any that is pending. */
  public void freezePolicy(long version, byte[] policyBytes, boolean runEnded) {
    attachEvaluator();
    policies.put(Role.PENDING, new FrozenPolicy(version, policyBytes, null));
    frozenAtEnd = runEnded;
  }

  /** Call for each command that may change the serving policy. */
  public void invalidateFinalEvaluation() {
    frozenAtEnd = false;
  }

  /** Records the pending version's result. Any other {@code argument} is ignored. */
  public void recordResult(String argument) {
    EvaluationResult result;
    try {
      result = EvaluationResult.parse(argument);
    } catch (InputException e) {
      // A malformed command must not stop the job, and this one has no response.
      return;
    }
    FrozenPolicy pending = policies.get(Role.PENDING);
    if (pending == null
        || !EvaluationResult.computeDigest(pending.policyBytes()).equals(result.policyDigest())) {
      return;
    }
    FrozenPolicy evaluated = new FrozenPolicy(pending.version(), pending.policyBytes(), result);
    policies.remove(Role.PENDING);
    policies.put(Role.LATEST, new FrozenPolicy(pending.version(), new byte[0], result));
    evaluationCount++;
    if (result.isConfirmed()) {
      policies.put(Role.CONFIRMED, evaluated);
    }
    // A confirmation has more episodes, so it outranks a higher score that may have been luck.
    if (result.isConfirmed()
        || getBestPolicy().filter(best -> getResult(best).score() > result.score()).isEmpty()) {
      policies.put(Role.BEST, evaluated);
    }
  }

  private static EvaluationResult getResult(FrozenPolicy policy) {
    return requireNonNull(policy.result());
  }

  public long getEvaluationCount() {
    return evaluationCount;
  }

  /** Returns the version that awaits its result, or null. */
  public @Nullable FrozenPolicy getPendingPolicy() {
    return policies.get(Role.PENDING);
  }

  public Optional<FrozenPolicy> getBestPolicy() {
    return Optional.ofNullable(policies.get(Role.BEST));
  }

  /** Returns the version that was confirmed to meet the config's {@code stop.mean_return}. */
  public Optional<FrozenPolicy> findSolvingPolicy(Config config) {
    double target = config.stop().meanReturn().orElse(Double.NaN);
    return Optional.ofNullable(policies.get(Role.CONFIRMED))
        .filter(policy ->
            config.evaluation().isPresent() && getResult(policy).confirmedReturn() >= target);
  }

  /** Sets {@code progress.evaluation}. */
  public void fillProgress(Progress progress, Config config, boolean runEnded) {
    if (!hasEvaluator || config.evaluation().isEmpty()) {
      return;
    }
    Optional<FrozenPolicy> solving = findSolvingPolicy(config);
    Optional<FrozenPolicy> latest = Optional.ofNullable(policies.get(Role.LATEST));
    Optional<FrozenPolicy> serving =
        solving.or(() -> latest.filter(any -> frozenAtEnd && getPendingPolicy() == null));
    progress.setEvaluation(
        new EvaluationStatus(
            evaluationCount,
            solving.isPresent(),
            toSummary(latest),
            toSummary(getBestPolicy()),
            toSummary(serving.filter(any -> runEnded))));
  }

  private static @Nullable EvaluationSummary toSummary(Optional<FrozenPolicy> policy) {
    return policy
        .map(frozen -> {
          EvaluationResult result = getResult(frozen);
          return new EvaluationSummary(
              frozen.version(),
              result.episodes(),
              result.meanReturn(),
              Double.isFinite(result.successRate()) ? result.successRate() : null);
        })
        .orElse(null);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    if (!hasEvaluator) {
      return;
    }
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(evaluationCount);
          out.writeBoolean(frozenAtEnd);
          out.writeInt(policies.size());
          for (Map.Entry<Role, FrozenPolicy> entry : policies.entrySet()) {
            EvaluationResult result = entry.getValue().result();
            out.writeUTF(entry.getKey().name());
            out.writeLong(entry.getValue().version());
            out.writeUTF(result == null ? "" : result.toArgument());
            snapshot.sections().put(SECTION + "/" + entry.getKey(), entry.getValue().policyBytes());
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    hasEvaluator = snapshot.sections().containsKey(SECTION);
    if (!hasEvaluator) {
      return;
    }
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          evaluationCount = in.readLong();
          frozenAtEnd = in.readBoolean();
          for (int count = in.readInt(); count > 0; count--) {
            Role role = Role.valueOf(in.readUTF());
            long version = in.readLong();
            String result = in.readUTF();
            policies.put(
                role,
                new FrozenPolicy(
                    version,
                    snapshot.getSection(SECTION + "/" + role),
                    result.isEmpty() ? null : EvaluationResult.parse(result)));
          }
        });
  }
}
