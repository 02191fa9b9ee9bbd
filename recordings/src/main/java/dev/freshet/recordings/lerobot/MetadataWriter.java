package dev.freshet.recordings.lerobot;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.recordings.parquet.SpacesJson;
import dev.freshet.recordings.video.VideoEncoder;
import dev.freshet.schemas.Spaces;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;

/** Writes a dataset's {@code meta} directory: its episodes, tasks, statistics and features. */
final class MetadataWriter implements Closeable {
  static final int FILE_MEGABYTES = 100;

  /** Makes pandas read the column {@code task} as the index, by which LeRobot looks up a task. */
  private static final String PANDAS_METADATA =
      """
      {"index_columns": ["task"], "column_indexes": [], "columns": [
      {"name": "task_index", "field_name": "task_index", "pandas_type": "int64", "numpy_type": "int64", "metadata": null},
      {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": null}]}
      """;

  private final Path root;
  private final Spaces spaces;
  private final List<Feature> features;
  private final LeRobotWriter.Options options;
  private final long taskCount;
  private final TableWriter episodes;
  private final Map<Feature, FeatureStatistics> statistics = new LinkedHashMap<>();
  private final Map<Feature, FeatureStatistics> episodeStatistics = new LinkedHashMap<>();
  private final SortedSet<Long> episodeTasks = new TreeSet<>();
  private long episodeCount;
  private long frameCount;

  MetadataWriter(Path root, Spaces spaces, List<Feature> features, LeRobotWriter.Options options)
      throws IOException {
    this.root = root;
    this.spaces = spaces;
    this.features = features;
    this.options = options;
    taskCount =
        spaces.observation().leaves("").stream()
            .filter(leaf -> Feature.fromLeaf(leaf).key().equals(Feature.TASK_INDEX))
            .mapToInt(leaf -> leaf.space().outputs())
            .findFirst()
            .orElse(1);
    String template = EpisodeIndex.DIRECTORY + "/" + FrameWriter.FILE_PATH + ".parquet";
    episodes = new TableWriter(FrameWriter.prepareFile(root, template, 0, ""), Map.of());
  }

  /** Adds the values of every feature to the statistics. */
  void addFrame(Map<String, float[]> frame) {
    for (Feature feature : features) {
      float[] values = requireNonNull(frame.get(feature.key()));
      statistics.computeIfAbsent(feature, FeatureStatistics::new).addFrame(values);
      episodeStatistics.computeIfAbsent(feature, FeatureStatistics::new).addFrame(values);
    }
    episodeTasks.add((long) requireNonNull(frame.get(Feature.TASK_INDEX))[0]);
    frameCount++;
  }

  /** Lists the episode that consists of the frames since the previous call. */
  void addEpisode(FrameWriter.EpisodeLocation location) throws IOException {
    Map<String, Object> row = new LinkedHashMap<>();
    row.put(Feature.EPISODE_INDEX, episodeCount++);
    row.put("tasks", episodeTasks.stream().map(this::describeTask).toList());
    row.put("length", location.length());
    putFileIndices(row, "data", location.chunkIndex(), location.fileIndex());
    row.put("dataset_from_index", location.firstIndex());
    row.put("dataset_to_index", location.firstIndex() + location.length());
    double rate = options.framesPerSecond();
    for (Feature feature : features) {
      if (feature.isVideo()) {
        String prefix = "videos/" + feature.key();
        putFileIndices(row, prefix, location.chunkIndex(), location.fileIndex());
        row.put(prefix + "/from_timestamp", location.firstFileFrame() / rate);
        row.put(prefix + "/to_timestamp", (location.firstFileFrame() + location.length()) / rate);
      }
    }
    episodeStatistics.forEach((feature, values) ->
        values
            .computeValues()
            .forEach((name, value) -> row.put("stats/" + feature.key() + "/" + name, value)));
    putFileIndices(row, EpisodeIndex.DIRECTORY, 0, 0);
    episodes.writeRow(row);
    episodeStatistics.clear();
    episodeTasks.clear();
  }

  private static void putFileIndices(
      Map<String, Object> row, String prefix, long chunkIndex, long fileIndex) {
    row.put(prefix + "/chunk_index", chunkIndex);
    row.put(prefix + "/file_index", fileIndex);
  }

  private String describeTask(long taskIndex) {
    return taskCount == 1 ? options.task() : options.task() + " " + taskIndex;
  }

  /** Writes the remaining files, after the last episode, unless there was none. */
  void finishFiles() throws IOException {
    if (episodeCount == 0) {
      return;
    }
    episodes.close();
    try (TableWriter tasks =
        new TableWriter(root.resolve("meta/tasks.parquet"), Map.of("pandas", PANDAS_METADATA))) {
      for (long index = 0; index < taskCount; index++) {
        tasks.writeRow(
            new TreeMap<>(Map.of(Feature.TASK_INDEX, index, "task", describeTask(index))));
      }
    }
    Map<String, Object> statisticsByKey = new LinkedHashMap<>();
    statistics.forEach(
        (feature, values) -> statisticsByKey.put(feature.key(), values.computeValues()));
    writeJson("meta/stats.json", statisticsByKey);
    writeJson(DatasetInfo.FILE_NAME, createInfo());
    Files.writeString(root.resolve(LeRobotDataset.SPACES_FILE), SpacesJson.formatSpaces(spaces));
  }

  private void writeJson(String name, Object value) throws IOException {
    DatasetInfo.MAPPER
        .writerWithDefaultPrettyPrinter()
        .writeValue(root.resolve(name).toFile(), value);
  }

  private ObjectNode createInfo() {
    boolean hasVideo = features.stream().anyMatch(Feature::isVideo);
    ObjectNode info =
        DatasetInfo.MAPPER
            .createObjectNode()
            .put("codebase_version", DatasetInfo.CURRENT_VERSION)
            .putNull("robot_type")
            .put("total_episodes", episodeCount)
            .put("total_frames", frameCount)
            .put("total_tasks", taskCount)
            .put("chunks_size", FrameWriter.FILES_PER_CHUNK)
            .put("data_files_size_in_mb", FILE_MEGABYTES)
            .put("video_files_size_in_mb", FILE_MEGABYTES)
            .put("fps", options.framesPerSecond())
            .put("data_path", FrameWriter.DATA_PATH)
            .put("video_path", hasVideo ? FrameWriter.VIDEO_PATH : null);
    info.putObject("splits").put("train", "0:" + episodeCount);
    ObjectNode entries = info.putObject("features");
    features.forEach(feature -> describeFeature(feature, entries.putObject(feature.key())));
    return info;
  }

  private void describeFeature(Feature feature, ObjectNode entry) {
    entry.put("dtype", feature.dtype()).putPOJO("shape", feature.shape()).putNull("names");
    if (feature.isVideo()) {
      entry
          .putPOJO("names", List.of("height", "width", "channels"))
          .putObject("info")
          .put("video.height", feature.shape().get(0))
          .put("video.width", feature.shape().get(1))
          .put("video.codec", VideoEncoder.CODEC)
          .put("video.pix_fmt", VideoEncoder.PIXEL_FORMAT)
          .put("video.is_depth_map", false)
          .put("video.fps", options.framesPerSecond())
          .put("video.channels", feature.shape().get(2))
          .put("has_audio", false);
    }
  }

  @Override
  public void close() throws IOException {
    episodes.close();
  }
}
