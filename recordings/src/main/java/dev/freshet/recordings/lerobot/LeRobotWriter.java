package dev.freshet.recordings.lerobot;

import dev.freshet.recordings.file.ChunkWriter;
import dev.freshet.recordings.parquet.ParquetWriters;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Writes a LeRobot v3.0 dataset, with one frame for each step. It stores chunks until {@link
 * #flush} writes the dataset, because an episode's frames must be consecutive.
 */
public final class LeRobotWriter implements ChunkWriter, Closeable {
  /**
   * What LeRobot needs and steps do not record.
   *
   * @param framesPerSecond the rate of the timestamps and videos
   * @param task the description of the episodes' task
   */
  public record Options(int framesPerSecond, String task) {
    private static final int MAX_FRAMES_PER_SECOND = 1000;

    public Options {
      if (framesPerSecond < 1 || framesPerSecond > MAX_FRAMES_PER_SECOND) {
        throw new InputException(
            "--fps must be from 1 to " + MAX_FRAMES_PER_SECOND + ", not " + framesPerSecond);
      }
    }
  }

  private final Path root;
  private final Spaces spaces;
  private final Options options;
  private final long maxFileBytes;
  private final List<Space.Leaf> leaves;
  private final List<Feature> features = new ArrayList<>();
  private final EpisodeSpool spool;

  /** The previous chunk, if its episode may continue. */
  private @Nullable Chunk previousChunk;

  /** Creates a writer into the empty directory {@code root}. */
  public LeRobotWriter(Path root, Spaces spaces, Options options) throws IOException {
    this(root, spaces, options, (long) MetadataWriter.FILE_MEGABYTES << 20);
  }

  LeRobotWriter(Path root, Spaces spaces, Options options, long maxFileBytes) throws IOException {
    this.root = root;
    this.spaces = spaces;
    this.options = options;
    this.maxFileBytes = maxFileBytes;
    leaves = spaces.observation().leaves("");
    leaves.forEach(leaf -> addFeature(Feature.fromLeaf(leaf)));
    boolean hasFloatActions =
        spaces.actionColumns().stream().anyMatch(column -> column.type() == ElementType.FLOAT32);
    addFeature(
        Feature.createVector(
            Feature.ACTION,
            hasFloatActions ? ElementType.FLOAT32 : ElementType.INT32,
            spaces.action().width()));
    addScalars("float32", Feature.REWARD, Feature.TIMESTAMP);
    addScalars("bool", Feature.DONE, Feature.TRUNCATED);
    addScalars("int64", Feature.FRAME_INDEX, Feature.EPISODE_INDEX, Feature.INDEX);
    if (features.stream().noneMatch(feature -> feature.key().equals(Feature.TASK_INDEX))) {
      addScalars("int64", Feature.TASK_INDEX);
    }
    spool = new EpisodeSpool(root.resolve("chunks.tmp"));
  }

  private void addScalars(String dtype, String... keys) {
    for (String key : keys) {
      addFeature(new Feature(key, dtype, List.of(1)));
    }
  }

  private void addFeature(Feature feature) {
    if (features.stream().anyMatch(other -> other.key().equals(feature.key()))) {
      throw new InputException(
          "two parts of the observation would both be the LeRobot feature "
              + InputException.quote(feature.key())
              + "; export to a .parquet file");
    }
    features.add(feature);
  }

  @Override
  public void write(Chunk chunk) throws IOException {
    spool.addChunk(chunk);
  }

  /** Writes the dataset. Call it once, after the last chunk. */
  @Override
  public void flush() throws IOException {
    try (MetadataWriter metadata = new MetadataWriter(root, spaces, features, options);
        FrameWriter frames =
            new FrameWriter(root, features, options.framesPerSecond(), maxFileBytes)) {
      spool.forEachChunk(chunk -> {
        if (!continuesEpisode(chunk)) {
          finishEpisode(frames, metadata);
        }
        for (int step = 0; step < chunk.steps(); step++) {
          Map<String, float[]> frame = createFrame(chunk, step);
          frames.writeFrame(frame);
          metadata.addFrame(frame);
        }
        previousChunk = chunk;
      });
      finishEpisode(frames, metadata);
      frames.finishFiles();
      metadata.finishFiles();
    }
  }

  private void finishEpisode(FrameWriter frames, MetadataWriter metadata) throws IOException {
    if (previousChunk != null) {
      metadata.addEpisode(frames.finishEpisode());
    }
  }

  /** A gap starts a new episode, because a reader takes the next frame as the next observation. */
  private boolean continuesEpisode(Chunk chunk) {
    List<Column> columns = spaces.observationColumns();
    return previousChunk != null
        && !previousChunk.ending().endsEpisode()
        && previousChunk.label().equals(chunk.label())
        && Arrays.equals(
            ParquetWriters.readRow(previousChunk, columns, previousChunk.steps()),
            ParquetWriters.readRow(chunk, columns, 0));
  }

  /** Returns a step's values by feature key, without the indices and the timestamp. */
  private Map<String, float[]> createFrame(Chunk chunk, int step) {
    Map<String, float[]> frame = new HashMap<>();
    frame.put(Feature.TASK_INDEX, new float[] {0});
    List<Column> columns = spaces.observationColumns();
    for (int i = 0; i < leaves.size(); i++) {
      frame.put(
          features.get(i).key(), ParquetWriters.readRow(chunk, List.of(columns.get(i)), step));
    }
    frame.put(Feature.ACTION, ParquetWriters.readRow(chunk, spaces.actionColumns(), step));
    frame.put(Feature.REWARD, ParquetWriters.readRow(chunk, List.of(Column.REWARD), step));
    boolean isDone = step == chunk.steps() - 1 && chunk.ending().endsEpisode();
    frame.put(Feature.DONE, new float[] {isDone ? 1 : 0});
    frame.put(Feature.TRUNCATED, new float[] {isDone && !chunk.ending().terminated() ? 1 : 0});
    return frame;
  }

  @Override
  public void close() throws IOException {
    spool.close();
  }
}
