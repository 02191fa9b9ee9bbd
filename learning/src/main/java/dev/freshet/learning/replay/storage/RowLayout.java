package dev.freshet.learning.replay.storage;

import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Column;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * The byte layout of a stored step's row, in order: the id distance to its predecessor, the page
 * offset of its observation or {@link MaskRecord}, its flags, its reward, action and optional
 * log-probability, the page offset of any recurrent state, and its next observation.
 */
public final class RowLayout {
  static final int PREVIOUS_DISTANCE_OFFSET = 0;
  static final int OBSERVATION_POINTER_OFFSET = 4;
  static final int FLAGS_OFFSET = 8;
  public static final int REWARD_OFFSET = 9;
  public static final int ACTION_OFFSET = REWARD_OFFSET + Float.BYTES;
  static final int TERMINATED_FLAG = 1;
  static final int MASK_FLAG = 2;
  static final int NEXT_MASK_FLAG = 4;
  private static final int PAGE_BYTES = 256 << 10;

  /** Each episode on a page costs one whole frame stack, so such a page must span many steps. */
  private static final int STACKED_PAGE_BYTES = 4 << 20;

  final List<Column> stepColumns = new ArrayList<>(List.of(Column.REWARD));
  final List<Column> observationColumns;
  final MaskRecord maskRecord;

  /** The size in bytes of each leaf. */
  public final int[] observationWidths;

  public final int[] actionWidths;
  final int[] stepWidths;
  public final int observationBytes;
  public final int logProbOffset;
  final int statePointerOffset;
  public final int stateBytes;
  public final int nextObservationOffset;
  public final int rowBytes;

  /** For each observation leaf, the ways in which it may be a frame stack. */
  final List<List<StackGeometry>> stackCandidates;

  /** The number of observation leaves that may be frame stacks. */
  final int stackLeafCount;

  /** A page of a new store holds {@code 1 << pageBits} steps. */
  final int pageBits;

  /** The {@link #pageBits} of a checkpoint that does not record it. Never greater. */
  final int implicitPageBits;

  public RowLayout(Spaces spaces, SampleSpec spec) {
    stepColumns.addAll(spaces.actionColumns());
    logProbOffset = REWARD_OFFSET + stepColumns.stream().mapToInt(Column::getRowBytes).sum();
    boolean hasLogProbs = spec.requiresLogProbs();
    if (hasLogProbs) {
      stepColumns.add(Column.LOG_PROB);
    }
    statePointerOffset = logProbOffset + (hasLogProbs ? Float.BYTES : 0);
    stateBytes = spec.getStateSize() * Float.BYTES;
    maskRecord = new MaskRecord(spaces.action());
    observationColumns = spaces.observationColumns();
    observationWidths = observationColumns.stream().mapToInt(Column::getRowBytes).toArray();
    actionWidths = spaces.actionColumns().stream().mapToInt(Column::getRowBytes).toArray();
    stepWidths = stepColumns.stream().mapToInt(Column::getRowBytes).toArray();
    observationBytes = Arrays.stream(observationWidths).sum();
    nextObservationOffset = statePointerOffset + (stateBytes > 0 ? Integer.BYTES : 0);
    rowBytes = nextObservationOffset + observationBytes;
    stackCandidates = observationColumns.stream().map(StackGeometry::listCandidates).toList();
    stackLeafCount = (int) stackCandidates.stream().filter(list -> !list.isEmpty()).count();
    implicitPageBits = computePageBits(PAGE_BYTES);
    pageBits = stackLeafCount == 0 ? implicitPageBits : computePageBits(STACKED_PAGE_BYTES);
  }

  private int computePageBits(int pageBytes) {
    return Integer.numberOfTrailingZeros(
        Integer.highestOneBit(Math.clamp(pageBytes / rowBytes, 16, 2048)));
  }

  /**
   * Returns the heap usage per step of the indexes of compacted pages, even if those are on disk.
   */
  public int getIndexBytesPerStep() {
    return stackLeafCount * CompactionIndex.HEAP_BYTES_PER_STACK;
  }

  /**
   * Returns the heap that one store needs besides its steps: a page each for writing, reading, the
   * checkpoint's copy of the last page and the evicted part of the first.
   */
  public long estimateStoreOverheadBytes() {
    return 4 * ((long) rowBytes << pageBits);
  }

  /** Returns whether the row at {@code rowOffset} points to a {@link MaskRecord}. */
  static boolean hasMaskRecord(ByteBuffer page, int rowOffset) {
    return (page.get(rowOffset + FLAGS_OFFSET) & (MASK_FLAG | NEXT_MASK_FLAG)) != 0;
  }

  /** Returns whether the step whose row is at {@code rowOffset} reached a terminal state. */
  public static boolean isTerminated(ByteBuffer page, int rowOffset) {
    return (page.get(rowOffset + FLAGS_OFFSET) & TERMINATED_FLAG) != 0;
  }
}
