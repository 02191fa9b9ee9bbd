package dev.freshet.cli;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;

/**
 * Handles SIGINT and SIGTERM until it is closed: the first signal requests an orderly stop, and the
 * second halts the process. A shutdown hook cannot do this, because Flink's own hooks would run
 * concurrently with it.
 */
public final class SignalHandler implements AutoCloseable {
  private final AtomicBoolean stopRequested = new AtomicBoolean();
  private final Map<String, Object> previousHandlers = new HashMap<>();

  /** Installs handlers for a caller that polls {@link #isStopRequested}. */
  public SignalHandler() {
    this(() -> {});
  }

  /** Installs handlers that call {@code stopAction}, on another thread, at the first signal. */
  public SignalHandler(Runnable stopAction) {
    InvocationHandler onSignal =
        (_, _, _) -> {
          if (stopRequested.getAndSet(true)) {
            Runtime.getRuntime().halt(1);
          }
          stopAction.run();
          return null;
        };
    for (String signal : List.of("INT", "TERM")) {
      previousHandlers.put(
          signal,
          installHandler(
              signal,
              type ->
                  Proxy.newProxyInstance(
                      getClass().getClassLoader(), new Class<?>[] {type}, onSignal)));
    }
  }

  /** Installs handlers that call {@code cancelAction} at the first signal, and tell the user. */
  public static SignalHandler cancelOnSignal(Runnable cancelAction, ProgressPrinter printer) {
    return new SignalHandler(() -> {
      cancelAction.run();
      printer.printMessage("stopping; a second Ctrl-C ends the process immediately");
    });
  }

  /**
   * Returns the previous handler. Uses reflection, because javac's warning about {@code
   * sun.misc.Signal} cannot be suppressed.
   */
  private static Object installHandler(
      String signalName, Function<Class<?>, Object> handlerFactory) {
    try {
      Class<?> signalType = Class.forName("sun.misc.Signal");
      Class<?> handlerType = Class.forName("sun.misc.SignalHandler");
      return signalType
          .getMethod("handle", signalType, handlerType)
          .invoke(
              null,
              signalType.getConstructor(String.class).newInstance(signalName),
              handlerFactory.apply(handlerType));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("this JVM has no sun.misc.Signal", e);
    }
  }

  public boolean isStopRequested() {
    return stopRequested.get();
  }

  @Override
  public void close() {
    previousHandlers.forEach((signal, handler) -> installHandler(signal, _ -> handler));
  }
}
