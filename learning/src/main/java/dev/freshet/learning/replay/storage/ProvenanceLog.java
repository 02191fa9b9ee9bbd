package dev.freshet.learning.replay.storage;

import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.state.Snapshot;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;

/**
 * The provenance of a store's steps, as one entry for each chunk, in id order. A full page of
 * entries is immutable. Steps from a checkpoint that had no provenance precede the first entry.
 */
public final class ProvenanceLog {
  /** An entry is a step count followed by the fields of a {@link Provenance}. It is persisted. */
  public static final int ENTRY_BYTES = 2 * Integer.BYTES + 4 * Long.BYTES;

  private static final int PAGE_BYTES = 2048 * ENTRY_BYTES;

  private final String section;

  /** Only the last page can have remaining capacity. */
  private final Deque<Page> pages = new ArrayDeque<>();

  /** The entries before the position of {@code entries}, for the steps from {@code firstId}. */
  private static final class Page {
    final long firstId;
    final ByteBuffer entries;
    long endId;

    Page(long firstId, ByteBuffer entries) {
      this.firstId = firstId;
      this.entries = entries;
      endId = firstId;
      for (int offset = 0; offset < entries.position(); offset += ENTRY_BYTES) {
        endId += entries.getInt(offset);
      }
    }
  }

  /** Receives the provenance of the steps in [{@code firstId}, {@code endId}). */
  interface EntryVisitor {
    void visitEntry(long firstId, long endId, Provenance provenance);
  }

  ProvenanceLog(String section) {
    this.section = section;
  }

  /** Appends an entry. Its {@code firstId} must be the end of the previous entry, if any. */
  void addEntry(long firstId, int stepCount, Provenance provenance) {
    if (pages.isEmpty() || !pages.getLast().entries.hasRemaining()) {
      pages.addLast(new Page(firstId, ByteBuffer.allocate(PAGE_BYTES)));
    }
    Page page = pages.getLast();
    page.endId += stepCount;
    page.entries
        .putInt(stepCount)
        .putLong(provenance.actorHash())
        .putLong(provenance.idHash())
        .putInt(provenance.partition())
        .putLong(provenance.offset())
        .putLong(provenance.decisionMillis());
  }

  /** Removes the pages that describe only steps before {@code id}. */
  void removeBefore(long id) {
    while (!pages.isEmpty() && pages.getFirst().endId <= id) {
      pages.removeFirst();
    }
  }

  /** Returns the id of the first step that has an entry, or {@code endId} if there is none. */
  long getFirstId(long endId) {
    return pages.isEmpty() ? endId : pages.getFirst().firstId;
  }

  void forEachEntry(EntryVisitor visitor) {
    for (Page page : pages) {
      ByteBuffer in = page.entries.duplicate().flip();
      for (long firstId = page.firstId; in.hasRemaining(); ) {
        long endId = firstId + in.getInt();
        visitor.visitEntry(
            firstId,
            endId,
            new Provenance(in.getLong(), in.getLong(), in.getInt(), in.getLong(), in.getLong()));
        firstId = endId;
      }
    }
  }

  /** Returns a log of the steps that {@code mapping} retains, under their new ids. */
  ProvenanceLog remapSteps(StepIdMapping mapping) {
    ProvenanceLog remapped = new ProvenanceLog(section);
    forEachEntry((firstId, endId, provenance) -> {
      long firstStoredId = Math.max(firstId, mapping.getOldFirstId());
      if (firstStoredId < endId && mapping.getNewId(firstStoredId) != TransitionStore.NONE) {
        remapped.addEntry(
            mapping.getNewId(firstStoredId), (int) (endId - firstStoredId), provenance);
      }
    });
    return remapped;
  }

  void saveState(Snapshot snapshot) {
    if (pages.isEmpty()) {
      return;
    }
    ByteBuffer last = pages.getLast().entries;
    snapshot.writeSection(
        section,
        1,
        out -> {
          out.writeLong(pages.getFirst().firstId);
          out.writeLong(pages.getLast().firstId);
          Snapshot.writeBytes(out, Arrays.copyOf(last.array(), last.position()));
        });
    pages.stream()
        .limit(pages.size() - 1L)
        .forEach(page -> snapshot.pages().put(getPageName(page.firstId), page.entries::array));
  }

  void restoreState(Snapshot snapshot) {
    if (!snapshot.sections().containsKey(section)) {
      return;
    }
    snapshot.readSection(
        section,
        1,
        in -> {
          long firstId = in.readLong();
          long lastPageId = in.readLong();
          for (long id = firstId; id < lastPageId; id = pages.getLast().endId) {
            byte[] entries = snapshot.getPage(getPageName(id)).get();
            pages.addLast(new Page(id, ByteBuffer.wrap(entries).position(entries.length)));
          }
          pages.addLast(
              new Page(lastPageId, ByteBuffer.allocate(PAGE_BYTES).put(Snapshot.readBytes(in))));
        });
  }

  /** A store never reuses an id, so a name always has the same content. */
  private String getPageName(long firstId) {
    return section + "/" + firstId;
  }
}
