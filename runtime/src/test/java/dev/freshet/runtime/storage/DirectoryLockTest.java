package dev.freshet.runtime.storage;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DirectoryLockTest {
  @TempDir Path directory;

  /**
   * Exits with code 0 if the file that {@code arguments[0]} names is locked, and otherwise with
   * code 3.
   */
  static final class LockChecker {
    public static void main(String[] arguments) {
      System.exit(DirectoryLock.isHeld(Path.of(arguments[0])) ? 0 : 3);
    }
  }

  private static int checkLockInAnotherProcess(Path file) throws Exception {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    return new ProcessBuilder(
            java,
            "-cp",
            System.getProperty("java.class.path"),
            LockChecker.class.getName(),
            file.toString())
        .start()
        .waitFor();
  }

  @Test
  void keepsLockWhenOwningProcessQueriesIt() throws Exception {
    Path file = directory.resolve("freshet.lock");
    Path alias = directory.resolve(".").resolve("freshet.lock");
    try (DirectoryLock _ = DirectoryLock.tryAcquire(file).orElseThrow()) {
      assertThat(DirectoryLock.isHeld(alias)).isTrue();
      assertThat(DirectoryLock.tryAcquire(alias)).isEmpty();
      assertThat(checkLockInAnotherProcess(file)).isZero();
    }
    assertThat(DirectoryLock.isHeld(file)).isFalse();
    assertThat(checkLockInAnotherProcess(file)).isEqualTo(3);
  }
}
