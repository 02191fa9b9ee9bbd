package dev.freshet.runtime.storage;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;

/**
 * An exclusive lock on a run directory's lock file, effective between processes and within this
 * JVM. A POSIX lock is released when its process closes any descriptor of the file, so this class
 * records the files that this JVM has locked and never opens them again.
 */
final class DirectoryLock implements AutoCloseable {
  /** Real paths. Guarded by the class's monitor. */
  private static final Set<Path> LOCKED_FILES = new HashSet<>();

  private final Path file;
  private final FileChannel channel;

  private DirectoryLock(Path file, FileChannel channel) {
    this.file = file;
    this.channel = channel;
  }

  /** Creates {@code file} if it is missing, and locks it. Returns empty if it is already locked. */
  static synchronized Optional<DirectoryLock> tryAcquire(Path file) throws IOException {
    if (Files.exists(file) && LOCKED_FILES.contains(file.toRealPath())) {
      return Optional.empty();
    }
    FileChannel channel =
        FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    try {
      if (channel.tryLock() != null) {
        Path realPath = file.toRealPath();
        LOCKED_FILES.add(realPath);
        return Optional.of(new DirectoryLock(realPath, channel));
      }
    } catch (IOException e) {
      channel.close();
      throw e;
    }
    channel.close();
    return Optional.empty();
  }

  /** Returns whether any process holds the lock. A missing or unreadable file is not locked. */
  static synchronized boolean isHeld(Path file) {
    try {
      if (LOCKED_FILES.contains(file.toRealPath())) {
        return true;
      }
      try (FileChannel channel = FileChannel.open(file)) {
        return channel.tryLock(0, Long.MAX_VALUE, /* shared= */ true) == null;
      }
    } catch (IOException e) {
      return false;
    }
  }

  @Override
  public void close() throws IOException {
    synchronized (DirectoryLock.class) {
      if (channel.isOpen()) {
        LOCKED_FILES.remove(file);
        channel.close();
      }
    }
  }
}
