package dev.freshet.benchmarks.learner;

import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.schemas.chunk.Chunk;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * Runs a learner without Kafka or Flink on a recording loaded into memory. Writes the policy, and
 * prints the start and end of training in epoch milliseconds.
 */
public final class StandaloneLearner {
  private StandaloneLearner() {}

  /** Arguments: the config file, the recording, and the policy file to write. */
  public static void main(String[] arguments) throws IOException {
    LearnerConfig config = LearnerConfig.parse(Files.readString(Path.of(arguments[0])));
    List<Chunk> chunks;
    try (Stream<StoredRecord> records =
        new FileRecording(
                arguments[1],
                config.general().policy(),
                config.general().spaces(),
                OffsetRange.ALL_ROWS)
            .open()) {
      chunks = records.map(record -> Chunk.decode(record.value())).toList();
    }
    try (Learner learner = new Learner(config)) {
      long start = System.currentTimeMillis();
      chunks.forEach(chunk ->
          learner.processInput(
              new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true)));
      while (learner.hasPendingUpdates()) {
        learner.runUpdate();
      }
      System.out.println(List.of(start, System.currentTimeMillis()));
      Files.write(Path.of(arguments[2]), learner.exportPolicy().encode());
    }
  }
}
