package dev.freshet.learning.rollout;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.RolloutSettings;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/**
 * Compares a candidate's outcomes with the stable version's, and may be consulted after each one. A
 * candidate must be better overall, and must not harm any one actor. Otherwise a source of poisoned
 * rewards could outvote the others, in favor of the version that learned its poison.
 */
public final class SequentialTest {
  /** Later actors share one comparison. */
  private static final int MAX_ACTORS = 64;

  private static final String OTHER_ACTORS = "(others)";

  final ArmComparison overall = new ArmComparison();
  private final Map<String, ArmComparison> byActor = new LinkedHashMap<>();

  /** Adds the reward of a decision or the return of an episode, and returns any conclusion. */
  public Optional<Verdict> addOutcome(
      String actor, boolean isCandidate, double outcome, RolloutSettings settings) {
    String key = byActor.size() < MAX_ACTORS || byActor.containsKey(actor) ? actor : OTHER_ACTORS;
    ArmComparison ofActor = byActor.computeIfAbsent(key, any -> new ArmComparison());
    overall.addOutcome(isCandidate, outcome);
    ofActor.addOutcome(isCandidate, outcome);
    // The candidate's arm limits the precision, so checking after its outcomes loses little.
    if (!isCandidate || overall.getMinCount() < settings.minSamples()) {
      return Optional.empty();
    }
    double difference = overall.getDifference();
    double radius = overall.getConfidenceRadius(settings.significance());
    if (difference + radius < 0) {
      return conclude(Verdict.Type.REJECTED, overall, "");
    }
    if (ofActor.getMinCount() >= settings.minSamples()
        && -ofActor.getDifference()
            > ofActor.getConfidenceRadius(settings.significance() / byActor.size())) {
      return conclude(Verdict.Type.REJECTED, ofActor, " for actor " + InputException.quote(key));
    }
    if (difference > radius && byActor.values().stream().noneMatch(this::appearsHarmed)) {
      return conclude(Verdict.Type.PASSED, overall, "");
    }
    // A candidate that appears clearly worse continues, so that it counts as rejected.
    double minImprovement = settings.minImprovement() * Math.abs(overall.stable.getMean());
    boolean isFutile = difference + radius <= minImprovement && difference >= -minImprovement;
    return isFutile || overall.candidate.getCount() >= settings.maxSamples()
        ? conclude(Verdict.Type.INCONCLUSIVE, overall, "")
        : Optional.empty();
  }

  /**
   * This only postpones a promotion, so weak evidence suffices. The threshold is above the expected
   * maximum of one standard normal variable for each actor.
   */
  private boolean appearsHarmed(ArmComparison ofActor) {
    return ofActor.getMinCount() > 0
        && -ofActor.getDifference()
            > Math.sqrt(2 * StrictMath.log(2.0 * byActor.size())) * ofActor.getStandardError();
  }

  private static Optional<Verdict> conclude(Verdict.Type type, ArmComparison arms, String scope) {
    return Optional.of(
        new Verdict(
            type,
            String.format(
                Locale.ROOT,
                "its mean%s was %.4g over %,d outcomes, against the stable version's %.4g over %,d",
                scope,
                arms.candidate.getMean(),
                arms.candidate.getCount(),
                arms.stable.getMean(),
                arms.stable.getCount())));
  }

  void writeTo(DataOutput out) throws IOException {
    overall.writeTo(out);
    out.writeInt(byActor.size());
    for (Map.Entry<String, ArmComparison> entry : byActor.entrySet()) {
      out.writeUTF(entry.getKey());
      entry.getValue().writeTo(out);
    }
  }

  void readFrom(DataInput in) throws IOException {
    overall.readFrom(in);
    for (int count = in.readInt(); count > 0; count--) {
      byActor.computeIfAbsent(in.readUTF(), any -> new ArmComparison()).readFrom(in);
    }
  }
}
