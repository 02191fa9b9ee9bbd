package dev.freshet.jobs.join;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import org.slf4j.LoggerFactory;

/**
 * Allocates pages outside the heap, in a memory-mapped temporary file. The file is never read after
 * a restart, so it is not synced. Released pages are reused, and the file does not shrink.
 */
final class MappedPageAllocator implements PageAllocator {
  /** Linux limits a process to about 65,000 mappings, so each one holds many pages. */
  private static final int SEGMENT_BYTES = 64 * PAGE_BYTES;

  private static final byte[] ZERO_PAGE = new byte[PAGE_BYTES];

  private final Path directory;
  private final FileChannel file;

  /** A second descriptor, because an interrupt closes {@link #file}. */
  private final RandomAccessFile truncatableFile;

  private final Map<Integer, Deque<ByteBuffer>> freePagesByCapacity = new HashMap<>();
  private ByteBuffer segment = ByteBuffer.allocate(0);
  private long fileBytes;

  MappedPageAllocator(Path directory) throws IOException {
    this.directory = directory;
    Path path = Files.createDirectories(directory).resolve("join-" + UUID.randomUUID());
    truncatableFile = new RandomAccessFile(Files.createFile(path).toFile(), "rw");
    file = FileChannel.open(path, READ, WRITE, DELETE_ON_CLOSE);
  }

  @Override
  public ByteBuffer allocatePage(int minBytes) {
    int capacity = Math.ceilDiv(minBytes, PAGE_BYTES) * PAGE_BYTES;
    ByteBuffer page = getFreePages(capacity).poll();
    if (page != null) {
      return page;
    }
    if (segment.remaining() < capacity) {
      segment = appendSegment(Math.max(SEGMENT_BYTES, capacity));
    }
    page = segment.slice(segment.position(), capacity);
    segment.position(segment.position() + capacity);
    return page;
  }

  private Deque<ByteBuffer> getFreePages(int capacity) {
    return freePagesByCapacity.computeIfAbsent(capacity, unusedCapacity -> new ArrayDeque<>());
  }

  private ByteBuffer appendSegment(int segmentBytes) {
    try {
      // In a sparse file, a full disk would cause a bus error instead of an IOException.
      for (int offset = 0; offset < segmentBytes; ) {
        int length = Math.min(PAGE_BYTES, segmentBytes - offset);
        offset += file.write(ByteBuffer.wrap(ZERO_PAGE, 0, length), fileBytes + offset);
      }
      ByteBuffer mapping = file.map(FileChannel.MapMode.READ_WRITE, fileBytes, segmentBytes);
      fileBytes += segmentBytes;
      return mapping;
    } catch (IOException e) {
      throw new UncheckedIOException(
          "cannot extend the file of join.storage=disk in %s beyond %d MiB: %s"
              .formatted(directory, fileBytes >> 20, e.getMessage()),
          e);
    }
  }

  @Override
  public ByteBuffer loadPage(byte[] content) {
    return allocatePage(content.length).put(0, content);
  }

  @Override
  public void releasePage(ByteBuffer page) {
    page.clear();
    for (int offset = 0; offset < page.capacity(); offset += PAGE_BYTES) {
      page.put(offset, ZERO_PAGE);
    }
    getFreePages(page.capacity()).push(page);
  }

  @Override
  public void close() {
    try (file;
        truncatableFile) {
      // The mappings last until they are garbage collected, and would retain the disk space.
      truncatableFile.setLength(0);
    } catch (IOException e) {
      LoggerFactory.getLogger(getClass())
          .debug("cannot truncate the join's file in {}", directory, e);
    }
  }
}
