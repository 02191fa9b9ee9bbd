package dev.freshet.environments;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class ActorThreadTest {
  @Test
  void reportsAndAbandonsCallThatIgnoresInterrupts() throws InterruptedException {
    CompletableFuture<Boolean> started = new CompletableFuture<>();
    CompletableFuture<Boolean> released = new CompletableFuture<>();
    ActorThread actor =
        new ActorThread(
            "actor-7",
            thread ->
                thread.callEnvironment("reset", () -> started.complete(true) && released.join()));
    actor.getThread().start();
    started.join();
    actor.getThread().interrupt();

    assertThat(actor.awaitExit(Duration.ofMillis(20))).isFalse();
    assertThat(actor.getThread().isDaemon()).isTrue();
    Simulators.EnvironmentCall call = actor.findCurrentCall().orElseThrow();
    assertThat(call.actorName()).isEqualTo("actor-7");
    assertThat(call.methodName()).isEqualTo("reset");

    released.complete(true);
    assertThat(actor.awaitExit(Duration.ofMinutes(1))).isTrue();
    assertThat(actor.findCurrentCall()).isEmpty();
  }
}
