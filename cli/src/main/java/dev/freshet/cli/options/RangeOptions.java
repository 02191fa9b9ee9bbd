package dev.freshet.cli.options;

import dev.freshet.runtime.storage.SourceRange;
import dev.freshet.schemas.InputException;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.time.temporal.TemporalAccessor;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The options that select part of a topic or recording file. */
public final class RangeOptions {
  @Option(
      names = "--offsets",
      paramLabel = "[P:]FROM..TO",
      description =
          "Read only these offsets, of partition P or of every partition; for a file, step indices from 0. TO is exclusive, and either bound may be omitted. May be repeated.")
  private List<String> offsets = new ArrayList<>();

  @Option(
      names = "--since",
      paramLabel = "TIME",
      description =
          "Start at the first record at or after this time, such as 2027-01-31T09:00 (local) or 2027-01-31T09:00Z.")
  private Optional<String> since = Optional.empty();

  @Option(
      names = "--until",
      paramLabel = "TIME",
      description = "Stop before the first record at or after this time.")
  private Optional<String> until = Optional.empty();

  public SourceRange toRange() {
    return new SourceRange(
        offsets, since.map(RangeOptions::parseInstant), until.map(RangeOptions::parseInstant));
  }

  /** Parses an ISO date or time, which is local unless it has an offset. */
  static Instant parseInstant(String text) {
    String normalized = text.strip().replace(' ', 'T');
    try {
      TemporalAccessor time =
          DateTimeFormatter.ISO_DATE_TIME
              .withZone(ZoneId.systemDefault())
              .parse(normalized.contains("T") ? normalized : normalized + "T00:00");
      return Instant.ofEpochMilli(Instant.from(time).toEpochMilli());
    } catch (DateTimeParseException | ArithmeticException e) {
      throw new InputException(
          "a time is written like 2027-01-31T09:00:00Z, not " + InputException.quote(text), e);
    }
  }
}
