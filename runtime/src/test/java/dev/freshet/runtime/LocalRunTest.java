package dev.freshet.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.FailureException;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LocalRunTest {
  private static final LearnerConfig CONFIG =
      ConfigLoader.parse("{policy: p, env: CartPole-v1, algorithm: {name: dqn}}");

  @TempDir Path directory;

  @Test
  void reportsFailureOfRunThreadAndUnlocksDirectory() {
    IllegalStateException cause = new IllegalStateException("listener failed");
    RunListener failingListener =
        new RunListener() {
          @Override
          public void onMessage(String message) {
            throw cause;
          }
        };
    try (TrainingRun run =
        TrainingRun.start(
            CONFIG,
            RunOptions.builder().outputDirectory(directory).listener(failingListener).build())) {
      assertThatThrownBy(run::awaitCompletion)
          .isInstanceOf(FailureException.class)
          .cause()
          .isSameAs(cause);
      assertThat(run.isDone()).isTrue();
      assertThat(new RunDirectory(directory).isLocked()).isFalse();
    }
  }

  @Test
  void rejectsInvalidAndConflictingOptions() {
    assertThatThrownBy(() -> RunOptions.builder().brokerPort(65_536))
        .isInstanceOf(InputException.class)
        .hasMessage("--port must be from 0 to 65535, not 65536");
    assertThatThrownBy(() ->
            RunOptions.builder()
                .bootstrapServers("127.0.0.1:9092")
                .listenAddress("127.0.0.1")
                .build())
        .isInstanceOf(InputException.class)
        .hasMessageContaining("cannot be used with --kafka");
  }

  @Test
  void rejectsBrokerOptionsForOfflineRunBeforeWritingFiles() {
    RunOptions options = RunOptions.builder().outputDirectory(directory).brokerPort(0).build();

    assertThatThrownBy(() -> OfflineRun.start(CONFIG, OfflineSource.of("steps.csv"), options))
        .isInstanceOf(InputException.class)
        .hasMessageContaining("apply only to a TrainingRun");
    assertThat(directory).isEmptyDirectory();
  }
}
