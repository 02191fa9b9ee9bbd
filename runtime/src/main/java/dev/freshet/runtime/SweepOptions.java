package dev.freshet.runtime;

import dev.freshet.schemas.InputException;
import java.util.Optional;

/**
 * The options of a {@link Sweep}, besides its grid and its {@link RunOptions}.
 *
 * @param source the recorded steps from which every trial learns, if they have no actors ({@code
 *     --from})
 * @param halvingFactor enables successive halving with this factor ({@code --halving})
 * @param parallelTrials the most trials whose actors run at once; by default, four for each
 *     processor ({@code --parallel})
 */
public record SweepOptions(
    Optional<OfflineSource> source,
    Optional<Integer> halvingFactor,
    Optional<Integer> parallelTrials) {

  /** Throws {@link InputException} if a value is out of range, or the options conflict. */
  public SweepOptions {
    if (halvingFactor.filter(factor -> factor < 2).isPresent()) {
      throw new InputException("--halving is " + halvingFactor.get() + "; expected at least 2");
    }
    if (parallelTrials.filter(count -> count < 1).isPresent()) {
      throw new InputException("--parallel is " + parallelTrials.get() + "; expected at least 1");
    }
    if (source.isPresent() && (halvingFactor.isPresent() || parallelTrials.isPresent())) {
      throw new InputException(
          "--halving and --parallel cannot be used with --from, whose trials all learn from one read of the source");
    }
  }
}
