package dev.freshet.broker;

import static dev.freshet.broker.EmbeddedKafka.LOOPBACK;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

class PortAllocatorTest {
  @Test
  void probeLeavesPortFreeWhileChildProcessesStart() throws Exception {
    int port = PortAllocator.findFreePort();
    FutureTask<Void> starts =
        new FutureTask<>(() -> {
          for (int i = 0; i < 100; i++) {
            new ProcessBuilder("true").start().waitFor();
          }
          return null;
        });
    new Thread(starts).start();
    while (!starts.isDone()) {
      assertThat(PortAllocator.isFree(LOOPBACK, port)).isTrue();
    }
    starts.get();
  }

  @Test
  void boundPortIsNotFree() throws Exception {
    try (ServerSocket server =
        new ServerSocket(PortAllocator.findFreePort(), 1, InetAddress.getLoopbackAddress())) {
      assertThat(PortAllocator.isFree(LOOPBACK, server.getLocalPort())).isFalse();
    }
  }
}
