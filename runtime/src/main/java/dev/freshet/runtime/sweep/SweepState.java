package dev.freshet.runtime.sweep;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The contents of {@code sweep.json}, from which a sweep resumes. The component names are the
 * file's keys, and must not change.
 *
 * @param format the file's format version
 * @param halving the factor of {@link SuccessiveHalving}
 * @param round the current round of successive halving, from 0
 * @param trials in the order of {@link SweepGrid#trials}
 */
public record SweepState(int format, int halving, int round, List<TrialState> trials) {
  private static final int FORMAT = 1;
  private static final ObjectMapper JSON = new ObjectMapper();

  /** A trial's progress in the current round. */
  public enum Status {
    /** It has not started, or it was interrupted. */
    @JsonProperty("pending")
    PENDING,
    /** It has met its stop condition, or the round's step limit. */
    @JsonProperty("finished")
    FINISHED,
    /** Its actors or its driver failed. A resumed sweep tries it again. */
    @JsonProperty("failed")
    FAILED,
    /** Successive halving stopped its setting in an earlier round. */
    @JsonProperty("eliminated")
    ELIMINATED
  }

  /**
   * The identity and status of one trial.
   *
   * @param round the last round in which it took part
   * @param error why it failed in that round, if it did
   */
  public record TrialState(
      String name,
      ObjectNode overrides,
      long seed,
      Status status,
      int round,
      @Nullable String error) {
    private TrialState withStatus(Status newStatus, int newRound, @Nullable String newError) {
      return new TrialState(name, overrides, seed, newStatus, newRound, newError);
    }
  }

  /** Rejects a later format. */
  public SweepState {
    if (format != FORMAT) {
      throw new InputException("format " + format + " needs a newer Freshet");
    }
  }

  /**
   * Returns the stored state of the sweep in {@code directory}, or that of a new sweep.
   *
   * @throws InputException if the directory holds a run, or a sweep with other trials
   */
  public static SweepState readOrCreate(RunDirectory directory, SweepGrid grid, int halving) {
    if (directory.hasRun()) {
      throw new InputException(directory + " holds a run, and not a sweep; choose another --out");
    }
    List<TrialState> trials =
        grid.trials().stream()
            .map(trial ->
                new TrialState(
                    trial.getName(), trial.overrides(), trial.getSeed(), Status.PENDING, 0, null))
            .toList();
    SweepState initial = new SweepState(FORMAT, halving, 0, trials);
    SweepState stored = readFrom(directory).orElse(initial);
    SweepState storedInitial =
        new SweepState(FORMAT, stored.halving, 0, stored.trials)
            .updateTrials(trial -> trial.withStatus(Status.PENDING, 0, null));
    // The texts are compared, because a number that was read may have another node type.
    if (!storedInitial.toJson().equals(initial.toJson())) {
      throw new InputException(
          "cannot resume %s: it began with another policy, --grid, --seeds or --halving, which %s lists; for a new sweep, choose another --out"
              .formatted(directory, directory.getSweepFile()));
    }
    return stored;
  }

  private static Optional<SweepState> readFrom(RunDirectory directory) {
    Path file = directory.getSweepFile();
    directory.verifyFile(file);
    try {
      return Files.exists(file)
          ? Optional.of(JSON.readValue(file.toFile(), SweepState.class))
          : Optional.empty();
    } catch (IOException e) {
      throw new InputException(
          file + " is not of a sweep that this Freshet can read; choose another --out", e);
    }
  }

  private SweepState updateTrials(UnaryOperator<TrialState> update) {
    return new SweepState(format, halving, round, trials.stream().map(update).toList());
  }

  /** Returns a copy in which the trial {@code name} has {@code status} and {@code error}. */
  public SweepState withStatus(String name, Status status, @Nullable String error) {
    return updateTrials(
        trial -> trial.name().equals(name) ? trial.withStatus(status, round, error) : trial);
  }

  /** Returns the status of the trial {@code name}. */
  public Status getStatus(String name) {
    return trials.stream()
        .filter(trial -> trial.name().equals(name))
        .findFirst()
        .orElseThrow()
        .status();
  }

  /** Returns the state of the next round, in which only {@code survivors} continue. */
  public SweepState advanceRound(List<ObjectNode> survivors) {
    return new SweepState(format, halving, round + 1, trials)
        .updateTrials(trial ->
            survivors.contains(trial.overrides())
                ? trial.withStatus(Status.PENDING, round + 1, null)
                : trial.withStatus(Status.ELIMINATED, trial.round(), trial.error()));
  }

  /** Returns the file's text. */
  public String toJson() {
    return JSON.valueToTree(this).toPrettyString() + "\n";
  }
}
