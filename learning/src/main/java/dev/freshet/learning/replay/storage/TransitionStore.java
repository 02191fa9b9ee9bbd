package dev.freshet.learning.replay.storage;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.function.ObjIntConsumer;

/**
 * A FIFO store of steps, packed into pages, with ids in arrival order.
 *
 * <p>A step's row holds only its next observation, and a pointer to its own observation. That is in
 * its predecessor's row or, if the predecessor is not on the page, in an overflow area after the
 * rows. As a result, memory usage does not depend on chunk boundaries, each page is self-contained,
 * and a full page is immutable and enters a snapshot without a copy. A full page stores each frame
 * of a frame stack once; see {@link StackFinder}.
 */
public final class TransitionStore implements Saveable {
  public static final long NONE = -1;

  /** The page offset that means "no action mask". */
  public static final int NO_MASK = -1;

  /** The format version whose pages may hold a {@link MaskRecord}. */
  private static final int MASKED_FORMAT_VERSION = 2;

  /**
   * The format version that records the page size, and whose pages may have a {@link
   * CompactionIndex}.
   */
  private static final int COMPACTED_FORMAT_VERSION = 3;

  /** Persisted in checkpoints, in the section name of the page that is not yet full. */
  private static final String LAST_PAGE_SUFFIX = "/last";

  // Persisted in checkpoints, in section names.
  private static final String PROVENANCE_SUFFIX = "/provenance";
  private static final String ID_SHIFT_SUFFIX = "/id_shift";

  private final String section;

  private final RowLayout layout;
  private final Optional<PageFile> pageFile;
  private final byte[] zeroState;
  private final PageWorkspace workspace = new PageWorkspace();
  private final List<TransitionPage> pages = new ArrayList<>();

  /** A page holds {@code 1 << pageBits} steps. A restored store keeps its checkpoint's value. */
  private int pageBits;

  /** The array of the last sealed page, in which the next page is written. */
  private byte[] writeBuffer = new byte[0];

  private long firstId;
  private long endId;
  private boolean hasMasks;
  private ProvenanceLog provenanceLog;

  /** The total by which purges have advanced {@code firstId}. */
  private long idShift;

  @SuppressWarnings("UnusedVariable") // Prevents the JIT from eliminating the prefetch reads.
  private int prefetchSink;

  /** If {@code pageFile} is present, full pages move from the heap to it. */
  public TransitionStore(String section, RowLayout layout, Optional<PageFile> pageFile) {
    this.section = section;
    this.pageFile = pageFile;
    this.layout = layout;
    pageBits = layout.pageBits;
    zeroState = new byte[layout.stateBytes];
    provenanceLog = new ProvenanceLog(section + PROVENANCE_SUFFIX);
  }

  /** The oldest step's id. */
  public long getFirstId() {
    return firstId;
  }

  /** The id that the next step will get. */
  public long getEndId() {
    return endId;
  }

  public int size() {
    return (int) (endId - firstId);
  }

  /** Returns the number of calls to {@link #removeFirst} so far. */
  public long getEvictedCount() {
    return firstId - idShift;
  }

  /** Returns the number of steps that were restored from a checkpoint without provenance. */
  public long countStepsWithoutProvenance() {
    return Math.max(0, provenanceLog.getFirstId(endId) - firstId);
  }

  /** A chunk with its columns resolved once, because a lookup costs more than storing a step. */
  public record ChunkColumns(
      int steps,
      boolean terminated,
      byte[] recurrentState,
      byte[][] observations,
      byte[][] stepColumns,
      MaskRecord.Columns masks) {}

  /**
   * Records a chunk's provenance, and resolves the columns to store, which include any action masks
   * if {@code keepMasks}. The caller must then pass each of its steps to {@link #addStep}.
   */
  public ChunkColumns beginChunk(Chunk chunk, Provenance provenance, boolean keepMasks) {
    provenanceLog.removeBefore(getFirstPageId());
    provenanceLog.addEntry(endId, chunk.steps(), provenance);
    return new ChunkColumns(
        chunk.steps(),
        chunk.ending().terminated(),
        layout.stateBytes > 0 ? chunk.getRecurrentState() : zeroState,
        getColumnData(chunk, layout.observationColumns),
        getColumnData(chunk, layout.stepColumns),
        keepMasks ? layout.maskRecord.resolveColumns(chunk) : MaskRecord.Columns.NONE);
  }

  private static byte[][] getColumnData(Chunk chunk, List<Column> columns) {
    byte[][] data = new byte[columns.size()][];
    Arrays.setAll(data, i -> chunk.getColumnBytes(columns.get(i)));
    return data;
  }

