package dev.freshet.jobs.reporting;

import static dev.freshet.jobs.JobFixtures.applyCommand;
import static dev.freshet.jobs.JobFixtures.createChunks;
import static dev.freshet.jobs.JobFixtures.createConfig;
import static dev.freshet.jobs.JobFixtures.processChunk;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.learning.Learner;
import dev.freshet.schemas.wire.Verb;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.util.clock.ManualClock;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class WeightsPublisherTest {
  private static final long SECOND = 1_000_000_000;
  private static final long NO_VERSION_LIMIT = Long.MAX_VALUE;

  private final Learner learner = new Learner(createConfig());
  private final List<OutputRecord> records = new ArrayList<>();

  /**
   * Returns a publisher that published version 0 at time 0. The learner has five pending updates.
   */
  private WeightsPublisher createPublisher(boolean live) {
    createChunks("a", 3).forEach(chunk -> processChunk(learner, chunk));
    WeightsPublisher publisher =
        new WeightsPublisher(learner, live, new ManualClock(), records::add);
    publisher.publishWeights(0);
    records.clear();
    return publisher;
  }

  @AfterEach
  void closeLearner() {
    learner.close();
  }

  @Test
  void publishesNewVersionAfterPublishInterval() {
    WeightsPublisher publisher = createPublisher(true);
    long intervalNanos = learner.getConfig().general().publishInterval().toNanos();
    learner.runUpdate();

    publisher.publishIfDue(NO_VERSION_LIMIT, intervalNanos - 1);
    assertThat(records).isEmpty();

    publisher.publishIfDue(NO_VERSION_LIMIT, intervalNanos);
    assertThat(records)
        .extracting(OutputRecord::bytes)
        .containsExactly(learner.encodeServingPolicy());
  }

  @Test
  void publishesEarlyAtMaxUnpublishedVersions() {
    WeightsPublisher publisher = createPublisher(true);
    for (int update = 0; update < 5; update++) {
      learner.runUpdate();
      publisher.publishIfDue(2, 0);
    }

    assertThat(records).hasSize(2);
    assertThat(publisher.getPublishedVersion()).isEqualTo(4);
  }

  @Test
  void publishesFinalWeightsAsSoonAsTrainingHalts() {
    WeightsPublisher publisher = createPublisher(true);
    learner.runUpdate();
    applyCommand(learner, Verb.PAUSE);

    assertThat(publisher.publishIfDue(NO_VERSION_LIMIT, 0)).isTrue();
    assertThat(publisher.publishIfDue(NO_VERSION_LIMIT, 0)).isFalse();
    assertThat(records).hasSize(1);
  }

  @Test
  void republishesUnchangedWeightsOnceAfterStartup() {
    WeightsPublisher publisher = createPublisher(true);

    publisher.publishIfDue(1, 5 * SECOND - 1);
    assertThat(records).isEmpty();

    publisher.publishIfDue(1, 5 * SECOND);
    publisher.publishIfDue(1, 60 * SECOND);
    assertThat(records).hasSize(1);
  }

  @Test
  void publishesOnlyEveryFiveSecondsInOfflineTraining() {
    WeightsPublisher publisher = createPublisher(false);
    learner.runUpdate();

    publisher.publishIfDue(1, 5 * SECOND - 1);
    assertThat(records).isEmpty();

    publisher.publishIfDue(1, 5 * SECOND);
    assertThat(records).hasSize(1);
  }
}
