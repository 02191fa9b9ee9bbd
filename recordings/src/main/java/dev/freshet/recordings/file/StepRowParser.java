package dev.freshet.recordings.file;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.StepSource;
import java.util.Collections;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Parses the cells of one text row into a step, and reports invalid cells by line and column.
 * Reused for every row of a file.
 */
final class StepRowParser {
  final Spaces spaces;
  final DecimalParser decimalParser = new DecimalParser();
  private final String fileName;
  private final float[] observation;
  private final float[] action;
  private final float[] nextObservation;

  /**
   * The cells that {@link #nextObservation} was parsed from. The next row's observation usually
   * repeats them, and is then not parsed again.
   */
  private final String[] nextObservationCells;

  /** The leaf space of each element. */
  private final Space.Leaf[] observationLeaves;

  private final Space.Leaf[] actionLeaves;
  private StepSource source = StepSource.POLICY;
  private long line;
  private ColumnMapping mapping = ColumnMapping.DEFAULT;
  private Set<StepField> requiredFields = mapping.getRequiredFields();
  private long decisionCount;
  private int @Nullable [] allowedActions;
  private int @Nullable [] nextAllowedActions;
  private String episodeCell = "";
  private String episodeId = "";
  private float reward;
  private float logProb;
  private boolean terminated;
  private boolean truncated;
  private OptionalLong version = OptionalLong.empty();

  StepRowParser(String fileName, Spaces spaces) {
    this.fileName = fileName;
    this.spaces = spaces;
    observation = new float[spaces.observation().width()];
    action = new float[spaces.action().width()];
    nextObservation = new float[observation.length];
    nextObservationCells = new String[nextObservation.length];
    observationLeaves = expandLeaves(spaces.observation());
    actionLeaves = expandLeaves(spaces.action());
  }

  private static Space.Leaf[] expandLeaves(Space space) {
    return space.leaves("").stream()
        .flatMap(leaf -> Collections.nCopies(leaf.column().getElementCount(), leaf).stream())
        .toArray(Space.Leaf[]::new);
  }

  /**
   * Parses each later row as a decision: a one-step episode with a probability instead of a
   * log-probability, and with text values for hashed sub-spaces.
   */
  void enableDecisionMode(ColumnMapping customMapping) {
    mapping = customMapping;
    requiredFields = customMapping.getRequiredFields();
    terminated = true;
  }

  private boolean isDecision() {
    return !mapping.equals(ColumnMapping.DEFAULT);
  }

  boolean isRequired(StepField field) {
    return requiredFields.contains(field);
  }

  /** Completes the row. Call after its last cell. */
  void endRow() {
    if (isDecision()) {
      System.arraycopy(observation, 0, nextObservation, 0, nextObservation.length);
      episodeId = isRequired(StepField.EPISODE) ? episodeId : String.valueOf(decisionCount++);
    }
  }

  /** Equivalent to {@link StepField#getSize}, without traversing the space for each cell. */
  int getSize(StepField field) {
    return field == StepField.ACTION ? action.length : field.hasElements() ? observation.length : 1;
  }

  void beginRow(long lineNumber) {
    line = lineNumber;
    logProb = Float.NaN;
    allowedActions = null;
    nextAllowedActions = null;
    source = StepSource.POLICY;
    version = OptionalLong.empty();
  }

  void parseCell(StepField field, int index, String cell) {
    String text = cell.strip();
    if (field == StepField.OBS
        && isDecision()
        && observationLeaves[index].space() instanceof Space.Discrete buckets
        && buckets.hashed()) {
      observation[index] = (float) buckets.hashToBucket(DecimalParser.stripZeroFraction(text));
      return;
    }
    if (text.isEmpty()) {
      if (isRequired(field) && field != StepField.ALLOWED) {
        throw createError(field, index, "is empty");
      }
      return;
    }
    switch (field) {
      case EPISODE -> parseEpisodeId(text);
      case OBS ->
          observation[index] =
              text.equals(nextObservationCells[index])
                  ? nextObservation[index]
                  : parseElement(field, index, text);
      case NEXT_OBS -> {
        nextObservation[index] = parseElement(field, index, text);
        nextObservationCells[index] = text;
      }
      case ACTION -> action[index] = parseElement(field, index, text);
      case REWARD -> reward = parseNumber(field, index, text);
      case TERMINATED -> terminated = parseBoolean(field, text);
      case TRUNCATED -> truncated = parseBoolean(field, text);
      case VERSION -> parseVersion(text);
      case LOG_PROB ->
          logProb = isDecision() ? parseProbabilityAsLog(text) : parseNumber(field, index, text);
      case ALLOWED -> allowedActions = parseAllowedActions(field, text);
      case NEXT_ALLOWED -> nextAllowedActions = parseAllowedActions(field, text);
      case INTERVENTION ->
          source =
              parseBoolean(field, text) && source == StepSource.POLICY
                  ? StepSource.INTERVENTION
                  : source;
      case DEMONSTRATION -> source = parseBoolean(field, text) ? StepSource.DEMONSTRATION : source;
    }
  }

