package dev.freshet.client.admin;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.NullNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.EvaluationSummary;
import dev.freshet.schemas.wire.RolloutStatus;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Formats evaluation results and the state of a canary rollout. The JSON keys are public. */
public final class ReleaseFormatter {
  private ReleaseFormatter() {}

  /** Returns JSON null for a null {@code evaluation}. */
  public static JsonNode toJson(@Nullable EvaluationSummary evaluation) {
    if (evaluation == null) {
      return NullNode.getInstance();
    }
    ObjectNode json =
        JsonNodeFactory.instance
            .objectNode()
            .put("version", evaluation.getVersion())
            .put("episodes", evaluation.getEpisodes())
            .put("mean_return", evaluation.getMeanReturn());
    return evaluation.getSuccessRate() == null
        ? json
        : json.put("success_rate", evaluation.getSuccessRate());
  }

  /** Returns JSON null for a null {@code rollout}. */
  public static JsonNode toJson(@Nullable RolloutStatus rollout) {
    return rollout == null
        ? NullNode.getInstance()
        : JsonNodeFactory.instance
            .objectNode()
            .put("stable_version", rollout.getStableVersion())
            .put("candidate_version", rollout.getCandidateVersion())
            .put("promotions", rollout.getPromotions())
            .put("rejections", rollout.getRejections())
            .put("inconclusive", rollout.getInconclusive())
            .put("rollbacks", rollout.getRollbacks())
            .put("screening", rollout.getScreening())
            .put("stable_samples", rollout.getStableSamples())
            .put("candidate_samples", rollout.getCandidateSamples())
            .put("stable_mean", rollout.getStableMean())
            .put("candidate_mean", rollout.getCandidateMean())
            .put("last_event", rollout.getLastEvent());
  }

  /** Returns text such as "version 900 averaged 475.0 over 30 greedy episodes". */
  public static String formatEvaluation(EvaluationSummary evaluation) {
    return String.format(
        Locale.ROOT,
        "version %d averaged %.5g over %,d greedy episodes%s",
        evaluation.getVersion(),
        evaluation.getMeanReturn(),
        evaluation.getEpisodes(),
        evaluation.getSuccessRate() == null
            ? ""
            : String.format(
                Locale.ROOT, " (success rate %.0f%%)", 100 * evaluation.getSuccessRate()));
  }

  /** Returns the versions and counts on one line, and how the last candidate ended on another. */
  public static String formatRollout(RolloutStatus rollout) {
    String candidate = "no candidate";
    if (rollout.getCandidateVersion() != null) {
      candidate =
          "candidate "
              + rollout.getCandidateVersion()
              + (rollout.getScreening()
                  ? " in screening"
                  : String.format(
                      Locale.ROOT, " with %,d outcomes", rollout.getCandidateSamples()));
    }
    return String.format(
        Locale.ROOT,
        "rollout: stable version %d, %s; %,d promoted, %,d rejected, %,d inconclusive%s",
        rollout.getStableVersion(),
        candidate,
        rollout.getPromotions(),
        rollout.getRejections(),
        rollout.getInconclusive(),
        rollout.getLastEvent().isEmpty()
            ? ""
            : System.lineSeparator()
                + "rollout: "
                + InputException.stripControlCharacters(rollout.getLastEvent()));
  }
}
