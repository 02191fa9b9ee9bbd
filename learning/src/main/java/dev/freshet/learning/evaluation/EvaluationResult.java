package dev.freshet.learning.evaluation;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.Sha256;
import java.util.HexFormat;

/**
 * The argument of an {@code EVALUATED} command. Its text form is persisted in journals and
 * checkpoints.
 *
 * @param policyDigest identifies the evaluated policy file. A version number does not, because a
 *     restored learner can reach the same number with other weights.
 * @param episodes the number of episodes that {@code meanReturn} covers
 * @param meanReturn their mean return
 * @param score an outlier-resistant mean return, by which versions are ranked
 * @param confirmedReturn the target that the policy was confirmed to meet, or NaN
 * @param successRate the fraction of the episodes that reported success, or NaN if none reported an
 *     outcome
 */
public record EvaluationResult(
    String policyDigest,
    int episodes,
    double meanReturn,
    double score,
    double confirmedReturn,
    double successRate) {
  /** Returns the {@link #policyDigest} of an encoded policy file. */
  public static String computeDigest(byte[] policyBytes) {
    return HexFormat.of().formatHex(Sha256.createDigest().digest(policyBytes));
  }

  /** Returns whether the policy met {@code stop.mean_return} on fresh episodes. */
  public boolean isConfirmed() {
    return !Double.isNaN(confirmedReturn);
  }

  /** Returns the text that {@link #parse} reads. */
  public String toArgument() {
    return policyDigest
        + " "
        + episodes
        + " "
        + meanReturn
        + " "
        + score
        + " "
        + confirmedReturn
        + (Double.isNaN(successRate) ? "" : " " + successRate);
  }

  /** Throws {@link InputException} if {@code argument} is malformed. */
  static EvaluationResult parse(String argument) {
    String[] fields = argument.split(" ", -1);
    try {
      return new EvaluationResult(
          fields[0],
          Integer.parseInt(fields[1]),
          Double.parseDouble(fields[2]),
          Double.parseDouble(fields[3]),
          Double.parseDouble(fields[4]),
          fields.length > 5 ? Double.parseDouble(fields[5]) : Double.NaN);
    } catch (NumberFormatException | IndexOutOfBoundsException e) {
      throw new InputException("invalid evaluation result " + InputException.quote(argument), e);
    }
  }
}
