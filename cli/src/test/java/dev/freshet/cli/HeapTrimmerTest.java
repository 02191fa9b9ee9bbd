package dev.freshet.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.testkit.Await;
import org.junit.jupiter.api.Test;

class HeapTrimmerTest {
  /** Promotes about 500 MB of garbage, and exits normally once that has been collected. */
  static final class GarbageProducer {
    static void main() {
      HeapTrimmer.startDaemon();
      byte[][] pages = new byte[4][];
      for (int i = 0; i < 32; i++) {
        pages[i % pages.length] = new byte[16 << 20];
      }
      Runtime runtime = Runtime.getRuntime();
      Await.waitUntil(() -> runtime.totalMemory() - runtime.freeMemory() < 300 << 20);
    }
  }

  @Test
  void collectsPromotedGarbageLongBeforeHeapLimit() throws Exception {
    Process process =
        new ProcessBuilder(
                CliProcess.JAVA,
                "@src/main/jvm.options",
                "-Xmx4g",
                "-cp",
                System.getProperty("java.class.path"),
                GarbageProducer.class.getName())
            .redirectErrorStream(true)
            .start();

    assertThat(process.inputReader().readAllAsString()).isEmpty();
    assertThat(process.waitFor()).isZero();
  }
}
