package dev.freshet.recordings.dataset;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.LazyStreams;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.file.EpisodeChunker;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Chunk;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Checks a dataset against a policy, and groups the selected steps into chunks. */
public final class DatasetChunkReader {
  private final Deque<Chunk> readyChunks = new ArrayDeque<>();
  private final EpisodeChunker chunker;
  private final OffsetRange range;
  private final DatasetStepReader steps;
  private long stepsRead;

  private DatasetChunkReader(FileRecording recording, DatasetStepReader steps) {
    this.steps = steps;
    range = recording.rows();
    chunker = new EpisodeChunker(recording.policy(), recording.spaces(), readyChunks::add);
  }

  /** Opens a lazy stream of the chunks of {@code dataset}, which the caller must close. */
  public static Stream<Chunk> readChunks(FileRecording recording, Dataset dataset)
      throws IOException {
    DatasetSchema schema = dataset.getSchema();
    Datasets.validateFields(Path.of(recording.name()), schema, recording.dataset().algorithm());
    ObservationSelection selection;
    try {
      validateActionSpace(schema.action(), recording.spaces().action());
      selection =
          new ObservationSelection(schema, recording.dataset(), recording.spaces().observation());
    } catch (InputException e) {
      throw new InputException(recording.name() + ": " + e.getMessage(), e);
    }
    DatasetStepReader steps = new DatasetStepReader(recording, dataset, selection);
    return LazyStreams.generate(
            Path.of(recording.name()), new DatasetChunkReader(recording, steps)::readChunk)
        .onClose(LazyStreams.toCloseHandler(steps));
  }

  /** Each action is validated when it is read, so declared bounds may differ from the policy's. */
  private static void validateActionSpace(Space stored, Space expected) {
    boolean comparesOnlyWidth =
        !DatasetSpaces.isDeclared(stored)
            || (stored instanceof Space.Box && expected instanceof Space.Box);
    if (comparesOnlyWidth ? stored.width() != expected.width() : !stored.equals(expected)) {
      throw new InputException(
          "the policy's action is " + expected + ", but the dataset's is " + stored);
    }
  }

  private @Nullable Chunk readChunk() throws IOException {
    while (readyChunks.isEmpty() && stepsRead < range.to() && steps.readNextStep()) {
      if (stepsRead++ >= range.from()) {
        steps.addStepTo(chunker);
      }
    }
    if (readyChunks.isEmpty()) {
      chunker.flush();
    }
    return readyChunks.poll();
  }
}
