package dev.freshet.schemas.purge;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.schemas.InputException;
import java.io.Serializable;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Selects chunks by their {@link Provenance}, without reading a clock. A chunk must match the
 * actor, the id and the offset range of its partition. A joined decision reaches the log long after
 * it was made, so its decision time takes the place of each offset bound that has a time.
 *
 * @param actorHash the hash of the actor's name, or {@link Provenance#NO_NAME} for any actor
 * @param idHash the hash of the label, or {@link Provenance#NO_NAME} for any label or none
 * @param startOffsets the first offset, by partition; 0 beyond the end of the list
 * @param endOffsets the exclusive end offset, by partition; 0 beyond the end of the list
 * @param sinceMillis the first decision time, or {@link #NO_TIME}
 * @param untilMillis the exclusive end of the decision times, or {@link #NO_TIME}
 * @param issuedMillis the time of the command, or {@link #NO_TIME}. Without {@code untilMillis},
 *     earlier decisions match beyond {@code endOffsets}, because they were pending in the join.
 * @param keepsDemonstrations whether no demonstration matches
 */
public record PurgeRule(
    long actorHash,
    long idHash,
    List<Long> startOffsets,
    List<Long> endOffsets,
    long sinceMillis,
    long untilMillis,
    long issuedMillis,
    boolean keepsDemonstrations)
    implements Serializable {
  /** The value that stands for an absent time. */
  public static final long NO_TIME = -1;

  /** A rule with no criteria but an empty offset range, which therefore matches nothing. */
  public static final PurgeRule EMPTY =
      new PurgeRule(
          Provenance.NO_NAME, Provenance.NO_NAME, List.of(), List.of(), NO_TIME, NO_TIME, NO_TIME);

  /** The text is persisted in commands, checkpoints and the purges topic. */
  private static final Pattern TEXT_PATTERN =
      Pattern.compile(
          "(?:actor=(\\p{XDigit}+) )?(?:id=(\\p{XDigit}+) )?(?:since=(\\d+) )?(?:until=(\\d+) )?"
              + "(?:issued=(\\d+) )?offsets=([\\d,]*)\\.\\.([\\d,]*)( keep-demonstrations)?");

  public PurgeRule {
    startOffsets = List.copyOf(startOffsets);
    endOffsets = List.copyOf(endOffsets);
  }

  /** Creates a rule that can also match demonstrations. */
  public PurgeRule(
      long actorHash,
      long idHash,
      List<Long> startOffsets,
      List<Long> endOffsets,
      long sinceMillis,
      long untilMillis,
      long issuedMillis) {
    this(
        actorHash, idHash, startOffsets, endOffsets, sinceMillis, untilMillis, issuedMillis, false);
  }

  public boolean matches(Provenance chunk) {
    if ((actorHash != Provenance.NO_NAME && actorHash != chunk.actorHash())
        || (idHash != Provenance.NO_NAME && idHash != chunk.idHash())) {
      return false;
    }
    boolean isAfterStart = chunk.offset() >= getOffset(startOffsets, chunk.partition());
    boolean isBeforeEnd = chunk.offset() < getOffset(endOffsets, chunk.partition());
    long millis = chunk.decisionMillis();
    if (millis < 0) {
      return isAfterStart
          && isBeforeEnd
          && !(keepsDemonstrations && millis == Provenance.DEMONSTRATION);
    }
    return (sinceMillis == NO_TIME ? isAfterStart : millis >= sinceMillis)
        && (untilMillis == NO_TIME ? isBeforeEnd || millis < issuedMillis : millis < untilMillis);
  }

  private static long getOffset(List<Long> offsets, int partition) {
    return partition < offsets.size() ? offsets.get(partition) : 0;
  }

  /**
   * Returns the rule of a rollback, which starts at {@code newStartOffsets} and reaches {@code
   * minEndOffsets}. It keeps demonstrations, because a run imports its files only once.
   */
  public PurgeRule toRollbackRule(List<Long> newStartOffsets, List<Long> minEndOffsets) {
    List<Long> newEndOffsets =
        IntStream.range(0, Math.max(endOffsets.size(), minEndOffsets.size()))
            .mapToObj(partition ->
                Math.max(getOffset(endOffsets, partition), getOffset(minEndOffsets, partition)))
            .toList();
    return new PurgeRule(
        actorHash,
        idHash,
        newStartOffsets,
        newEndOffsets,
        sinceMillis,
        untilMillis,
        issuedMillis,
        true);
  }

  /** Returns the text that {@link #parse} reads, such as {@code id=9f3c offsets=0,0..57,12}. */
  public String toText() {
    return (actorHash == Provenance.NO_NAME ? "" : "actor=" + Long.toHexString(actorHash) + " ")
        + (idHash == Provenance.NO_NAME ? "" : "id=" + Long.toHexString(idHash) + " ")
        + (sinceMillis == NO_TIME ? "" : "since=" + sinceMillis + " ")
        + (untilMillis == NO_TIME ? "" : "until=" + untilMillis + " ")
        + (issuedMillis == NO_TIME ? "" : "issued=" + issuedMillis + " ")
        + "offsets="
        + formatOffsets(startOffsets)
        + ".."
        + formatOffsets(endOffsets)
        + (keepsDemonstrations ? " keep-demonstrations" : "");
  }

  private static String formatOffsets(List<Long> offsets) {
    return offsets.stream().map(String::valueOf).collect(Collectors.joining(","));
  }

  /** Parses the result of {@link #toText}; throws {@link InputException} for any other text. */
  public static PurgeRule parse(String text) {
    Matcher matcher = TEXT_PATTERN.matcher(text);
    String error =
        "invalid purge rule %s; expected a rule from \"freshet control\" or ControlClient";
    if (!matcher.matches()) {
      throw new InputException(error.formatted(InputException.quote(text)));
    }
    try {
      return new PurgeRule(
          parseHash(matcher, 1),
          parseHash(matcher, 2),
          parseOffsets(matcher.group(6)),
          parseOffsets(matcher.group(7)),
          parseTime(matcher, 3),
          parseTime(matcher, 4),
          parseTime(matcher, 5),
          matcher.group(8) != null);
    } catch (NumberFormatException e) {
      throw new InputException(error.formatted(InputException.quote(text)), e);
    }
  }

  private static long parseHash(Matcher matcher, int group) {
    return Long.parseUnsignedLong(requireNonNullElse(matcher.group(group), "0"), 16);
  }

  private static long parseTime(Matcher matcher, int group) {
    return matcher.group(group) == null ? NO_TIME : Long.parseLong(matcher.group(group));
  }

  private static List<Long> parseOffsets(String text) {
    return text.isEmpty() ? List.of() : Stream.of(text.split(",", -1)).map(Long::valueOf).toList();
  }
}
