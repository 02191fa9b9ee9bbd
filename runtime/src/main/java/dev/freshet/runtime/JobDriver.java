package dev.freshet.runtime;

import dev.freshet.runtime.embedded.MiniClusterJob;
import java.io.IOException;

/**
 * Controls a submitted job until it ends, and writes the policy and summary to the run directory.
 */
interface JobDriver extends AutoCloseable {
  RunSummary driveToCompletion(MiniClusterJob job) throws IOException, InterruptedException;

  @Override
  void close();
}
