package dev.freshet.learning.compute.torch;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/**
 * Loads PyTorch's native libraries for DJL. The JVM binds each library file to a single class
 * loader, and a Flink cluster creates a class loader for each job.
 */
public final class NativeLibraryLoader {
  private NativeLibraryLoader() {}

  /**
   * Loads the library at {@code path}. DJL calls this method reflectively, so its name must not
   * change.
   */
  public static void load(String path) throws IOException {
    try {
      System.load(path);
    } catch (UnsatisfiedLinkError e) {
      if (!String.valueOf(e.getMessage()).contains("another classloader")) {
        throw e;
      }
      // Only djl_torch has JNI methods. The other libraries just need to be mapped in the process.
      if (path.endsWith(System.mapLibraryName("djl_torch"))) {
        Path copy = Files.createTempFile("freshet-", System.mapLibraryName("djl_torch"));
        try {
          System.load(
              Files.copy(Path.of(path), copy, StandardCopyOption.REPLACE_EXISTING).toString());
        } finally {
          Files.delete(copy);
        }
      }
    }
  }
}
