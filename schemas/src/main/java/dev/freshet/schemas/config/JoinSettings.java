package dev.freshet.schemas.config;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.Spaces;
import java.io.Serializable;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The {@code join} section.
 *
 * @param window the maximum time from a decision to its reward, in milliseconds
 * @param grace the additional time that either record may take to reach Kafka, in milliseconds
 * @param defaultReward the reward of a decision that receives none
 * @param sum whether to sum all rewards of a decision, or use only the first
 * @param onDisk whether the join's state is outside the heap
 * @param decisions the existing topic of decisions, or null for Freshet's own decisions topic
 * @param rewards the existing topic of rewards, or null for Freshet's own decisions topic
 */
public record JoinSettings(
    long window,
    long grace,
    double defaultReward,
    boolean sum,
    boolean onDisk,
    @Nullable SourceSettings decisions,
    @Nullable SourceSettings rewards)
    implements Serializable {
  private static final Duration DEFAULT_GRACE_PERIOD = Duration.ofSeconds(30);
  private static final Setting<String> AGGREGATE = Setting.oneOf(List.of("sum", "first"));
  private static final Setting<String> STORAGE = Setting.oneOf(List.of("heap", "disk"));
  private static final String DECISIONS_KEY = "decisions";
  private static final String REWARDS_KEY = "rewards";

  /** Creates the settings of a join that reads only Freshet's own decisions topic. */
  public JoinSettings(long window, long grace, double defaultReward, boolean sum) {
    this(window, grace, defaultReward, sum, false, null, null);
  }

  static JoinSettings read(Section section, Spaces spaces) {
    Duration window = section.get("window", Setting.DURATION, Duration.ofMinutes(10));
    Duration grace =
        section.get(
            "grace", Setting.DURATION, Collections.min(List.of(window, DEFAULT_GRACE_PERIOD)));
    double defaultReward = section.get("default_reward", Setting.NUMBER, 0.0);
    SourceSettings decisions =
        section.has(DECISIONS_KEY)
            ? SourceSettings.read(
                section.section(DECISIONS_KEY),
                spaces,
                List.of("id", "obs", "action", "probability"),
                List.of("time", "version"))
            : null;
    SourceSettings rewards = null;
    String aggregate;
    if (section.getMappingKeys().contains(REWARDS_KEY)) {
      Section rewardsSection = section.section(REWARDS_KEY);
      rewards =
          SourceSettings.read(
              rewardsSection,
              spaces,
              List.of("id", "reward"),
              CandidateSpace.fromActionSpace(spaces.action()).isPresent()
                  ? List.of("time", "event_id", "position")
                  : List.of("time", "event_id"));
      aggregate = rewardsSection.get("aggregate", AGGREGATE, "sum");
    } else {
      aggregate = section.get(REWARDS_KEY, AGGREGATE, "sum");
    }
    if (decisions != null && rewards != null && decisions.topic().equals(rewards.topic())) {
      validateSharedTopic(section.section(DECISIONS_KEY), decisions, rewards);
    }
    return new JoinSettings(
        window.toMillis(),
        grace.toMillis(),
        defaultReward,
        aggregate.equals("sum"),
        section.get("storage", STORAGE, "heap").equals("disk"),
        decisions,
        rewards);
  }

  private static void validateSharedTopic(
      Section section, SourceSettings decisions, SourceSettings rewards) {
    String reason = ", because join.rewards names the same topic";
    if (decisions.where().isEmpty()) {
      throw section.error(
          "where", "is required" + reason + "; select the decisions, as in {type: decision}");
    }
    if (decisions.startsAtLatest() != rewards.startsAtLatest()) {
      throw section.error("start", "must equal join.rewards.start" + reason);
    }
  }

  /** Returns the time from a decision to its finalization. */
  public long getFinalizationDelayMillis() {
    return window + grace;
  }

  /** Returns whether the join reads any existing topic. */
  public boolean isMapped() {
    return decisions != null || rewards != null;
  }

  /** Returns the existing topics that the join reads. */
  public List<SourceSettings> getSources() {
    return Stream.of(decisions, rewards).filter(Objects::nonNull).toList();
  }

  /**
   * Returns the distinct topics that the join reads, given Freshet's own {@code decisionsTopic}.
   */
  public List<String> getTopics(String decisionsTopic) {
    return Stream.of(decisions, rewards)
        .map(source -> source == null ? decisionsTopic : source.topic())
        .distinct()
        .toList();
  }
}
