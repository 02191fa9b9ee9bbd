package dev.freshet.learning.admission;

import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Optional;

/**
 * The limit on policy lag, and the flow control that keeps simulated actors within it.
 *
 * @param maxLag {@code staleness.max_lag}: a step with a higher policy lag is stale
 * @param flowControlLag the maximum policy lag that credits allow, if {@code actors.pace} sets one.
 *     If it is empty and flow control is enabled, credits cover about 100 ms of learner work.
 * @param flowControlDisabled whether {@code actors.pace} is {@code free}
 */
public record StalenessConfig(
    Optional<Long> maxLag, Optional<Long> flowControlLag, boolean flowControlDisabled) {
  private static final Setting<String> PACE_SETTING =
      Setting.matching(
          "auto|lockstep|free|\\d{1,6}", "auto, lockstep, free, or a number of versions");

  public static StalenessConfig read(Section root, Algorithm algorithm) {
    Optional<Long> maxLag =
        root.section("staleness")
            .get(
                "max_lag",
                Setting.count(0, Long.MAX_VALUE).orNone(),
                Optional.of(algorithm.maxLag()));
    String paceValue = root.section("actors").get("pace", PACE_SETTING, algorithm.pace());
    Optional<Long> flowControlLag =
        switch (paceValue) {
          case "auto", "free" -> Optional.empty();
          case "lockstep" -> Optional.of(0L);
          default ->
              Optional.of(Math.min(Long.parseLong(paceValue), maxLag.orElse(Long.MAX_VALUE)));
        };
    return new StalenessConfig(maxLag, flowControlLag, paceValue.equals("free"));
  }
}
