package dev.freshet.client.admin;

import dev.freshet.schemas.wire.JoinCounts;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import org.apache.avro.Schema;

/** Names and formats the reward join's counters for summaries and metrics. */
public final class JoinCountsFormatter {
  /** The getter of each counter, by its public JSON key and metric name. */
  public static final Map<String, Function<JoinCounts, Number>> FIELDS = createFields();

  private JoinCountsFormatter() {}

  private static Map<String, Function<JoinCounts, Number>> createFields() {
    Map<String, Function<JoinCounts, Number>> fields = new LinkedHashMap<>();
    for (Schema.Field field : JoinCounts.getClassSchema().getFields()) {
      fields.put(
          field.name().replace("meanReward", "mean_reward"),
          counts -> (Number) counts.get(field.pos()));
    }
    return Collections.unmodifiableMap(fields);
  }

  public static String format(JoinCounts counts) {
    return String.format(
        Locale.ROOT,
        "decisions: %,d = %,d pending + %,d joined + %,d defaulted + %,d repeated + %,d overdue, with a recent mean reward of %.4g%nrewards: %,d = %,d waiting + %,d matched + %,d surplus + %,d late + %,d orphaned%s",
        counts.getDecisions(),
        counts.getPending(),
        counts.getJoined(),
        counts.getDefaulted(),
        counts.getRepeated(),
        counts.getOverdue(),
        counts.getMeanReward(),
        counts.getRewards(),
        counts.getWaiting(),
        counts.getMatched(),
        counts.getSurplus(),
        counts.getLate(),
        counts.getOrphaned(),
        counts.getRefused() == 0
            ? ""
            : "; "
                + counts.getRefused()
                + " other records were rejected; \"freshet dead-letters\" lists the reasons");
  }
}
