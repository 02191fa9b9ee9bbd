package dev.freshet.recordings;

import dev.freshet.client.Topics;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.wire.Command;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Reads the purges topic. Each record is a PURGE command whose argument is a rule that a learner
 * applied.
 */
public final class PurgeHistory {
  private record PolicyRule(String policy, PurgeRule rule) {}

  private PurgeHistory() {}

  /**
   * Returns the rules of each policy, oldest first, or an empty map if {@code transitionsTopic} has
   * no purges topic.
   *
   * @throws InputException if the topic holds a record that is not a rule
   */
  public static Map<String, List<PurgeRule>> readRules(
      LogReader.Address address, String transitionsTopic) {
    String topic = Topics.findPurgesTopic(transitionsTopic).orElse(null);
    if (topic == null) {
      return Map.of();
    }
    // As after compaction, the last record of a key wins, and a null value deletes the key.
    Map<String, PolicyRule> rulesByKey = new LinkedHashMap<>();
    try (LogReader log = address.open()) {
      for (OffsetRange range : log.getOffsetRanges(topic)) {
        log.readRange(topic, range)
            .forEach(record -> {
              rulesByKey.remove(record.key());
              if (record.value().length > 0) {
                rulesByKey.put(record.key(), decodeRule(record, topic));
              }
            });
      }
    }
    return rulesByKey.values().stream()
        .collect(
            Collectors.groupingBy(
                PolicyRule::policy, Collectors.mapping(PolicyRule::rule, Collectors.toList())));
  }

  private static PolicyRule decodeRule(StoredRecord record, String topic) {
    try {
      Command command = AvroCodec.COMMAND.decode(record.value());
      return new PolicyRule(command.getPolicy(), PurgeRule.parse(command.getArgument()));
    } catch (InputException e) {
      throw new InputException(
          "offset %d of %s is not a purge rule, so purged steps cannot be identified: %s"
              .formatted(record.offset(), topic, e.getMessage()),
          e);
    }
  }
}
