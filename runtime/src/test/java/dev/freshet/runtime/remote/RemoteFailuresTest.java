package dev.freshet.runtime.remote;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.FailureException;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.flink.util.ExceptionUtils;
import org.junit.jupiter.api.Test;

class RemoteFailuresTest {
  private static RuntimeException translateFailure(Throwable cause) {
    return RemoteFailures.translateStackTrace(
        ExceptionUtils.stringifyException(new IllegalStateException("task failed", cause)));
  }

  @Test
  void preservesTypeAndMessageOfFreshetExceptions() {
    assertThat(translateFailure(new InputException("invalid device")))
        .isInstanceOf(InputException.class)
        .hasMessage("invalid device");
    assertThat(translateFailure(new FailureException("cannot write", new IOException("read-only"))))
        .isInstanceOf(FailureException.class)
        .hasMessage("cannot write");
  }

  @Test
  void namesRootCauseOfOtherFailures() {
    assertThat(translateFailure(new UncheckedIOException(new IOException("disk failed"))))
        .isInstanceOf(FailureException.class)
        .hasMessage("the Flink job failed: java.io.IOException: disk failed");
  }
}
