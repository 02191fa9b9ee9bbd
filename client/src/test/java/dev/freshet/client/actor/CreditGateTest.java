package dev.freshet.client.actor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.RunEndedException;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.schemas.wire.Credit;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class CreditGateTest {
  private final CreditGate gate = new CreditGate("p");
  private final CreditGate.ActorGroup group = new CreditGate.ActorGroup();
  private final AtomicInteger flushCount = new AtomicInteger();
  private final String groupId =
      gate.addActor(group, flushCount::incrementAndGet).replaceFirst("/0$", "");

  /** The gate reads only a predictor's version. */
  private record VersionOnlyPredictor(long version) implements Predictor {
    @Override
    public PolicyMetadata metadata() {
      throw new UnsupportedOperationException();
    }

    @Override
    public Prediction predict(float[][] observations, float[][] states) {
      throw new UnsupportedOperationException();
    }
  }

  @BeforeEach
  void abortEveryWait() {
    gate.setHealthCheck(() -> {
      throw new CancellationException();
    });
    gate.updatePolicy(new VersionOnlyPredictor(0));
  }

  private Credit createCredit(long stepLimit) {
    return new Credit("p", true, 0L, false, false, Map.of(groupId, stepLimit));
  }

  /** Takes steps until the gate would block, and returns their count. */
  private int takeAvailableSteps() throws InterruptedException {
    int stepCount = 0;
    try {
      for (; stepCount < 100; stepCount++) {
        gate.awaitCredit(group);
        group.recordStep();
      }
    } catch (CancellationException e) {
      // The gate has run the health check, which it does only before blocking.
    }
    return stepCount;
  }

  @Test
  void allowsOneStepAndThenUpToTheCumulativeLimit() throws InterruptedException {
    assertThat(takeAvailableSteps()).isOne();
    assertThat(flushCount).as("flushes before blocking").hasValue(1);

    gate.updateCredit(createCredit(5));
    assertThat(takeAvailableSteps()).isEqualTo(4);
  }

  @Test
  void requiresThePublishedVersionAfterTheFirstStep() throws InterruptedException {
    Credit credit = createCredit(5);
    credit.setPublished(3);
    gate.updateCredit(credit);
    assertThat(takeAvailableSteps()).isOne();

    gate.updatePolicy(new VersionOnlyPredictor(3));
    assertThat(takeAvailableSteps()).isEqualTo(4);
  }

  @Test
  void grantsOneExtraStepWhenTheLearnerIsIdle() throws InterruptedException {
    Credit credit = createCredit(2);
    credit.setStarved(true);
    gate.updateCredit(credit);

    assertThat(takeAvailableSteps()).isEqualTo(3);
  }

  @Test
  void endsTheRunOnlyAfterSeeingItRunning() {
    Credit stopped = createCredit(5);
    stopped.setStopped(true);
    gate.updateCredit(stopped);
    assertThat(gate.isRunEnded()).isFalse();

    gate.updateCredit(createCredit(5));
    gate.updateCredit(stopped);
    assertThatThrownBy(() -> gate.awaitCredit(group)).isInstanceOf(RunEndedException.class);
  }
}
