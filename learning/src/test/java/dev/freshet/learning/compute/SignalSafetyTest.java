package dev.freshet.learning.compute;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A failure of this test usually aborts the JVM, because the native heap is corrupt. */
@EnabledOnOs(OS.LINUX)
class SignalSafetyTest {
  /** The JVM installs a handler for this signal, which does nothing. */
  private static final int SIGPIPE = 13;

  private static final String THREAD_NAME = "signalled";

  private static byte[] trainPolicy(LearnerConfig config) {
    try (Learner learner = new Learner(config)) {
      InputFixtures.createConstantInputs(config, "s", 200, 1, OptionalLong.empty())
          .forEach(learner::processInput);
      assertThat(learner.getVersion()).isPositive();
      return learner.encodeServingPolicy();
    }
  }

  /** Signals the training thread and PyTorch's workers, which inherit its name. */
  private static int signalTrainingThreads() {
    Function tgkill = NativeLibrary.getInstance(Platform.C_LIBRARY_NAME).getFunction("tgkill");
    int processId = (int) ProcessHandle.current().pid();
    int signalCount = 0;
    for (File task : new File("/proc/self/task").listFiles()) {
      if (hasTrainingThreadName(task.toPath())) {
        tgkill.invokeInt(new Object[] {processId, Integer.valueOf(task.getName()), SIGPIPE});
        signalCount++;
      }
    }
    return signalCount;
  }

  private static boolean hasTrainingThreadName(Path task) {
    try {
      return Files.readString(task.resolve("comm")).startsWith(THREAD_NAME);
    } catch (IOException e) {
      // The thread has ended.
      return false;
    }
  }

  @ParameterizedTest
  @CsvSource({"r2d2, 1", "impala, 2"})
  void signalsDuringLstmUpdatesDoNotChangePolicy(String algorithm, int threadCount) {
    // oneDNN moves the stack pointer only for products with a long inner dimension. A list of
    // devices selects libtorch's LSTM.
    LearnerConfig config =
        InputFixtures.createConfig(
            algorithm,
            "algorithm.network.memory=384",
            "device=[cpu, cpu]",
            "threads=" + threadCount);
    CompletableFuture<byte[]> signalledPolicy =
        CompletableFuture.supplyAsync(
            () -> trainPolicy(config), task -> new Thread(task, THREAD_NAME).start());
    int signalCount = 0;
    while (!signalledPolicy.isDone()) {
      signalCount += signalTrainingThreads();
      LockSupport.parkNanos(200_000);
    }

    assertThat(signalCount).isPositive();
    assertThat(signalledPolicy.join()).isEqualTo(trainPolicy(config));
  }
}
