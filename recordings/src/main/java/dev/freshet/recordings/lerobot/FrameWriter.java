package dev.freshet.recordings.lerobot;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.parquet.ParquetWriters;
import dev.freshet.recordings.video.VideoEncoder;
import dev.hardwood.OutputFile;
import dev.hardwood.metadata.PhysicalType;
import dev.hardwood.metadata.RepetitionType;
import dev.hardwood.schema.FileSchema;
import dev.hardwood.writer.ParquetFileWriter;
import dev.hardwood.writer.StructBuilder;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * Writes frames to a dataset's data and video files. After an episode that leaves one of them above
 * the size limit, it starts a new file of each kind.
 */
final class FrameWriter implements Closeable {
  static final String FILE_PATH = "chunk-{chunk_index:03d}/file-{file_index:03d}";
  static final String DATA_PATH = "data/" + FILE_PATH + ".parquet";
  static final String VIDEO_PATH = "videos/{video_key}/" + FILE_PATH + ".mp4";
  static final int FILES_PER_CHUNK = 1000;

  /**
   * Where an episode is stored.
   *
   * @param firstIndex the index of its first frame in the dataset
   * @param firstFileFrame the index of its first frame in its files
   */
  record EpisodeLocation(
      long length, long firstIndex, int chunkIndex, int fileIndex, long firstFileFrame) {}

  private final Path root;
  private final List<Feature> features;
  private final List<Feature> columns;
  private final int framesPerSecond;
  private final long maxFileBytes;
  private final Map<String, VideoEncoder> encoders = new LinkedHashMap<>();
  private final List<Path> videoFiles = new ArrayList<>();
  private @Nullable ParquetFileWriter table;
  private int fileCount;
  private long firstIndexInFile;
  private long index;
  private long episodeIndex;
  private long frameIndex;

  FrameWriter(Path root, List<Feature> features, int framesPerSecond, long maxFileBytes) {
    this.root = root;
    this.features = features;
    this.framesPerSecond = framesPerSecond;
    this.maxFileBytes = maxFileBytes;
    columns = features.stream().filter(Feature::isNumeric).toList();
  }

  /** Adds the timestamp and the indices to {@code frame}, and appends it to the open episode. */
  void writeFrame(Map<String, float[]> frame) throws IOException {
    if (table == null) {
      table = openFiles();
    }
    frame.put(Feature.TIMESTAMP, new float[] {(float) ((double) frameIndex / framesPerSecond)});
    // A float is exact only up to 2^24, which suffices for statistics but not for the columns.
    Map<String, Long> indices =
        Map.of(
            Feature.INDEX,
            index,
            Feature.EPISODE_INDEX,
            episodeIndex,
            Feature.FRAME_INDEX,
            frameIndex);
    indices.forEach((key, value) -> frame.put(key, new float[] {value.floatValue()}));
    table
        .rowWriter()
        .writeRow(row ->
            columns.forEach(feature ->
                setColumn(row, feature, requireNonNull(frame.get(feature.key())), indices)));
    for (Map.Entry<String, VideoEncoder> encoder : encoders.entrySet()) {
      encoder.getValue().writeFrame(requireNonNull(frame.get(encoder.getKey())));
    }
    index++;
    frameIndex++;
  }

  private static void declareColumn(FileSchema.StructBuilder row, Feature feature) {
    switch (feature.dtype()) {
      case "bool" -> row.primitive(feature.key(), PhysicalType.BOOLEAN, RepetitionType.REQUIRED);
      case "int64" -> row.primitive(feature.key(), PhysicalType.INT64, RepetitionType.REQUIRED);
      default ->
          ParquetWriters.declareArray(
              row, feature.key(), feature.getElementType(), feature.getElementCount() > 1);
    }
  }

  private static void setColumn(
      StructBuilder row, Feature feature, float[] values, Map<String, Long> indices) {
    String key = feature.key();
    switch (feature.dtype()) {
      case "bool" -> row.setBoolean(key, values[0] != 0);
      case "int64" -> row.setLong(key, indices.getOrDefault(key, (long) values[0]));
      default ->
          ParquetWriters.setArray(row, key, feature.getElementType(), values.length > 1, values);
    }
  }

  private ParquetFileWriter openFiles() throws IOException {
    firstIndexInFile = index;
    for (Feature feature : features) {
      if (feature.isVideo()) {
        Path file = prepareFile(root, VIDEO_PATH, fileCount, feature.key());
        videoFiles.add(file);
        encoders.put(
            feature.key(),
            new VideoEncoder(
                file, feature.shape().get(0), feature.shape().get(1), framesPerSecond));
      }
    }
    return ParquetWriters.createWriter(
        OutputFile.of(prepareFile(root, DATA_PATH, fileCount, "")),
        FileSchema.builder("frames", row -> columns.forEach(feature -> declareColumn(row, feature)))
            .build());
  }

  /**
   * Returns the path of the file with the ordinal {@code fileNumber}, and creates its directory.
   */
  static Path prepareFile(Path root, String template, int fileNumber, String videoKey)
      throws IOException {
    Map<String, Object> values =
        Map.of(
            "chunk_index",
            fileNumber / FILES_PER_CHUNK,
            "file_index",
            fileNumber % FILES_PER_CHUNK,
            "video_key",
            videoKey);
    Path file = root.resolve(DatasetInfo.formatTemplate(template, values));
    Files.createDirectories(file.getParent());
    return file;
  }

  /** Ends the open episode, which must have a frame. */
  EpisodeLocation finishEpisode() throws IOException {
    long firstIndex = index - frameIndex;
    EpisodeLocation location =
        new EpisodeLocation(
            frameIndex,
            firstIndex,
            fileCount / FILES_PER_CHUNK,
            fileCount % FILES_PER_CHUNK,
            firstIndex - firstIndexInFile);
    episodeIndex++;
    frameIndex = 0;
    long rowBytes = columns.stream().mapToLong(Feature::getElementCount).sum() * Float.BYTES;
    if (rowBytes * (index - firstIndexInFile) > maxFileBytes
        || videoFiles.stream().anyMatch(file -> file.toFile().length() > maxFileBytes)) {
      finishFiles();
    }
    return location;
  }

  /** Completes the open files, if there are any. */
  void finishFiles() throws IOException {
    if (table != null) {
      table.close();
      for (VideoEncoder encoder : encoders.values()) {
        encoder.finishFile();
      }
      close();
      fileCount++;
    }
  }

  @Override
  public void close() throws IOException {
    try (Closeable unused = table) {
      IOUtils.close(encoders.values().toArray(Closeable[]::new));
    } finally {
      table = null;
      encoders.clear();
      videoFiles.clear();
    }
  }
}
