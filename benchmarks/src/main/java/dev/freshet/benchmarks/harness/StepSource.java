package dev.freshet.benchmarks.harness;

import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;

/** An endless sequence of steps. */
public interface StepSource {
  ChunkBuilder.Step nextStep();

  /**
   * Repeats the rows of a file from {@code baselines/transitions.py}, which defines their layout.
   */
  static StepSource readTransitions(Path file, Spaces spaces) throws IOException {
    FloatBuffer rows =
        ByteBuffer.wrap(Files.readAllBytes(file)).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
    return () -> {
      if (!rows.hasRemaining()) {
        rows.rewind();
      }
      float[] observation = new float[spaces.observation().width()];
      float[] action = new float[spaces.action().width()];
      float[] nextObservation = new float[observation.length];
      float reward = rows.get(observation).get(action).get(nextObservation).get();
      boolean terminated = rows.get() != 0;
      boolean truncated = rows.get() != 0;
      return new ChunkBuilder.Step(
          observation, action, Float.NaN, reward, nextObservation, terminated, truncated);
    };
  }
}
