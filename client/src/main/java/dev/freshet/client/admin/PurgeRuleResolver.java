package dev.freshet.client.admin;

import dev.freshet.client.Topics;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/** Converts criteria to a rule, with offsets in place of times, because a learner has no clock. */
final class PurgeRuleResolver {
  /** How many of the last records of each partition are searched for a decider's own time. */
  private static final int SEARCHED_DECISION_RECORDS = 10_000;

  /** A rule covers no later decision, so one wrong timestamp cannot ban its decider for long. */
  private static final Duration MAX_CLOCK_LEAD = Duration.ofMinutes(1);

  private final TopicInspector inspector;
  private final Topics topics;
  private final String policy;
  private final Instant now;

  PurgeRuleResolver(TopicInspector inspector, String policy, Instant now) {
    this.inspector = inspector;
    this.policy = policy;
    this.now = now;
    topics = inspector.getTopics();
  }

  /** Returns a rule for all steps so far. The learner sets the start for a rollback. */
  PurgeRule resolveAllSteps() {
    return new PurgeRule(
        Provenance.NO_NAME,
        Provenance.NO_NAME,
        List.of(),
        inspector.getEndOffsets(topics.transitions()),
        PurgeRule.NO_TIME,
        PurgeRule.NO_TIME,
        now.toEpochMilli());
  }

  PurgeRule resolveCriteria(PurgeCriteria criteria) {
    Optional<Long> sinceMillis = criteria.since().map(PurgeRuleResolver::toMillis);
    // A rule never covers steps after the command.
    Optional<Long> untilMillis =
        criteria.until().filter(now::isAfter).map(PurgeRuleResolver::toMillis);
    return new PurgeRule(
        criteria.actor().map(Provenance::hashName).orElse(Provenance.NO_NAME),
        criteria.id().map(Provenance::hashName).orElse(Provenance.NO_NAME),
        sinceMillis.map(millis -> resolveOffsets("--since", millis)).orElse(List.of()),
        untilMillis
            .map(millis -> resolveOffsets("--until", millis))
            .orElseGet(() -> inspector.getEndOffsets(topics.transitions())),
        sinceMillis.orElse(PurgeRule.NO_TIME),
        untilMillis.orElse(PurgeRule.NO_TIME),
        untilMillis.isPresent() ? PurgeRule.NO_TIME : findIssuedMillis(criteria));
  }

  /** The learner may still store steps whose records, and so whose times, Kafka has deleted. */
  private List<Long> resolveOffsets(String option, long millis) {
    List<Long> offsets = inspector.getOffsetsForTime(millis);
    List<Long> startOffsets = inspector.getStartOffsets(topics.transitions());
    List<Long> endOffsets = inspector.getEndOffsets(topics.transitions());
    for (int partition = 0; partition < offsets.size(); partition++) {
      long start = startOffsets.get(partition);
      if (start > 0 && offsets.get(partition) <= start && start < endOffsets.get(partition)) {
        throw new InputException(
            "%s %s is before the oldest record left in %s-%s, so the times of earlier steps are unknown; choose a later time, or select by --actor or --id alone"
                .formatted(option, Instant.ofEpochMilli(millis), topics.transitions(), partition));
      }
    }
    return offsets;
  }

  private static long toMillis(Instant time) {
    return Math.max(0, time.toEpochMilli());
  }

  /**
   * Returns the current time, or a time after the last decision of the named actor or id if that is
   * later. A pending decision is then covered even if its decider's clock is ahead of this one.
   */
  private long findIssuedMillis(PurgeCriteria criteria) {
    if ((criteria.actor().isEmpty() && criteria.id().isEmpty())
        || !inspector.listTopics().contains(topics.decisions())) {
      return now.toEpochMilli();
    }
    return inspector
        .findLastRecords(
            topics.decisions(),
            SEARCHED_DECISION_RECORDS,
            record -> isMatchingDecision(record.value(), criteria))
        .stream()
        .map(ConsumerRecord::value)
        .mapToLong(value ->
            Math.min(Chunk.decode(value).episode() + 1, now.plus(MAX_CLOCK_LEAD).toEpochMilli()))
        .reduce(now.toEpochMilli(), Math::max);
  }

  private boolean isMatchingDecision(byte @Nullable [] value, PurgeCriteria criteria) {
    if (value == null) {
      return false;
    }
    try {
      Chunk decision = Chunk.decode(value);
      return decision.origin().policy().equals(policy)
          && criteria.actor().map(decision.origin().actor()::equals).orElse(true)
          && (criteria.id().isEmpty() || criteria.id().equals(decision.label()));
    } catch (InputException e) {
      // The topic also holds rewards.
      return false;
    }
  }
}
