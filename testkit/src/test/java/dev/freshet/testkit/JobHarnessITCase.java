package dev.freshet.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.Topics;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(SharedClusterExtension.class)
class JobHarnessITCase {
  @Test
  void extensionCancelsJobThatTestLeftOpen(Topics topics) throws Exception {
    SharedClusterExtension extension = new SharedClusterExtension();
    extension.beforeEach(null);
    JobHarness harness = JobHarness.builder(TestRecords.createConfig()).topics(topics).start();
    harness.await(_ -> true);
    extension.afterEach(null);
    assertThatThrownBy(harness::checkAlive).hasMessageContaining("cancelled");
  }

  @Test
  void closingHarnessRestartsSharedTaskManager() throws Exception {
    try (JobHarness harness = new JobHarness(TestRecords.createConfig())) {
      harness.stopTaskManager();
    }
    try (JobHarness harness = new JobHarness(TestRecords.createConfig())) {
      TestRecords.sendChunks(harness.topics, TestRecords.generateChunks("s", 80));
      assertThat(harness.awaitIdle(80).getUpdates()).isEqualTo(16);
    }
  }

  @Test
  void rejectsUnknownPolicyName() throws Exception {
    try (JobHarness harness = new JobHarness(TestRecords.createConfig())) {
      assertThatThrownBy(() -> harness.await("q", _ -> true))
          .hasMessage("unknown policy \"q\"; expected one of [p]");
    }
  }
}
