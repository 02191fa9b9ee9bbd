package dev.freshet.jobs.join;

import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * An append-only log of time-ordered records, packed into pages. A full page is immutable, so a
 * checkpoint stores it once. A position holds the page number in its high 32 bits and the byte
 * offset in its low 32 bits.
 */
final class PagedLog implements Saveable {
  static final long NO_POSITION = -1;

  /**
   * Suffix of the section that holds the last, mutable page. Persisted in checkpoints; do not
   * change.
   */
  private static final String LAST_PAGE_SUFFIX = "/last";

  private final String section;
  private final PageAllocator allocator;
  private final List<Page> pages = new ArrayList<>();

  private int firstPageNumber;

  private static final class Page {
    final ByteBuffer bytes;
    long maxTime;

    Page(ByteBuffer bytes, long maxTime) {
      this.bytes = bytes;
      this.maxTime = maxTime;
    }
  }

  PagedLog(String section, PageAllocator allocator) {
    this.allocator = allocator;
    this.section = section;
  }

  /**
   * Allocates a record of {@code length} bytes, which the caller must fill before the next call.
   *
   * @return the record's position, which is greater than all earlier positions
   */
  long allocateRecord(long time, int length) {
    if (pages.isEmpty() || getLastPage().bytes.remaining() < Integer.BYTES + length) {
      int pageBytes = Math.max(PageAllocator.PAGE_BYTES, Integer.BYTES + length);
      pages.add(new Page(allocator.allocatePage(pageBytes), time));
    }
    Page lastPage = getLastPage();
    long position = toPosition(firstPageNumber + pages.size() - 1, lastPage.bytes.position());
    lastPage.bytes.putInt(length).position(lastPage.bytes.position() + length);
    lastPage.maxTime = time;
    return position;
  }

  private Page getLastPage() {
    return pages.getLast();
  }

  private static long toPosition(int page, int offset) {
    return (long) page << Integer.SIZE | offset;
  }

  private static int getPageNumber(long position) {
    return (int) (position >> Integer.SIZE);
  }

  /** Returns a writable view of the record at {@code position}. */
  ByteBuffer getRecord(long position) {
    ByteBuffer page = pages.get(getPageNumber(position) - firstPageNumber).bytes;
    return page.slice((int) position + Integer.BYTES, page.getInt((int) position));
  }

  /**
   * Returns the position of the first record at or after {@code position}, or {@link #NO_POSITION}.
   */
  long findRecordAtOrAfter(long position) {
    long candidate = Math.max(position, toPosition(firstPageNumber, 0));
    while (getPageNumber(candidate) - firstPageNumber < pages.size()) {
      if ((int) candidate
          < pages.get(getPageNumber(candidate) - firstPageNumber).bytes.position()) {
        return candidate;
      }
      candidate = toPosition(getPageNumber(candidate) + 1, 0);
    }
    return NO_POSITION;
  }

  /**
   * Returns the exclusive end position of the record of {@code length} bytes at {@code position}.
   */
  static long getEndPosition(long position, int length) {
    return position + Integer.BYTES + length;
  }

  /** Drops the pages whose records are all older than {@code time}. */
  void dropPagesBefore(long time) {
    while (!pages.isEmpty() && pages.get(0).maxTime < time) {
      allocator.releasePage(pages.removeFirst().bytes);
      firstPageNumber++;
    }
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        section,
        1,
        out -> {
          out.writeInt(firstPageNumber);
          out.writeInt(pages.size());
          for (Page page : pages) {
            out.writeLong(page.maxTime);
            out.writeInt(page.bytes.position());
          }
        });
    for (int i = 0; i < pages.size(); i++) {
      ByteBuffer page = pages.get(i).bytes;
      if (i == pages.size() - 1) {
        snapshot.sections().put(section + LAST_PAGE_SUFFIX, copyPage(page));
      } else {
        snapshot
            .pages()
            .put(
                section + "/" + (firstPageNumber + i),
                () -> page.hasArray() ? page.array() : copyPage(page));
      }
    }
  }

  private static byte[] copyPage(ByteBuffer page) {
    byte[] copy = new byte[page.capacity()];
    page.get(0, copy);
    return copy;
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        section,
        1,
        in -> {
          firstPageNumber = in.readInt();
          for (int pageNumber = firstPageNumber, end = firstPageNumber + in.readInt();
              pageNumber < end;
              pageNumber++) {
            byte[] bytes =
                pageNumber == end - 1
                    ? snapshot.getSection(section + LAST_PAGE_SUFFIX).clone()
                    : snapshot.getPage(section + "/" + pageNumber).get();
            long maxTime = in.readLong();
            pages.add(new Page(allocator.loadPage(bytes).position(in.readInt()), maxTime));
          }
        });
  }
}
