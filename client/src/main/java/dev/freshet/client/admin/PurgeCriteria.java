package dev.freshet.client.admin;

import dev.freshet.schemas.InputException;
import java.time.Instant;
import java.util.Optional;

/**
 * Selects the steps that meet all of the present criteria. A step's time is when Kafka appended it
 * or, for a decision, when it was made.
 *
 * @param actor the name of an actor or a decider ({@code --actor})
 * @param id a decision id, or the id of an imported episode ({@code --id})
 * @param since the earliest time ({@code --since})
 * @param until the exclusive end of the times ({@code --until})
 */
public record PurgeCriteria(
    Optional<String> actor, Optional<String> id, Optional<Instant> since, Optional<Instant> until) {
  /** Throws {@link InputException} if there is no criterion, or a criterion selects nothing. */
  public PurgeCriteria {
    if (actor.isEmpty() && id.isEmpty() && since.isEmpty() && until.isEmpty()) {
      throw new InputException("purge needs at least one of --actor, --id, --since and --until");
    }
    if (actor.filter(String::isEmpty).isPresent() || id.filter(String::isEmpty).isPresent()) {
      throw new InputException("--actor and --id must not be empty");
    }
    if (since.isPresent() && until.isPresent() && !since.get().isBefore(until.get())) {
      throw new InputException("--since " + since.get() + " must be before --until " + until.get());
    }
  }

  /** Selects every step of the actor or decider with this name. */
  public static PurgeCriteria forActor(String actor) {
    return new PurgeCriteria(
        Optional.of(actor), Optional.empty(), Optional.empty(), Optional.empty());
  }

  /** Selects the decision or the imported episode with this id. */
  public static PurgeCriteria forId(String id) {
    return new PurgeCriteria(Optional.empty(), Optional.of(id), Optional.empty(), Optional.empty());
  }
}
