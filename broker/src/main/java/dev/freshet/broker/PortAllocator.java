package dev.freshet.broker;

import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/** Finds ports for servers that bind them later, and that may rebind them after a restart. */
public final class PortAllocator {
  /** The range is below the ephemeral ports, so the system never assigns one of its ports. */
  private static final int FIRST_PORT = 20_000;

  private static final int PORT_COUNT = 10_000;
  private static final AtomicInteger NEXT_INDEX =
      new AtomicInteger(new Random().nextInt(PORT_COUNT));

  private PortAllocator() {}

  /** Returns a free loopback port. Successive calls return different ports. */
  public static int findFreePort() {
    return resolvePort(EmbeddedKafka.LOOPBACK, 0);
  }

  public static boolean isFree(String host, int port) {
    try {
      checkBindable(host, port);
      return true;
    } catch (InputException e) {
      return false;
    }
  }

  /**
   * Returns {@code port}, or a free port if it is 0.
   *
   * @throws InputException if {@code port} cannot be bound on {@code host}
   */
  public static int resolvePort(String host, int port) {
    checkBindable(host, port);
    return port != 0
        ? port
        : IntStream.generate(() -> FIRST_PORT + NEXT_INDEX.getAndIncrement() % PORT_COUNT)
            .limit(PORT_COUNT)
            .filter(candidate -> isFree(host, candidate))
            .findFirst()
            .orElseThrow(() ->
                new InputException(
                    "no port from "
                        + FIRST_PORT
                        + " to "
                        + (FIRST_PORT + PORT_COUNT - 1)
                        + " is free on "
                        + host));
  }

  /**
   * Binds without listening. A child process that another thread is spawning briefly inherits the
   * socket, and a listening socket would then make the server's own bind fail.
   */
  private static void checkBindable(String host, int port) {
    try (Socket socket = new Socket()) {
      socket.setReuseAddress(true);
      socket.bind(new InetSocketAddress(host, port));
    } catch (IOException | IllegalArgumentException e) {
      throw new InputException("cannot listen on " + host + ":" + port + ": " + e.getMessage(), e);
    }
  }
}
