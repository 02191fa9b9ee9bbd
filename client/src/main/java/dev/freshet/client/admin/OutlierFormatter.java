package dev.freshet.client.admin;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.Outlier;
import dev.freshet.schemas.wire.OutlierReport;
import dev.freshet.schemas.wire.Progress;
import java.util.List;
import java.util.Optional;

/** Formats the outliers that a learner reports, as a warning and as JSON. */
public final class OutlierFormatter {
  private OutlierFormatter() {}

  /** Returns a warning that names the most extreme outlier, or empty if there is none. */
  public static Optional<String> formatWarning(Progress progress) {
    return Optional.ofNullable(progress.getOutliers())
        .map(report ->
            (report.getCount() == 1 ? "1 outlier was" : report.getCount() + " outliers were")
                + " held back"
                + report.getExamples().stream()
                    .findFirst()
                    .map(OutlierFormatter::formatExample)
                    .orElse("")
                + "; a value that recurs is accepted, and algorithm.clip_outliers=false accepts all");
  }

  private static String formatExample(Outlier outlier) {
    return ": %s=%s in episode %s from %s is far outside the recurring values, %s to %s, and %s"
        .formatted(
            InputException.stripControlCharacters(outlier.getColumn()),
            outlier.getValue(),
            InputException.quote(outlier.getEpisode()),
            InputException.quote(outlier.getActor()),
            outlier.getLow(),
            outlier.getHigh(),
            outlier.getReplacement() == null
                ? "is omitted from the mean return"
                : "is trained on as " + outlier.getReplacement());
  }

  /** Returns the {@code outliers} object of the summary and status JSON. */
  public static ObjectNode toJson(Progress progress) {
    OutlierReport report =
        Optional.ofNullable(progress.getOutliers()).orElse(new OutlierReport(0L, List.of()));
    ObjectNode json = JsonNodeFactory.instance.objectNode().put("count", report.getCount());
    ArrayNode examples = json.putArray("examples");
    for (Outlier outlier : report.getExamples()) {
      examples
          .addObject()
          .put("column", outlier.getColumn())
          .put("value", outlier.getValue())
          .put("replacement", outlier.getReplacement())
          .put("low", outlier.getLow())
          .put("high", outlier.getHigh())
          .put("actor", outlier.getActor())
          .put("episode", outlier.getEpisode())
          .put("step", outlier.getStep());
    }
    return json;
  }
}
