package dev.freshet.jobs.learner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.connectors.sink.OutputRecord.Destination;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.junit.jupiter.api.Test;

class OwnershipFenceTest {
  private final Semaphore permits = new Semaphore(0);
  private final List<String> emittedKeys = new ArrayList<>();

  private OwnershipFence createFence() {
    return new OwnershipFence(
        (policy, mayReplaceWeights) -> permits.acquire(), record -> emittedKeys.add(record.key()));
  }

  private static OutputRecord createRecord(String key, long size) {
    return new OutputRecord(Destination.WEIGHTS, key, new byte[(int) size]);
  }

  @Test
  void staysClosedBeforeAnyCheckHasStarted() {
    try (OwnershipFence fence = createFence()) {
      fence.emitRecord(createRecord("large", OwnershipFence.MAX_BUFFERED_BYTES + 1));
      fence.openIfVerified();

      assertThat(emittedKeys).isEmpty();
    }
  }

  @Test
  void waitsForCheckWhenBufferLimitIsExceeded() {
    try (OwnershipFence fence = createFence()) {
      fence.startCheck("p", true);
      fence.emitRecord(createRecord("first", OwnershipFence.MAX_BUFFERED_BYTES));

      // With the interrupt flag set, a wait throws instead of blocking.
      Thread.currentThread().interrupt();
      assertThatThrownBy(() -> fence.emitRecord(createRecord("second", 1)))
          .isInstanceOf(CancelTaskException.class);
      assertThat(Thread.interrupted()).isTrue();
      assertThat(emittedKeys).isEmpty();

      permits.release();
      fence.emitRecord(createRecord("third", 1));
      assertThat(emittedKeys).containsExactly("first", "second", "third");
    }
  }

  @Test
  void allowsRestartAfterBrokerFailure() {
    IllegalStateException failure = new IllegalStateException("broker unavailable");
    try (OwnershipFence fence =
        new OwnershipFence(
            (policy, mayReplaceWeights) -> {
              throw failure;
            },
            record -> {})) {
      fence.startCheck("p", true);

      assertThatThrownBy(fence::awaitOpen).isSameAs(failure);
    }
  }
}