  private float parseElement(StepField field, int index, String text) {
    float value = parseNumber(field, index, text);
    Space.Leaf leaf = (field == StepField.ACTION ? actionLeaves : observationLeaves)[index];
    if (!leaf.space().allows(index - leaf.offset(), value)) {
      throw createError(
          field,
          index,
          text,
          "not " + ValueValidator.describeExpected(leaf.space(), index - leaf.offset()));
    }
    return value;
  }

  private float parseProbabilityAsLog(String text) {
    float probability = parseNumber(StepField.LOG_PROB, 0, text);
    if (!(probability > 0 && probability <= 1)) {
      throw createError(StepField.LOG_PROB, 0, text, "not a probability above 0 and at most 1");
    }
    return (float) StrictMath.log(probability);
  }

  private int[] parseAllowedActions(StepField field, String text) {
    try {
      int[] actions =
          Stream.of(text.split("\\h+"))
              .map(DecimalParser::stripZeroFraction)
              .mapToInt(Integer::parseInt)
              .toArray();
      // Rejects an action outside the space.
      ActionMask.encodeMask(spaces.action(), actions);
      return actions;
    } catch (NumberFormatException | InputException e) {
      throw createError(
          field, 0, text, "not a space-separated list of actions in " + spaces.action());
    }
  }

  private void parseEpisodeId(String text) {
    if (!text.equals(episodeCell)) {
      if (text.length() > Chunk.MAX_NAME_LENGTH) {
        throw createError(
            StepField.EPISODE, 0, text, "longer than " + Chunk.MAX_NAME_LENGTH + " characters");
      }
      episodeCell = text;
      episodeId = DecimalParser.stripZeroFraction(text);
    }
  }

  private void parseVersion(String text) {
    String digits =
        text.indexOf('.') < 0 && text.indexOf(',') < 0
            ? text
            : DecimalParser.stripZeroFraction(text);
    try {
      version = OptionalLong.of(Long.parseLong(digits));
    } catch (NumberFormatException e) {
      version = OptionalLong.of(-1);
    }
    if (version.getAsLong() < 0) {
      throw createError(StepField.VERSION, 0, text, "not a non-negative integer");
    }
  }

  private boolean parseBoolean(StepField field, String text) {
    return switch (text.toLowerCase(Locale.ROOT)) {
      case "true", "yes", "t", "y", "1", "1.0", "1,0" -> true;
      case "false", "no", "f", "n", "0", "0.0", "0,0" -> false;
      default -> throw createError(field, 0, text, "not true or false");
    };
  }

  private float parseNumber(StepField field, int index, String text) {
    float value =
        decimalParser.parseFloat(
            text,
            () ->
                createError(
                    field,
                    index,
                    text,
                    "ambiguous; write numbers with a decimal point and no thousands separator"));
    if (!Float.isFinite(value)) {
      throw createError(field, index, text, "not a finite number");
    }
    return value;
  }

  String getEpisodeId() {
    return episodeId;
  }

  OptionalLong getVersion() {
    return version;
  }

  /** Returns the step, whose arrays are overwritten by the next row. */
  ChunkBuilder.Step toStep() {
    return new ChunkBuilder.Step(
        observation,
        action,
        logProb,
        reward,
        nextObservation,
        terminated,
        truncated,
        source,
        allowedActions,
        nextAllowedActions);
  }

  private InputException createError(StepField field, int index, String text, String reason) {
    return createError(field, index, "is " + InputException.quote(text) + ", which is " + reason);
  }

  InputException createError(StepField field, int index, String description) {
    return createError("column " + mapping.getColumnName(field, index, spaces) + " " + description);
  }

  InputException createError(String description) {
    return new InputException(fileName + ":" + line + ": " + description);
  }
}
