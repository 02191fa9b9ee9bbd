package dev.freshet.recordings.lerobot;

import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.parquet.ParquetCell;
import dev.freshet.recordings.parquet.ParquetFile;
import dev.freshet.recordings.video.ImageDecoder;
import dev.freshet.schemas.InputException;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/**
 * Copies the frames of one Parquet data file to a row, and checks that they are the expected ones.
 * Its {@link InputException}s name neither the file nor the episode.
 */
final class DataFileReader implements Closeable {
  private final ParquetFile table;
  private final DatasetInfo info;
  private final DatasetRow row;
  private final List<Runnable> copiers = new ArrayList<>();
  private BooleanSupplier doneFlag = () -> false;
  private BooleanSupplier truncatedFlag = () -> false;

  DataFileReader(Path file, DatasetInfo info, DatasetRow row) throws IOException {
    table = new ParquetFile(file);
    this.info = info;
    this.row = row;
  }

  /** Call once, before the first frame. {@code observations} correspond to {@code row.parts}. */
  void selectFeatures(List<Feature> observations, LeRobotDataset.StepFeatures stepFeatures) {
    table.selectColumn(Feature.EPISODE_INDEX);
    table.selectColumn(Feature.FRAME_INDEX);
    for (int i = 0; i < observations.size(); i++) {
      Feature feature = observations.get(i);
      if (feature.isNumeric()) {
        selectNumbers(feature, row.observation[i], 0);
      } else if (!feature.isVideo()) {
        selectImage(feature, row.observation[i]);
      }
    }
    int offset = 0;
    for (Feature feature : stepFeatures.action()) {
      selectNumbers(feature, row.action, offset);
      offset += feature.getElementCount();
    }
    stepFeatures
        .reward()
        .map(feature -> table.selectColumn(feature.key()))
        .ifPresent(cell -> copiers.add(() -> row.reward = cell.readDouble()));
    doneFlag = selectFlag(stepFeatures.done());
    truncatedFlag = selectFlag(stepFeatures.truncated());
  }

  private void selectNumbers(Feature feature, float[] target, int offset) {
    ParquetCell cell = table.selectColumn(feature.key());
    int elementCount = feature.getElementCount();
    copiers.add(() -> cell.readFloats(target, offset, elementCount));
  }

  /** An image is a struct that holds either the bytes of an image file, or its path. */
  private void selectImage(Feature feature, float[] pixels) {
    ParquetCell bytes = table.selectColumn(feature.key() + ".bytes");
    ParquetCell path = table.selectColumn(feature.key() + ".path");
    copiers.add(() -> {
      try {
        byte[] encoded =
            bytes.isAbsent() ? readFile(info.resolveFile(path.readText())) : bytes.readBytes();
        ImageDecoder.decodeImage(encoded, feature.shape(), pixels);
      } catch (InputException e) {
        throw new InputException(InputException.quote(feature.key()) + ": " + e.getMessage(), e);
      }
    });
  }

  private static byte[] readFile(Path file) {
    try {
      return Files.readAllBytes(file);
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    }
  }

  private BooleanSupplier selectFlag(Optional<Feature> feature) {
    return feature.isEmpty() ? () -> false : table.selectColumn(feature.get().key())::readBoolean;
  }

  /** Reads the next row, which must be frame {@code frameIndex} of {@code episode}. */
  void readFrame(EpisodeIndex.Episode episode, long frameIndex) throws IOException {
    if (!table.readNextRow()) {
      throw new InputException(
          "the file ends, but the episode has " + episode.length() + " frames");
    }
    if (readIndex(Feature.EPISODE_INDEX) != episode.index()
        || readIndex(Feature.FRAME_INDEX) != frameIndex) {
      throw new InputException("the frame is missing; the next row is " + describeRow());
    }
    copiers.forEach(Runnable::run);
    // The episode's length decides where it ends: some datasets set next.done on earlier frames.
    boolean isLastFrame = frameIndex == episode.length() - 1;
    row.terminated = isLastFrame && doneFlag.getAsBoolean() && !truncatedFlag.getAsBoolean();
    row.truncated = isLastFrame && !row.terminated;
  }

  void validateEndOfFile() throws IOException {
    if (table.readNextRow()) {
      throw new InputException(
          "the file continues with " + describeRow() + ", which the metadata does not list there");
    }
  }

  private long readIndex(String column) {
    return table.selectColumn(column).readLong();
  }

  private String describeRow() {
    return "frame %d of episode %d"
        .formatted(readIndex(Feature.FRAME_INDEX), readIndex(Feature.EPISODE_INDEX));
  }

  @Override
  public void close() throws IOException {
    table.close();
  }
}
