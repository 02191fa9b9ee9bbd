package dev.freshet.schemas.chunk;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.wire.ElementType;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntUnaryOperator;

/** Validates a chunk's columns and values against a policy's spaces. */
public final class ChunkValidator {
  private static final Space.Simple FINITE_SCALAR = new Space.Array(List.of());
  private static final Space.Simple BOOLEAN = new Space.Discrete(2);
  private static final IntUnaryOperator PER_STEP = IntUnaryOperator.identity();

  private final Map<String, ColumnRule> rules = new LinkedHashMap<>();
  private final Optional<ValueValidator> candidateValidator;

  /** {@code rowCount} maps a chunk's step count to the column's expected row count. */
  private record ColumnRule(
      Column column, Space.Simple space, IntUnaryOperator rowCount, boolean required) {}

  public ChunkValidator(Spaces spaces) {
    this(spaces, false);
  }

  /**
   * Creates a validator; with {@code requireLogProbs}, chunks must have a log-probability column.
   */
  public ChunkValidator(Spaces spaces, boolean requireLogProbs) {
    candidateValidator =
        CandidateSpace.fromActionSpace(spaces.action())
            .map(space -> new ValueValidator(CandidateSpace.NAME, space.features()));
    spaces
        .observation()
        .leaves(Column.OBSERVATION)
        .forEach(
            leaf -> addRule(new ColumnRule(leaf.column(), leaf.space(), steps -> steps + 1, true)));
    spaces
        .action()
        .leaves(Column.ACTION)
        .forEach(leaf -> addRule(new ColumnRule(leaf.column(), leaf.space(), PER_STEP, true)));
    addRule(new ColumnRule(Column.REWARD, FINITE_SCALAR, PER_STEP, true));
    addRule(new ColumnRule(Column.LOG_PROB, FINITE_SCALAR, PER_STEP, requireLogProbs));
    Space.Simple unsigned = new Space.Box(List.of(0f), List.of((float) (1 << 24)));
    addRule(new ColumnRule(Column.LAG, unsigned, PER_STEP, false));
    addRule(new ColumnRule(Column.TRIAL, unsigned, PER_STEP, false));
    if (spaces.action() instanceof Space.Discrete) {
      addRule(new ColumnRule(ActionMask.getColumn(spaces.action()), BOOLEAN, PER_STEP, false));
      addRule(
          new ColumnRule(ActionMask.getNextColumn(spaces.action()), BOOLEAN, steps -> 1, false));
    }
    addRule(
        new ColumnRule(
            Column.SOURCE, new Space.Discrete(StepSource.values().length), PER_STEP, false));
  }

  private void addRule(ColumnRule rule) {
    rules.put(rule.column().name(), rule);
  }

  /** Returns whether {@link #validateChunk} accepts {@code chunk}. */
  public boolean isValid(Chunk chunk) {
    try {
      validateChunk(chunk);
      return true;
    } catch (InputException e) {
      return false;
    }
  }

  /**
   * Throws an {@link InputException} that describes the first validation error in {@code chunk}.
   */
  public void validateChunk(Chunk chunk) {
    int infoColumnCount = 0;
    for (Column column : chunk.columns().keySet()) {
      if (EpisodeInfo.isInfoColumn(column)) {
        EpisodeInfo.validateColumn(chunk, column, ++infoColumnCount);
        continue;
      }
      if (column.isRecurrentState()) {
        validateRows(column, FINITE_SCALAR, chunk.getColumnBuffer(column), 1);
        continue;
      }
      if (candidateValidator.isPresent() && CandidateSpace.isListColumn(column)) {
        validateCandidates(chunk, column, candidateValidator.get());
        continue;
      }
      ColumnRule rule = rules.get(column.name());
      if (rule == null) {
        throw createColumnError(column, "is not one of " + rules.keySet());
      }
      if (!column.equals(rule.column())) {
        throw createColumnError(
            column,
            "is " + column.formatType() + ", but the policy expects " + rule.column().formatType());
      }
    }
    for (ColumnRule rule : rules.values()) {
      if (rule.required() || chunk.columns().containsKey(rule.column())) {
        validateRows(
            rule.column(),
            rule.space(),
            chunk.getColumnBuffer(rule.column()),
            rule.rowCount().applyAsInt(chunk.steps()));
      }
    }
    byte[] sources = chunk.columns().get(Column.SOURCE);
    if (sources != null
        && !Arrays.equals(sources, 1, sources.length, sources, 0, sources.length - 1)) {
      throw createColumnError(Column.SOURCE, "must be the same for all of a chunk's steps");
    }
    if (chunk
        .label()
        .filter(label -> label.isBlank() || label.length() > Chunk.MAX_NAME_LENGTH)
        .isPresent()) {
      throw new InputException(
          "the episode's label must have from 1 to " + Chunk.MAX_NAME_LENGTH + " characters");
    }
    if (chunk.version().orElse(0) < 0) {
      throw new InputException("the version " + chunk.version().getAsLong() + " is negative");
    }
    Chunk.Totals totals = chunk.ending().totals();
    if (totals != null
        && !(chunk.ending().endsEpisode()
            && Float.isFinite((float) totals.reward())
            && totals.steps() >= chunk.steps())) {
      throw new InputException(
          "invalid episode totals: return="
              + totals.reward()
              + ", length="
              + totals.steps()
              + "; expected a finite return and a length of at least "
              + chunk.steps()
              + ", on a chunk that ends its episode");
    }
  }

  private static void validateCandidates(Chunk chunk, Column column, ValueValidator validator) {
    int count = column.shape().isEmpty() ? 0 : column.shape().getFirst();
    int width = validator.getElementCount();
    CandidateSpace.validateCounts(count, width, chunk.steps());
    Column expected = CandidateSpace.getListColumn(count, width);
    if (!column.equals(expected) || chunk.getColumnBytes(column).length != expected.getRowBytes()) {
      throw createColumnError(column, "must be one row of " + expected.formatType());
    }
    for (float[] candidate : CandidateSpace.readCandidates(chunk).orElseThrow()) {
      validator.validateValue(candidate);
    }
  }

  /**
   * Consumes {@code data}, and throws unless it holds exactly {@code rowCount} rows within {@code
   * space}.
   */
  public static void validateRows(
      Column column, Space.Simple space, ByteBuffer data, int rowCount) {
    long expectedBytes = (long) rowCount * column.getRowBytes();
    if (data.remaining() != expectedBytes) {
      throw createColumnError(
          column,
          "has "
              + data.remaining()
              + " bytes; expected "
              + expectedBytes
              + " for "
              + rowCount
              + " rows");
    }
    if (column.type() == ElementType.UINT8 && space instanceof Space.Integers) {
      return;
    }
    int width = column.getElementCount();
    for (int row = 0; row < rowCount; row++) {
      for (int i = 0; i < width; i++) {
        float value = column.readElement(data);
        if (!space.allows(i, value)) {
          throw new InputException(
              "row " + row + ": " + ValueValidator.describeInvalidElement(column, space, i, value));
        }
      }
    }
  }

  private static InputException createColumnError(Column column, String problem) {
    return new InputException("column " + InputException.quote(column.name()) + " " + problem);
  }
}
