package dev.freshet.learning.control;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.learning.LearnerComponents;
import dev.freshet.learning.replay.PurgeResult;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.purge.PurgeRuleIndex;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/**
 * Removes the steps that a purge rule matches from every store. It retains each rule, because
 * matching steps may still be unread in the log or pending in the join.
 */
public final class StepPurger implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "purges";

  /** Full pages of rules are immutable, so a checkpoint writes only the rules after them. */
  private static final int RULES_PER_PAGE = 256;

  private final PurgeRuleIndex index = new PurgeRuleIndex();
  private long purgedSteps;

  /** Returns a view of the rules, oldest first. */
  public List<PurgeRule> getRules() {
    return index.getRules();
  }

  /** Returns the number of admitted steps that were removed, or were never stored. */
  public long getPurgedSteps() {
    return purgedSteps;
  }

  /** Returns whether an earlier purge covers a chunk that arrives now. */
  public boolean isPurged(Provenance chunk) {
    return index.matches(chunk);
  }

  /** Counts admitted steps that were not stored because of {@link #isPurged}. */
  public void countPurgedSteps(int stepCount) {
    purgedSteps += stepCount;
  }

  /** Applies and retains {@code rule}, and returns a description of its effect. */
  String purgeSteps(PurgeRule rule, LearnerComponents components) {
    index.addRule(rule);
    PurgeResult replay = components.replay().purgeSteps(rule);
    PurgeResult validation = components.validationSet().purgeSteps(rule);
    components
        .admission()
        .getSessions()
        .values()
        .forEach(session -> session.remapSteps(replay, validation));
    // A buffer that tracks items already refuses to sample when it has too few steps.
    if (replay.removedSteps() > 0 && !components.config().replay().tracksItems()) {
      components.rateLimiter().onStepsPurged(components.replay().size());
    }
    long removedSteps = replay.removedSteps() + validation.removedSteps();
    long uncheckedSteps = replay.uncheckedSteps() + validation.uncheckedSteps();
    purgedSteps += removedSteps;
    return String.format(Locale.ROOT, "purged %,d stored steps", removedSteps)
        + (uncheckedSteps == 0
            ? ""
            : String.format(
                Locale.ROOT,
                ", and could not check %,d steps from a checkpoint of an earlier release",
                uncheckedSteps));
  }

  @Override
  public void saveState(Snapshot snapshot) {
    List<PurgeRule> rules = index.getRules();
    if (rules.isEmpty()) {
      return;
    }
    int pageCount = rules.size() / RULES_PER_PAGE;
    for (int page = 0; page < pageCount; page++) {
      int firstRule = page * RULES_PER_PAGE;
      snapshot
          .pages()
          .put(getPageName(page), () -> encodeRules(firstRule, firstRule + RULES_PER_PAGE));
    }
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(purgedSteps);
          out.writeInt(pageCount);
          Snapshot.writeBytes(out, encodeRules(pageCount * RULES_PER_PAGE, rules.size()));
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    if (!snapshot.sections().containsKey(SECTION)) {
      return;
    }
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          purgedSteps = in.readLong();
          int pageCount = in.readInt();
          for (int page = 0; page < pageCount; page++) {
            addEncodedRules(snapshot.getPage(getPageName(page)).get());
          }
          addEncodedRules(Snapshot.readBytes(in));
        });
  }

  private byte[] encodeRules(int fromIndex, int toIndex) {
    return index.getRules().subList(fromIndex, toIndex).stream()
        .map(PurgeRule::toText)
        .collect(Collectors.joining("\n"))
        .getBytes(UTF_8);
  }

  private void addEncodedRules(byte[] encoded) {
    new String(encoded, UTF_8).lines().map(PurgeRule::parse).forEach(index::addRule);
  }

  private static String getPageName(int page) {
    return SECTION + "/" + page;
  }
}
