package dev.freshet.jobs.reporting;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.wire.Progress;
import org.junit.jupiter.api.Test;

class UpdateTimerTest {
  private static final long MILLISECOND = 1_000_000;

  @Test
  void attributesInsertTimeToNextUpdateExceptTheFirst() {
    UpdateTimer timer = new UpdateTimer();
    timer.recordInsert(1000 * MILLISECOND);
    timer.recordUpdate(MILLISECOND, 10 * MILLISECOND);
    timer.recordInsert(4 * MILLISECOND);
    timer.recordUpdate(MILLISECOND, 20 * MILLISECOND);

    Progress progress = new Progress();
    timer.populateProgress(progress);
    assertThat(progress.getDataMillis()).isEqualTo(3);
    assertThat(progress.getUpdateMillis()).isEqualTo(15);
  }
}
