package dev.freshet.schemas.purge;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A set of purge rules. The time to match a chunk does not depend on the number of rules for other
 * ids or actors.
 */
public final class PurgeRuleIndex {
  private final List<PurgeRule> rules = new ArrayList<>();

  /** By the hash of a rule's id, or else of its actor, or else {@link Provenance#NO_NAME}. */
  private final Map<Long, List<PurgeRule>> rulesByName = new HashMap<>();

  /** Adds {@code rule}, unless the index contains it. */
  public void addRule(PurgeRule rule) {
    if (!containsRule(rule)) {
      rules.add(rule);
      rulesByName.computeIfAbsent(getKey(rule), any -> new ArrayList<>(1)).add(rule);
    }
  }

  public boolean containsRule(PurgeRule rule) {
    return rulesByName.getOrDefault(getKey(rule), List.of()).contains(rule);
  }

  private static long getKey(PurgeRule rule) {
    return rule.idHash() == Provenance.NO_NAME ? rule.actorHash() : rule.idHash();
  }

  /** Returns a view of the rules, oldest first. */
  public List<PurgeRule> getRules() {
    return Collections.unmodifiableList(rules);
  }

  /** Returns whether any rule matches {@code chunk}. */
  public boolean matches(Provenance chunk) {
    return !rules.isEmpty()
        && (matchesUnderKey(Provenance.NO_NAME, chunk)
            || matchesUnderKey(chunk.actorHash(), chunk)
            || (chunk.idHash() != Provenance.NO_NAME && matchesUnderKey(chunk.idHash(), chunk)));
  }

  private boolean matchesUnderKey(long key, Provenance chunk) {
    for (PurgeRule rule : rulesByName.getOrDefault(key, List.of())) {
      if (rule.matches(chunk)) {
        return true;
      }
    }
    return false;
  }
}