  /**
   * Stores one step of a chunk, and returns its id.
   *
   * @param previousId the candidate predecessor, or {@link #NONE}. The two are linked only if its
   *     next observation equals this step's observation.
   */
  public long addStep(ChunkColumns chunkColumns, int step, long previousId) {
    if (getRowIndex(endId) == 0) {
      pages.add(createEmptyPage());
    }
    long id = endId++;
    TransitionPage page = getPage(id);
    boolean follows =
        previousId >= firstId && (step > 0 || isContinuedBy(previousId, chunkColumns));
    int observationOffset;
    if (follows && getPage(previousId) == page) {
      observationOffset = getRowOffset(previousId) + layout.nextObservationOffset;
    } else {
      observationOffset = page.reserveBytes(layout.observationBytes);
      copyColumns(
          chunkColumns.observations(), layout.observationWidths, step, page, observationOffset);
    }
    int offset = getRowOffset(id);
    page.bytes.putInt(
        offset + RowLayout.PREVIOUS_DISTANCE_OFFSET, follows ? (int) (id - previousId) : 0);
    page.bytes.putInt(offset + RowLayout.OBSERVATION_POINTER_OFFSET, observationOffset);
    boolean isLastStep = step == chunkColumns.steps() - 1;
    boolean terminated = isLastStep && chunkColumns.terminated();
    page.bytes.put(
        offset + RowLayout.FLAGS_OFFSET, (byte) (terminated ? RowLayout.TERMINATED_FLAG : 0));
    copyColumns(
        chunkColumns.stepColumns(),
        layout.stepWidths,
        step,
        page,
        offset + RowLayout.REWARD_OFFSET);
    copyColumns(
        chunkColumns.observations(),
        layout.observationWidths,
        step + 1,
        page,
        offset + layout.nextObservationOffset);
    if (layout.stateBytes > 0) {
      byte[] state = step == 0 ? chunkColumns.recurrentState() : new byte[0];
      int stateOffset = state.length == layout.stateBytes ? page.reserveBytes(state.length) : 0;
      page.bytes
          .put(stateOffset, state, 0, stateOffset == 0 ? 0 : state.length)
          .putInt(offset + layout.statePointerOffset, stateOffset);
    }
    hasMasks |=
        layout.maskRecord.appendRecord(chunkColumns.masks(), step, isLastStep, page, offset);
    linkToPrevious(id);
    if (getRowIndex(endId) == 0) {
      writeBuffer = page.sealPage(layout, pageFile);
    }
    return id;
  }

  private TransitionPage createEmptyPage() {
    int allRowBytes = layout.rowBytes << pageBits;
    byte[] bytes =
        writeBuffer.length > 0 ? writeBuffer : new byte[allRowBytes + layout.observationBytes];
    // The page may replace the array with a larger one.
    writeBuffer = new byte[0];
    return new TransitionPage(bytes, allRowBytes, 1 << pageBits, workspace);
  }

  public void removeFirst() {
    firstId++;
    if (getRowIndex(firstId) == 0) {
      pages.remove(0).releaseSlot();
    }
  }

  /** Returns the id of the first page's first row, which may be that of an evicted step. */
  private long getFirstPageId() {
    return firstId - getRowIndex(firstId);
  }

  /**
   * Removes the steps that {@code rule} matches. If any page holds one, even an evicted one, all
   * other steps are copied to new pages under new ids, because a page's name determines its
   * content.
   *
   * @param listener receives the provenance and the step count of each removed chunk
   */
  public StepIdMapping purgeSteps(PurgeRule rule, ObjIntConsumer<Provenance> listener) {
    long firstPageId = getFirstPageId();
    BitSet matchingRows = new BitSet();
    provenanceLog.forEachEntry((from, to, provenance) -> {
      if (to > firstPageId && rule.matches(provenance)) {
        matchingRows.set((int) Math.max(0, from - firstPageId), (int) (to - firstPageId));
        listener.accept(provenance, (int) Math.max(0, to - Math.max(from, firstId)));
      }
    });
    BitSet removed = matchingRows.get(getRowIndex(firstId), getRowIndex(firstId) + size());
    if (matchingRows.isEmpty()) {
      return new StepIdMapping(firstId, endId, firstId, removed);
    }
    long newFirstId = Math.ceilDiv(endId, 1L << pageBits) << pageBits;
    StepIdMapping mapping = new StepIdMapping(firstId, endId, newFirstId, removed);
    copyRetainedSteps(detachPages(newFirstId), mapping);
    provenanceLog = provenanceLog.remapSteps(mapping);
    return mapping;
  }

  /** Moves the pages to a new store, and leaves this one empty at {@code newFirstId}. */
  private TransitionStore detachPages(long newFirstId) {
    TransitionStore detached = new TransitionStore(section, layout, pageFile);
    detached.pages.addAll(pages);
    detached.pageBits = pageBits;
    detached.firstId = firstId;
    detached.endId = endId;
    pages.clear();
    writeBuffer = new byte[0];
    idShift += newFirstId - firstId;
    firstId = newFirstId;
    endId = newFirstId;
    return detached;
  }

