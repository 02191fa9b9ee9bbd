package dev.freshet.serving.server;

import static java.util.Objects.requireNonNull;

import dev.freshet.policy.Action;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import dev.freshet.schemas.wire.Disposition;
import dev.freshet.schemas.wire.InferenceColumn;
import dev.freshet.schemas.wire.InferenceReply;
import dev.freshet.schemas.wire.InferenceRequest;
import dev.freshet.serving.InferenceProtocol;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.random.RandomGenerator;

/**
 * A validated, unpacked request. {@code rank} is the exploration rank, or empty for greedy actions.
 * {@code candidateTrialId} is the trial whose candidate is requested, if any.
 */
record PendingRequest(
    InferenceStream client,
    float[][] observations,
    float[][] states,
    List<Optional<int[]>> allowedActions,
    Optional<Float> rank,
    OptionalInt candidateTrialId,
    long arrivalNanos) {
  /**
   * Validates and unpacks {@code request}; throws an {@link InputException} that names the invalid
   * field.
   */
  static PendingRequest parseRequest(
      InferenceStream client, InferenceRequest request, PolicyMetadata metadata, int maxRows) {
    int rows = request.getRows();
    if (rows < 1 || rows > maxRows) {
      throw new InputException(
          "rows must be from 0 to " + maxRows + ", which is the server's --queue, not " + rows);
    }
    Optional<Float> rank = Optional.ofNullable(request.getRank());
    if (rank.filter(columnData -> !(columnData >= 0 && columnData <= 1)).isPresent()) {
      throw new InputException("rank must be from 0 to 1, not " + rank.get());
    }
    Map<String, ByteBuffer> columnData = new HashMap<>();
    for (InferenceColumn column : request.getColumns()) {
      if (columnData.put(column.getName(), column.getData().order(ByteOrder.LITTLE_ENDIAN))
          != null) {
        throw new InputException(
            "column " + InputException.quote(column.getName()) + " is duplicated");
      }
    }
    float[][] observations =
        extractRows(metadata.spaces().observation().leaves(Column.OBSERVATION), columnData, rows);
    Column state = Column.forRecurrentState(metadata.stateWidth());
    float[][] states =
        state.isRecurrentState() && columnData.containsKey(state.name())
            ? extractRows(new Space.Array(state.shape()).leaves(state.name()), columnData, rows)
            : new float[rows][metadata.stateWidth()];
    List<Optional<int[]>> allowedActions =
        extractAllowedActions(metadata.spaces().action(), columnData, rows);
    OptionalInt candidateTrialId = extractCandidateTrialId(columnData);
    if (!columnData.isEmpty()) {
      throw new InputException(
          "column "
              + InputException.quote(columnData.keySet().iterator().next())
              + " is not an input of the policy");
    }
    return new PendingRequest(
        client, observations, states, allowedActions, rank, candidateTrialId, System.nanoTime());
  }

  private static OptionalInt extractCandidateTrialId(Map<String, ByteBuffer> columnData) {
    ByteBuffer data = columnData.remove(InferenceProtocol.CANDIDATE_COLUMN);
    if (data == null) {
      return OptionalInt.empty();
    }
    if (data.remaining() != Integer.BYTES) {
      throw new InputException(
          "column "
              + InputException.quote(InferenceProtocol.CANDIDATE_COLUMN)
              + " has "
              + data.remaining()
              + " bytes; expected 4, one int32 trial id");
    }
    return OptionalInt.of(data.getInt());
  }

  /** Returns whether this request is for the candidate of the trial in {@code metadata}. */
  boolean selectsCandidateOf(PolicyMetadata metadata) {
    return candidateTrialId.isPresent() && metadata.hasTrial(candidateTrialId.getAsInt());
  }

  private static List<Optional<int[]>> extractAllowedActions(
      Space actionSpace, Map<String, ByteBuffer> columnData, int rows) {
    Column column = ActionMask.getColumn(actionSpace);
    ByteBuffer data =
        actionSpace instanceof Space.Discrete ? columnData.remove(column.name()) : null;
    if (data == null) {
      return Collections.nCopies(rows, Optional.empty());
    }
    byte[] masks = new byte[data.remaining()];
    data.duplicate().get(masks);
    ChunkValidator.validateRows(column, new Space.Discrete(2), data, rows);
    List<Optional<int[]>> allowedActions = new ArrayList<>();
    for (int row = 0; row < rows; row++) {
      int[] allowed =
          ActionMask.decodeMask(masks, row * actionSpace.outputs(), actionSpace.outputs());
      if (allowed.length == 0) {
        throw new InputException(
            "row "
                + row
                + ": "
                + column.name()
                + " is all 0; expected at least one allowed action");
      }
      allowedActions.add(Optional.of(allowed));
    }
    return allowedActions;
  }

  private static float[][] extractRows(
      List<Space.Leaf> leaves, Map<String, ByteBuffer> columnData, int rows) {
    List<Column> columns = new ArrayList<>();
    for (Space.Leaf leaf : leaves) {
      ByteBuffer data = columnData.get(leaf.column().name());
      if (data == null) {
        throw new InputException(
            "column " + InputException.quote(leaf.column().name()) + " is missing");
      }
      ChunkValidator.validateRows(leaf.column(), leaf.space(), data, rows);
      data.rewind();
      columns.add(leaf.column());
    }
    float[][] values = new float[rows][];
    Arrays.setAll(
        values,
        _ ->
            ColumnPacker.unpackRow(
                columns, column -> requireNonNull(columnData.get(column.name()))));
    columns.forEach(column -> columnData.remove(column.name()));
    return values;
  }

  int getRowCount() {
    return observations.length;
  }

  long getElementCount() {
    return (long) getRowCount() * (observations[0].length + states[0].length);
  }

  /**
   * Builds the reply from {@code batch}, in which this request's rows start at {@code firstRow}.
   */
  InferenceReply createReply(Predictor.Prediction batch, int firstRow, RandomGenerator random) {
    ActionSelector selector = batch.metadata().rule().withExplorationRank(rank.orElse(0.5f));
    Space space = batch.metadata().spaces().action();
    RandomGenerator exploration = rank.isPresent() ? random : null;
    float[][] outputs = Arrays.copyOfRange(batch.outputs(), firstRow, firstRow + getRowCount());
    float[][] actions = new float[getRowCount()][];
    float[][] logProbs = new float[getRowCount()][];
    float[][] probabilities = new float[getRowCount()][];
    float[][] values = new float[getRowCount()][0];
    for (int row = 0; row < getRowCount(); row++) {
      float[] stepOutputs =
          selector.getFirstStepOutputs(
              selector.maskOutputs(outputs[row], observations[row]), space, exploration);
      int[] allowed = allowedActions.get(row).orElse(null);
      Action action = selector.selectAction(stepOutputs, space, allowed, exploration);
      float[] scores =
          allowed == null ? stepOutputs : selector.restrictOutputs(stepOutputs, allowed);
      actions[row] = action.values();
      logProbs[row] = new float[] {action.logProb()};
      probabilities[row] = selector.computeProbabilities(scores);
      if (allowed != null) {
        probabilities[row] = scatterValues(probabilities[row], allowed, space.outputs());
      }
      OptionalDouble value = selector.estimateValue(scores);
      if (value.isPresent()) {
        values[row] = new float[] {(float) value.getAsDouble()};
      }
    }
    return new InferenceReply(
        Disposition.OK,
        "",
        "",
        "",
        0L,
        InferenceProtocol.packRows(actions),
        InferenceProtocol.packRows(logProbs),
        InferenceProtocol.packRows(probabilities),
        InferenceProtocol.packRows(values),
        InferenceProtocol.packRows(outputs),
        InferenceProtocol.packRows(
            Arrays.copyOfRange(batch.states(), firstRow, firstRow + getRowCount())));
  }

  private static float[] scatterValues(float[] values, int[] indices, int length) {
    float[] scattered = new float[length];
    for (int i = 0; i < indices.length; i++) {
      scattered[indices[i]] = values[i];
    }
    return scattered;
  }

  /** Creates a reply without rows. */
  static InferenceReply createEmptyReply(Disposition outcome, String reason) {
    ByteBuffer empty = ByteBuffer.allocate(0);
    return new InferenceReply(
        outcome, reason, "", "", 0L, empty, empty, empty, empty, empty, empty);
  }
}
