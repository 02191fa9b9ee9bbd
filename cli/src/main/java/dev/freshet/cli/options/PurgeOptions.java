package dev.freshet.cli.options;

import dev.freshet.client.admin.PurgeCriteria;
import java.util.Optional;
import java.util.stream.Stream;
import picocli.CommandLine.Option;

/** The options that select the steps of {@code control purge}. */
public final class PurgeOptions {
  @Option(
      names = "--actor",
      paramLabel = "NAME",
      description = "With purge: the steps of this actor or decider.")
  private Optional<String> actor = Optional.empty();

  @Option(
      names = "--id",
      paramLabel = "ID",
      description = "With purge: the decision or the imported episode with this id.")
  private Optional<String> id = Optional.empty();

  @Option(
      names = "--since",
      paramLabel = "TIME",
      description =
          "With purge: the steps at or after this time, such as 2027-01-31T09:00 (local) or 2027-01-31T09:00Z.")
  private Optional<String> since = Optional.empty();

  @Option(
      names = "--until",
      paramLabel = "TIME",
      description = "With purge: the steps before this time.")
  private Optional<String> until = Optional.empty();

  public boolean hasCriteria() {
    return Stream.of(actor, id, since, until).anyMatch(Optional::isPresent);
  }

  public PurgeCriteria toCriteria() {
    return new PurgeCriteria(
        actor, id, since.map(RangeOptions::parseInstant), until.map(RangeOptions::parseInstant));
  }
}