  /** Releases each page of {@code source} once it is read, so that memory usage does not double. */
  private void copyRetainedSteps(TransitionStore source, StepIdMapping mapping) {
    StoredStepReader reader = new StoredStepReader(source, layout);
    while (source.size() > 0) {
      long id = source.firstId;
      if (mapping.getNewId(id) != NONE) {
        int distance = source.readPreviousDistance(id);
        addStep(reader.readStep(id), 0, distance == 0 ? NONE : mapping.getNewId(id - distance));
      }
      if (getRowIndex(id + 1) == 0) {
        source.getPage(id).eraseSlot();
      }
      source.removeFirst();
    }
  }

  /** The step that follows {@code id} in its episode, or {@link #NONE} if none is stored. */
  public long getNextId(long id) {
    int distance = getPage(id).nextDistances[getRowIndex(id)];
    return distance == 0 ? NONE : id + distance;
  }

  /** The step that {@code id} follows, or {@link #NONE} if none is stored. */
  public long getPreviousId(long id) {
    int distance = readPreviousDistance(id);
    return distance == 0 || id - distance < firstId ? NONE : id - distance;
  }

  private int readPreviousDistance(long id) {
    return readRowHeader(id).getInt(getRowOffset(id) + RowLayout.PREVIOUS_DISTANCE_OFFSET);
  }

  /** Returns whether the actor's recurrent state before this step is stored. */
  public boolean hasState(long id) {
    return layout.stateBytes > 0
        && readRowHeader(id).getInt(getRowOffset(id) + layout.statePointerOffset) > 0;
  }

  /**
   * Copies the step's recurrent state to {@code row} of {@code states}, or zeros if none is stored.
   */
  public void readState(long id, ByteBuffer states, int row) {
    int offset = readRowHeader(id).getInt(getRowOffset(id) + layout.statePointerOffset);
    byte[] bytes =
        offset == 0 ? zeroState : getPage(id).readBytes(offset, layout.stateBytes).array();
    states.put(row * layout.stateBytes, bytes, offset, layout.stateBytes);
  }

  /**
   * Returns a buffer that holds the step's row, except its next observation, at {@link
   * #getRowOffset}. It is valid until the next read.
   */
  public ByteBuffer readRowHeader(long id) {
    return getPage(id).readBytes(getRowOffset(id), layout.nextObservationOffset);
  }

  /**
   * Copies the observation at {@code offset} of the step's page to {@code row} of {@code leaves}.
   */
  public void copyObservation(long id, int offset, List<ByteBuffer> leaves, int row) {
    TransitionPage page = getPage(id);
    int[] widths = layout.observationWidths;
    for (int leaf = 0, start = offset; leaf < widths.length; start += widths[leaf++]) {
      page.copyBytes(start, widths[leaf], leaves.get(leaf), row * widths[leaf]);
    }
  }

  /**
   * Returns the page offset of the step's observation, given its {@link #readRowHeader}, which
   * stays valid.
   */
  public int getObservationOffset(long id, ByteBuffer header) {
    int offset = getRowOffset(id);
    int pointer = header.getInt(offset + RowLayout.OBSERVATION_POINTER_OFFSET);
    return RowLayout.hasMaskRecord(header, offset)
        ? getPage(id).readBytes(pointer, Integer.BYTES).getInt(pointer)
        : pointer;
  }

  /** Returns whether any step so far had an action mask. */
  public boolean hasMasks() {
    return hasMasks;
  }

  /** Returns the page offset of the mask of the step's observation, or {@link #NO_MASK}. */
  public int getMaskOffset(long id) {
    return findMask(id, RowLayout.MASK_FLAG);
  }

  /**
   * Returns the page offset of the mask of the step's next observation, or {@link #NO_MASK}. Only
   * the last step of a chunk can have one.
   */
  public int getNextMaskOffset(long id) {
    return findMask(id, RowLayout.NEXT_MASK_FLAG);
  }

  private int findMask(long id, int maskFlag) {
    ByteBuffer header = readRowHeader(id);
    int flags = header.get(getRowOffset(id) + RowLayout.FLAGS_OFFSET);
    if ((flags & maskFlag) == 0) {
      return NO_MASK;
    }
    boolean isSecondMask =
        maskFlag == RowLayout.NEXT_MASK_FLAG && (flags & RowLayout.MASK_FLAG) != 0;
    return header.getInt(getRowOffset(id) + RowLayout.OBSERVATION_POINTER_OFFSET)
        + Integer.BYTES
        + (isSecondMask ? layout.maskRecord.maskBytes : 0);
  }

  /**
   * Returns a buffer that holds the mask at {@code offset} of the step's page. It is valid until
   * the next read.
   */
  public ByteBuffer readMask(long id, int offset) {
    return getPage(id).readBytes(offset, layout.maskRecord.maskBytes);
  }

