package dev.freshet.recordings.lerobot;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Path;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Makes a test use the {@code ffmpeg} in {@code freshet.tools}, or skips it without one. */
final class FfmpegExtension implements BeforeEachCallback, AfterEachCallback {
  static final String PROGRAM_PROPERTY = "freshet.ffmpeg";

  @Override
  public void beforeEach(ExtensionContext context) {
    String tools = System.getProperty("freshet.tools");
    assumeTrue(tools != null, "freshet.tools is not set");
    System.setProperty(PROGRAM_PROPERTY, Path.of(tools, "ffmpeg").toString());
  }

  @Override
  public void afterEach(ExtensionContext context) {
    System.clearProperty(PROGRAM_PROPERTY);
  }
}
