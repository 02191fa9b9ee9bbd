package dev.freshet.learning.replay.storage;

import static java.util.Objects.requireNonNull;

import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.schemas.Spaces;
import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Stores full replay pages in fixed-size slots of one sparse file. The file is unlinked when it is
 * opened, so it cannot outlive the process. The operating system's page cache keeps as much of it
 * in memory as fits.
 */
public final class PageFile implements AutoCloseable {
  private final Path directory;
  private final long slotBytes;
  private final Deque<Long> freeOffsets = new ArrayDeque<>();
  private @Nullable FileChannel channel;
  private ByteBuffer readBuffer = ByteBuffer.allocate(0);
  private long endOffset;

  /** The location of one page in the file. */
  final class Slot implements Supplier<byte[]> {
    private final long fileOffset;
    private final int length;

    private Slot(long fileOffset, int length) {
      this.fileOffset = fileOffset;
      this.length = length;
    }

    /**
     * Returns a buffer that holds the requested range at its page offset. It is valid until the
     * next read of this file.
     */
    ByteBuffer readBytes(int offset, int count) {
      readFully(readBuffer.slice(offset, count), fileOffset + offset);
      return readBuffer;
    }

    @Override
    public byte[] get() {
      ByteBuffer contents = ByteBuffer.allocate(length);
      readFully(contents, fileOffset);
      return contents.array();
    }

    void eraseContents() {
      writeBytes(new byte[length], fileOffset);
    }

    void releaseSlot() {
      freeOffsets.push(fileOffset);
    }
  }

  /** The file is created when the first page is written. */
  public PageFile(Path directory, Spaces spaces, SampleSpec spec) {
    this.directory = directory;
    RowLayout layout = new RowLayout(spaces, spec);
    long maxStepBytes =
        (long) layout.rowBytes
            + layout.observationBytes
            + layout.stateBytes
            + layout.maskRecord.getMaxBytes();
    slotBytes = maxStepBytes << layout.pageBits;
  }

  Slot writePage(byte[] page) {
    Slot slot = new Slot(freeOffsets.isEmpty() ? endOffset : freeOffsets.pop(), page.length);
    endOffset = Math.max(endOffset, slot.fileOffset + slotBytes);
    writeBytes(page, slot.fileOffset);
    return slot;
  }

  private void writeBytes(byte[] page, long fileOffset) {
    try {
      if (channel == null) {
        channel =
            FileChannel.open(
                Files.createTempFile(directory, "freshet-replay-", ""),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE);
      }
      if (page.length > readBuffer.capacity()) {
        readBuffer = ByteBuffer.allocate(page.length).order(ByteOrder.LITTLE_ENDIAN);
      }
      for (ByteBuffer remaining = ByteBuffer.wrap(page); remaining.hasRemaining(); ) {
        channel.write(remaining, fileOffset + remaining.position());
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot write a replay page to a file in " + directory, e);
    }
  }

  private void readFully(ByteBuffer target, long position) {
    try {
      while (target.hasRemaining()) {
        if (requireNonNull(channel).read(target, position + target.position()) < 0) {
          throw new EOFException();
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read a replay page from a file in " + directory, e);
    }
  }

  @Override
  public void close() {
    try {
      if (channel != null) {
        channel.close();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
