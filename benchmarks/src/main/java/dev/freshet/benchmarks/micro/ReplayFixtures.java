package dev.freshet.benchmarks.micro;

import dev.freshet.benchmarks.harness.SyntheticChunks;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.replay.storage.PageFile;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;

/** Creates the replay buffers that the microbenchmarks sample from. */
final class ReplayFixtures {
  private ReplayFixtures() {}

  /** Returns the buffer of {@code config}, after {@code stepCount} random steps were added. */
  static ReplayBuffer createFilledBuffer(LearnerConfig config, int stepCount, Path directory) {
    CommonSettings common = config.algorithm().common();
    ReplayBuffer buffer =
        new ReplayBuffer(
            config.general().spaces(),
            config.replay(),
            common.window(),
            common.batchSize(),
            new PageFile(directory, config.general().spaces(), common.window()));
    AtomicLong lastStepIndex = new AtomicLong(ReplayBuffer.NO_STEP);
    SyntheticChunks.generateChunks(
        config.general(),
        stepCount,
        chunk -> lastStepIndex.set(buffer.addChunk(chunk, lastStepIndex.get(), 0)));
    return buffer;
  }

  static Path getTempDirectory() {
    return Path.of(System.getProperty("java.io.tmpdir"));
  }
}
