package dev.freshet.schemas.chunk;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.codec.ChunkEncoder;
import dev.freshet.schemas.wire.ChunkRecord;
import dev.freshet.schemas.wire.ColumnRecord;
import dev.freshet.schemas.wire.TotalsRecord;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive steps from one episode of one environment, produced by one policy version. Column
 * arrays must not be modified after construction. {@code chunk.avsc} documents the fields.
 */
public record Chunk(
    Origin origin,
    long sequence,
    long episode,
    Optional<String> label,
    OptionalLong version,
    int steps,
    Ending ending,
    Map<Column, byte[]> columns) {
  public static final int MAX_STEPS = 1 << 16;
  private static final long MAX_SEQUENCE = 1L << 44;
  public static final int MAX_NAME_LENGTH = 256;

  /**
   * Precedes the topic's name in the actor name of steps that were mapped from an existing topic.
   * Persisted.
   */
  public static final String TOPIC_ACTOR_PREFIX = "topic:";

  /** The target policy, and the actor and session that produced a chunk. */
  public record Origin(String policy, String actor, String session) {
    public Origin {
      for (String name : List.of(policy, actor, session)) {
        if (name.isEmpty() || name.length() > MAX_NAME_LENGTH) {
          throw new InputException(
              "the name "
                  + InputException.quote(name)
                  + " must have from 1 to "
                  + MAX_NAME_LENGTH
                  + " characters");
        }
      }
    }
  }

  /** Whether the chunk's last step ended its episode, and the episode's totals if so. */
  public record Ending(boolean terminated, boolean truncated, @Nullable Totals totals) {
    public static final Ending CONTINUES = new Ending(false, false, null);

    public boolean endsEpisode() {
      return terminated || truncated;
    }
  }

  /** The return and length of a complete episode. */
  public record Totals(double reward, long steps) {}

  /**
   * Checks only the step count and sequence number, which step accounting needs even for an invalid
   * chunk. {@link ChunkValidator} checks the content.
   */
  public Chunk {
    if (steps < 1 || steps > MAX_STEPS) {
      throw new InputException("a chunk must have from 1 to " + MAX_STEPS + " steps, not " + steps);
    }
    if (sequence < 0 || sequence > MAX_SEQUENCE) {
      throw new InputException(
          "the sequence number must be from 0 to " + MAX_SEQUENCE + ", not " + sequence);
    }
    columns = Collections.unmodifiableMap(new LinkedHashMap<>(columns));
  }

  /** Returns a copy with {@code newOrigin} and {@code newLabel}. */
  public Chunk withOrigin(Origin newOrigin, Optional<String> newLabel) {
    return new Chunk(newOrigin, sequence, episode, newLabel, version, steps, ending, columns);
  }

  /** Returns a copy addressed to {@code policy}. */
  public Chunk forPolicy(String policy) {
    return withOrigin(new Origin(policy, origin.actor(), origin.session()), label);
  }

  /** Returns the source of the chunk's actions. The result is arbitrary for an invalid chunk. */
  public StepSource getSource() {
    byte[] sources = columns.get(Column.SOURCE);
    return sources == null || sources.length == 0
        ? StepSource.POLICY
        : StepSource.fromCode(sources[0]);
  }

  public boolean isDemonstration() {
    return getSource() == StepSource.DEMONSTRATION;
  }

  /**
   * Returns whether this chunk is a decision or comes from a file, so that it is not part of a live
   * episode.
   */
  public boolean isRecorded() {
    return label.isPresent() && !origin.actor().startsWith(TOPIC_ACTOR_PREFIX);
  }

  /** Returns the bytes of the {@link Column#forRecurrentState} column, or an empty array. */
  public byte[] getRecurrentState() {
    return columns.keySet().stream()
        .filter(Column::isRecurrentState)
        .findFirst()
        .map(columns::get)
        .orElse(new byte[0]);
  }

  /** Returns a copy whose actions are attributed to {@code source}. */
  public Chunk withSource(StepSource source) {
    Map<Column, byte[]> newColumns = new LinkedHashMap<>(columns);
    newColumns.remove(Column.SOURCE);
    if (source != StepSource.POLICY) {
      byte[] sources = new byte[steps];
      Arrays.fill(sources, source.code);
      newColumns.put(Column.SOURCE, sources);
    }
    return new Chunk(origin, sequence, episode, label, version, steps, ending, newColumns);
  }

  /** Returns a copy with {@code addedColumns} added or replaced. */
  public Chunk withColumns(Map<Column, byte[]> addedColumns) {
    Map<Column, byte[]> newColumns = new LinkedHashMap<>(columns);
    addedColumns.keySet().stream()
        .sorted(Comparator.comparing(Column::name))
        .forEach(column -> newColumns.put(column, addedColumns.get(column)));
    return new Chunk(origin, sequence, episode, label, version, steps, ending, newColumns);
  }

  /** Returns a copy with {@link Column#TRIAL} set to {@code trialId}. */
  public Chunk withTrialId(int trialId) {
    ByteBuffer rows = ByteBuffer.allocate(steps * Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    while (rows.hasRemaining()) {
      rows.putInt(trialId);
    }
    return withColumns(Map.of(Column.TRIAL, rows.array()));
  }

  /** Returns a copy without {@code column}, which need not be present. */
  public Chunk withoutColumn(Column column) {
    Map<Column, byte[]> newColumns = new LinkedHashMap<>(columns);
    newColumns.remove(column);
    return new Chunk(origin, sequence, episode, label, version, steps, ending, newColumns);
  }

  /** Returns steps {@code from} (inclusive) to {@code to} (exclusive). The chunk must be valid. */
  public Chunk slice(int from, int to) {
    if (from == 0 && to == steps) {
      return this;
    }
    Map<Column, byte[]> slicedColumns = new LinkedHashMap<>();
    columns.forEach((column, data) -> {
      int rowBytes = column.getRowBytes();
      if (column.isRecurrentState() || CandidateSpace.isListColumn(column)) {
        if (from == 0) {
          slicedColumns.put(column, data);
        }
      } else if (ActionMask.isNextMaskColumn(column) || EpisodeInfo.isInfoColumn(column)) {
        if (to == steps) {
          slicedColumns.put(column, data);
        }
      } else {
        int end = data.length - (steps - to) * rowBytes;
        slicedColumns.put(column, Arrays.copyOfRange(data, from * rowBytes, end));
        if (to < steps && ActionMask.isMaskColumn(column)) {
          slicedColumns.put(
              ActionMask.getNextColumn(column), Arrays.copyOfRange(data, end, end + rowBytes));
        }
      }
    });
    return new Chunk(
        origin,
        sequence + from,
        episode,
        label,
        version,
        to - from,
        to == steps ? ending : Ending.CONTINUES,
        slicedColumns);
  }

  /**
   * Returns the number of versions by which the behavior policy trails {@code currentVersion}, or 0
   * if the chunk has no version. A stored {@link Column#LAG} takes precedence.
   */
  public long getPolicyLag(long currentVersion) {
    byte[] storedLag = columns.get(Column.LAG);
    if (storedLag != null && storedLag.length >= Integer.BYTES) {
      return getColumnBuffer(Column.LAG).getInt();
    }
    return Math.max(0, currentVersion - version.orElse(currentVersion));
  }

  /**
   * Returns the packed little-endian rows of {@code column}; throws {@link InputException} if it is
   * missing.
   */
  public byte[] getColumnBytes(Column column) {
    byte[] data = columns.get(column);
    if (data == null) {
      throw new InputException("column \"" + column.name() + "\" is missing");
    }
    return data;
  }

  /** Returns {@link #getColumnBytes} as a little-endian buffer. */
  public ByteBuffer getColumnBuffer(Column column) {
    return ByteBuffer.wrap(getColumnBytes(column)).order(ByteOrder.LITTLE_ENDIAN);
  }

  public byte[] encode() {
    return ChunkEncoder.encodeChunk(this);
  }

  public ChunkRecord toAvro() {
    List<ColumnRecord> columnRecords = new ArrayList<>();
    columns.forEach((c, data) ->
        columnRecords.add(new ColumnRecord(c.name(), c.type(), c.shape(), ByteBuffer.wrap(data))));
    Totals totals = ending.totals();
    return new ChunkRecord(
        origin.policy(),
        origin.actor(),
        origin.session(),
        sequence,
        episode,
        label.orElse(null),
        version.isPresent() ? version.getAsLong() : null,
        steps,
        ending.terminated(),
        ending.truncated(),
        totals == null ? null : new TotalsRecord(totals.reward(), totals.steps()),
        columnRecords);
  }

  /** Decodes a chunk; throws {@link InputException} if {@code bytes} is malformed. */
  public static Chunk decode(byte[] bytes) {
    return decode(ByteBuffer.wrap(bytes));
  }

  /** Like {@link #decode(byte[])}, for the remaining bytes of a heap buffer. */
  public static Chunk decode(ByteBuffer bytes) {
    ChunkRecord record = AvroCodec.CHUNK.decode(bytes);
    // An impossible step count must not reach the step counters or trigger a stop condition.
    if (record.getSteps() > bytes.remaining() / Float.BYTES) {
      throw new InputException(
          "a record of "
              + bytes.remaining()
              + " bytes cannot hold "
              + record.getSteps()
              + " steps");
    }
    return fromAvro(record);
  }

  public static Chunk fromAvro(ChunkRecord record) {
    Map<Column, byte[]> columns = new LinkedHashMap<>();
    for (ColumnRecord column : record.getColumns()) {
      Column key = new Column(column.getName(), column.getType(), column.getShape());
      if (columns.put(key, column.getData().array()) != null) {
        throw new InputException("column " + InputException.quote(key.name()) + " is duplicated");
      }
    }
    TotalsRecord totals = record.getTotals();
    return new Chunk(
        new Origin(record.getPolicy(), record.getActor(), record.getSession()),
        record.getSequence(),
        record.getEpisode(),
        Optional.ofNullable(record.getLabel()),
        record.getVersion() == null ? OptionalLong.empty() : OptionalLong.of(record.getVersion()),
        record.getSteps(),
        new Ending(
            record.getTerminated(),
            record.getTruncated(),
            totals == null ? null : new Totals(totals.getReward(), totals.getSteps())),
        columns);
  }
}