  /** Reads a few bytes of each row, so that the cache misses overlap. */
  public void prefetchRows(long[] ids) {
    for (int i = 0; i < ids.length && pageFile.isEmpty() && layout.stackLeafCount == 0; i++) {
      byte[] bytes = getPage(ids[i]).bytes.array();
      int offset = getRowOffset(ids[i]);
      prefetchSink ^=
          bytes[offset]
              ^ bytes[Math.max(0, offset - layout.observationBytes)]
              ^ bytes[offset + layout.rowBytes - 1];
    }
  }

  public int getRowOffset(long id) {
    return getRowIndex(id) * layout.rowBytes;
  }

  private int getRowIndex(long id) {
    return (int) id & ((1 << pageBits) - 1);
  }

  private TransitionPage getPage(long id) {
    return pages.get((int) ((id >> pageBits) - (firstId >> pageBits)));
  }

  private void linkToPrevious(long id) {
    long previousId = getPreviousId(id);
    if (previousId != NONE) {
      getPage(previousId).nextDistances[getRowIndex(previousId)] = (int) (id - previousId);
    }
  }

  private boolean isContinuedBy(long id, ChunkColumns chunkColumns) {
    int offset = getRowOffset(id) + layout.nextObservationOffset;

    for (int leaf = 0; leaf < layout.observationWidths.length; leaf++) {
      int length = layout.observationWidths[leaf];
      byte[] stored = getPage(id).readBytes(offset, length).array();
      if (!Arrays.equals(
          stored, offset, offset + length, chunkColumns.observations()[leaf], 0, length)) {
        return false;
      }
      offset += length;
    }
    return true;
  }

  private static void copyColumns(
      byte[][] columns, int[] widths, int row, TransitionPage page, int start) {
    int offset = start;
    for (int i = 0; i < widths.length; i++) {
      System.arraycopy(columns[i], row * widths[i], page.bytes.array(), offset, widths[i]);
      offset += widths[i];
    }
  }

  @Override
  public void saveState(Snapshot snapshot) {
    boolean compacted = layout.stackLeafCount > 0;
    int uncompactedVersion = hasMasks ? MASKED_FORMAT_VERSION : 1;
    snapshot.writeSection(
        section,
        compacted ? COMPACTED_FORMAT_VERSION : uncompactedVersion,
        out -> {
          out.writeLong(firstId);
          out.writeLong(endId);
          if (compacted) {
            out.writeBoolean(hasMasks);
            out.writeByte(pageBits);
          }
        });
    provenanceLog.saveState(snapshot);
    if (idShift > 0) {
      snapshot.writeSection(section + ID_SHIFT_SUFFIX, 1, out -> out.writeLong(idShift));
    }
    long pageNumber = firstId >> pageBits;
    for (TransitionPage page : pages) {
      if (isPageFull(pageNumber)) {
        snapshot.pages().put(getPageName(pageNumber++), page.getContents());
      } else {
        snapshot
            .sections()
            .put(
                getLastPageSection(),
                page.copyPartialContents(getRowIndex(endId), layout.rowBytes));
      }
    }
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        section,
        COMPACTED_FORMAT_VERSION,
        in -> {
          firstId = in.readLong();
          endId = in.readLong();
          boolean compacted = in.getFormatVersion() == COMPACTED_FORMAT_VERSION;
          hasMasks = compacted ? in.readBoolean() : in.getFormatVersion() == MASKED_FORMAT_VERSION;
          pageBits = compacted ? in.readByte() : layout.implicitPageBits;
        });
    provenanceLog.restoreState(snapshot);
    if (snapshot.sections().containsKey(section + ID_SHIFT_SUFFIX)) {
      snapshot.readSection(section + ID_SHIFT_SUFFIX, 1, in -> idShift = in.readLong());
    }
    for (long pageNumber = firstId >> pageBits; pageNumber << pageBits < endId; pageNumber++) {
      pages.add(
          isPageFull(pageNumber)
              ? TransitionPage.restoreFullPage(
                  snapshot.getPage(getPageName(pageNumber)), 1 << pageBits, pageFile, workspace)
              : restoreLastPage(snapshot.getSection(getLastPageSection())));
    }
    for (long id = firstId; id < endId; id++) {
      linkToPrevious(id);
    }
  }

  private TransitionPage restoreLastPage(byte[] saved) {
    return new TransitionPage(saved.clone(), saved.length, 1 << pageBits, workspace);
  }

  private boolean isPageFull(long pageNumber) {
    return pageNumber < endId >> pageBits;
  }

  private String getLastPageSection() {
    return section + LAST_PAGE_SUFFIX;
  }

  private String getPageName(long pageNumber) {
    return section + "/" + pageNumber;
  }
}
