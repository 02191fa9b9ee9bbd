package dev.freshet.recordings.minari;

import dev.freshet.recordings.dataset.ArrayCursor;
import dev.freshet.recordings.dataset.Dataset;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.ElementType;
import io.jhdf.HdfFile;
import io.jhdf.api.Group;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads the groups {@code episode_0}, {@code episode_1} and so on of an HDF5 file. Each has one
 * more observation than steps.
 */
final class MinariRowReader implements Dataset.RowReader {
  /** A leaf with the buffer of one stored row. */
  private record LeafReader(MinariLeaf leaf, float[] stored, MinariLeaf.Converter converter) {
    LeafReader(MinariLeaf leaf, MinariLeaf.Converter converter) {
      this(
          leaf,
          new float
              [new ObservationPart(leaf.key(), leaf.getShape(), ElementType.FLOAT32)
                  .getElementCount()],
          converter);
    }

    void readRow(EpisodeGroup.RowSource source, float[] target, int offset) throws IOException {
      source.readRow(stored);
      converter.convertRow(stored, target, offset);
    }
  }

  private final Path path;
  private final MinariMetadata metadata;
  private final DatasetRow row;
  private final List<LeafReader> observationLeaves = new ArrayList<>();
  private final List<LeafReader> actionLeaves = new ArrayList<>();
  private final HdfFile file;
  private @Nullable Episode episode;
  private long episodesRead;
  private long stepsRead;

  MinariRowReader(Path path, MinariMetadata metadata, DatasetRow row) {
    this.path = path;
    this.metadata = metadata;
    this.row = row;
    row.file = path.toString();
    for (ObservationPart part : row.parts) {
      metadata.observations().stream()
          .filter(leaf -> leaf.key().equals(part.key()))
          .limit(1)
          .forEach(leaf ->
              observationLeaves.add(new LeafReader(leaf, leaf.createObservationConverter())));
    }
    for (MinariLeaf leaf : metadata.actions()) {
      actionLeaves.add(new LeafReader(leaf, leaf.createActionConverter()));
    }
    file = openFile(path);
  }

  private static HdfFile openFile(Path path) {
    HdfFile file = null;
    try {
      long size = Files.size(path);
      file = new HdfFile(path);
      long expectedSize = file.getHdfBackingStorage().getSuperblock().getEndOfFileAddress();
      if (size < expectedSize) {
        throw new IOException(
            "the file is truncated: it has %d of %d bytes".formatted(size, expectedSize));
      }
      return file;
    } catch (IOException | RuntimeException e) {
      if (file != null) {
        file.close();
      }
      throw e instanceof IOException cause
          ? InputException.forFile(path, cause)
          : new InputException(path + ": the file is truncated, corrupt or not in HDF5 format", e);
    }
  }

  @Override
  public boolean readNextRow() {
    boolean isEpisodeComplete = episode == null || episode.remainingSteps == 0;
    if (isEpisodeComplete && episodesRead == metadata.episodeCount()) {
      validateTotals();
      return false;
    }
    try {
      if (episode == null || isEpisodeComplete) {
        row.episode = Long.toString(episodesRead++);
        episode = new Episode(takeGroup("episode_" + row.episode));
      }
      episode.readStep();
      stepsRead++;
      return true;
    } catch (InputException e) {
      throw createError(String.valueOf(e.getMessage()), e);
    } catch (IOException | RuntimeException | OutOfMemoryError | StackOverflowError e) {
      // jHDF allocates the sizes and follows the addresses that the file declares.
      throw createError(
          "the data is corrupt or unsupported: " + InputException.quote(e.toString()), e);
    }
  }

  /** Removes the group from jHDF's cache, which would otherwise grow with each episode. */
  private EpisodeGroup takeGroup(String name) {
    if (file.getChildren().remove(name) instanceof Group group) {
      return new EpisodeGroup(group);
    }
    throw new InputException(
        "the group %s is missing, although total_episodes is %d"
            .formatted(name, metadata.episodeCount()));
  }

  private void validateTotals() {
    if (stepsRead != metadata.stepCount() || file.getChild("episode_" + episodesRead) != null) {
      throw new InputException(
          "%s has %d episodes, and %d steps in the first %d, but metadata.json declares %d steps in %d episodes"
              .formatted(
                  path,
                  episodesRead + file.getChildren().size(),
                  stepsRead,
                  episodesRead,
                  metadata.stepCount(),
                  metadata.episodeCount()));
    }
  }

  private InputException createError(String problem, Throwable cause) {
    return new InputException(path + ": episode " + row.episode + ": " + problem, cause);
  }

  @Override
  public void close() {
    file.close();
  }

  private final class Episode {
    private final List<EpisodeGroup.RowSource> observations = new ArrayList<>();
    private final List<EpisodeGroup.RowSource> actions = new ArrayList<>();
    private final ArrayCursor rewards;
    private final ArrayCursor terminations;
    private final ArrayCursor truncations;
    private int remainingSteps;

    Episode(EpisodeGroup group) throws IOException {
      remainingSteps = group.countRows("rewards");
      rewards = group.openCursor("rewards", remainingSteps, 1);
      terminations = group.openCursor("terminations", remainingSteps, 1);
      truncations = group.openCursor("truncations", remainingSteps, 1);
      for (LeafReader reader : observationLeaves) {
        observations.add(group.openRows(reader.leaf(), remainingSteps + 1, reader.stored().length));
      }
      for (LeafReader reader : actionLeaves) {
        actions.add(group.openRows(reader.leaf(), remainingSteps, reader.stored().length));
      }
      readNextObservation();
    }

    void readStep() throws IOException {
      row.shiftNextObservation();
      readNextObservation();
      int offset = 0;
      for (int i = 0; i < actions.size(); i++) {
        actionLeaves.get(i).readRow(actions.get(i), row.action, offset);
        offset += actionLeaves.get(i).stored().length;
      }
      row.reward = rewards.readNumber();
      boolean isLast = --remainingSteps == 0;
      row.terminated = terminations.readFlag();
      row.truncated = (truncations.readFlag() || isLast) && !row.terminated;
    }

    private void readNextObservation() throws IOException {
      for (int i = 0; i < observations.size(); i++) {
        observationLeaves.get(i).readRow(observations.get(i), row.nextObservation[i], 0);
      }
    }
  }
}
