package dev.freshet.learning.compute.torch;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import java.util.function.Supplier;

/**
 * Defers asynchronous signals, such as those of a sampling profiler, while PyTorch operators run.
 *
 * <p>The x86 GEMM kernels of the oneDNN in PyTorch 2.7 point the stack pointer at a heap buffer. If
 * a signal interrupts one, the handler's frame overwrites adjacent heap memory. LSTMs and some
 * convolutions use those kernels.
 */
public final class SignalMask {
  private static final boolean IS_REQUIRED = Platform.isLinux() && Platform.isIntel();
  private static final int SIG_BLOCK = 0;
  private static final int SIG_SETMASK = 2;
  private static final int SIGNAL_SET_LONGS = 16;

  /**
   * SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGSYS. The JVM depends on these synchronous
   * signals, and Linux kills a process that raises one while it is blocked.
   */
  private static final int[] SYNCHRONOUS_SIGNALS = {4, 5, 7, 8, 11, 31};

  private SignalMask() {}

  /**
   * Returns the result of {@code task}, and blocks the calling thread's asynchronous signals while
   * it runs. A thread that it starts inherits the mask, and keeps it.
   */
  public static <T> T runMasked(Supplier<T> task) {
    if (!IS_REQUIRED) {
      return task.get();
    }
    long[] blocked = new long[SIGNAL_SET_LONGS];
    blocked[0] = -1;
    for (int signal : SYNCHRONOUS_SIGNALS) {
      blocked[0] &= ~(1L << (signal - 1));
    }
    long[] previous = new long[SIGNAL_SET_LONGS];
    Function setMask =
        NativeLibrary.getInstance(Platform.C_LIBRARY_NAME).getFunction("pthread_sigmask");
    setMask.invokeInt(new Object[] {SIG_BLOCK, blocked, previous});
    try {
      return task.get();
    } finally {
      setMask.invokeInt(new Object[] {SIG_SETMASK, previous, null});
    }
  }
}
