package dev.freshet.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.policy.Action;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class StartupOptionsTest {
  private final ServerSocket unresponsiveBroker =
      new ServerSocket(0, 16, InetAddress.getLoopbackAddress());
  private final Topics topics = new Topics("127.0.0.1:" + unresponsiveBroker.getLocalPort());
  private final StartupOptions options = StartupOptions.DEFAULT.withoutWeightsCache();

  StartupOptionsTest() throws IOException {}

  @AfterEach
  void closeBroker() throws IOException {
    unresponsiveBroker.close();
  }

  @Test
  void deciderWaitsOnceAndThenThrowsImmediately() {
    Duration timeout = Duration.ofMillis(500);
    try (Decider decider = new Decider(topics, "p", options.withTimeout(timeout))) {
      long startNanos = System.nanoTime();
      for (int call = 0; call < 40; call++) {
        assertThatThrownBy(() -> decider.decide("d", new float[4], null))
            .isInstanceOf(NotReadyException.class)
            .hasMessageContainingAll("policy p", topics.servers(), "500 ms");
      }
      assertThat(Duration.ofNanos(System.nanoTime() - startNanos))
          .isBetween(timeout, timeout.multipliedBy(20));
      assertThat(decider.isReady()).isFalse();
    }
  }

  @Test
  void deciderReturnsMarkedFallbackWithinTheMaskUntilClosed() throws InterruptedException {
    Decider decider =
        new Decider(topics, "p", options.withFallbackAction(2).withTimeout(Duration.ZERO));
    try (decider) {
      assertThat(decider.decide("a", Map.of("country", "no"), null))
          .returns(2, Action::index)
          .returns(true, Action::isFallback);
      assertThat(decider.decide("b", new float[4], new int[] {1, 2}).index()).isEqualTo(2);
      assertThat(decider.decide("c", new float[4], new int[] {5, 3}).index()).isEqualTo(3);
      assertThatThrownBy(() -> decider.decide("d", new float[4], new int[0]))
          .isInstanceOf(InputException.class);
      assertThat(decider.getMetrics())
          .isEqualTo(new ClientMetrics(OptionalLong.empty(), Optional.empty(), false, 3, 0, 0, 0));
    }
    assertThatThrownBy(() -> decider.decide("e", new float[4], null))
        .hasMessage("the client is closed");
  }

  @Test
  void realTimeActorRecordsNoStepForFallback() throws InterruptedException {
    try (Client client = new Client(topics, "p")) {
      Actor actor =
          client.realTime(
              "robot",
              new SplittableRandom(0),
              10,
              options.withTimeout(Duration.ZERO).withFallbackAction(0.5f, -1));
      Action action = actor.act(new float[4]);
      actor.observe(1, new float[4], true, false);

      assertThat(action.isFallback()).isTrue();
      assertThat(action.values()).containsExactly(0.5f, -1);
      assertThat(actor.getMetrics().pendingStepCount()).isZero();
    }
  }

  @Test
  void rejectsInvalidFallbackAction() {
    assertThatThrownBy(() -> options.withFallbackAction(Float.NaN)).hasMessageContaining("finite");
    assertThatThrownBy(() -> new Decider(topics, "p", options.withFallbackAction(0.5f)))
        .hasMessageContaining("one action index");
  }
}
