package dev.freshet.recordings.lerobot;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.MappingIterator;
import dev.freshet.recordings.parquet.ParquetCell;
import dev.freshet.recordings.parquet.ParquetDataset;
import dev.freshet.recordings.parquet.ParquetFile;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Reads the list of a dataset's episodes, and checks that their files exist. */
final class EpisodeIndex {
  static final String DIRECTORY = "meta/episodes";
  private static final String LEGACY_FILE = "meta/episodes.jsonl";

  /** An episode, with a segment for each of the requested videos by feature key. */
  record Episode(long index, long length, Path dataFile, Map<String, VideoSegment> videos) {}

  /** The part of a video file that starts at its frame {@code firstFrame}. */
  record VideoSegment(Path file, long firstFrame) {}

  /** The columns that locate an episode's file. */
  private record FileColumns(ParquetCell chunkIndex, ParquetCell fileIndex) {
    FileColumns(ParquetFile table, String prefix) {
      this(table.selectColumn(prefix + "/chunk_index"), table.selectColumn(prefix + "/file_index"));
    }

    Map<String, Object> readValues(String videoKey) {
      return Map.of(
          "chunk_index",
          chunkIndex.readLong(),
          "file_index",
          fileIndex.readLong(),
          "video_key",
          videoKey);
    }
  }

  private record VideoColumns(String key, FileColumns file, ParquetCell from, ParquetCell to) {}

  private final DatasetInfo info;
  private final List<String> videoKeys;
  private final List<Episode> episodes = new ArrayList<>();

  private EpisodeIndex(DatasetInfo info, List<String> videoKeys) {
    this.info = info;
    this.videoKeys = videoKeys;
  }

  /** Returns the episodes in order of index; throws {@link InputException} if any is missing. */
  static List<Episode> readEpisodes(DatasetInfo info, List<String> videoKeys) {
    EpisodeIndex index = new EpisodeIndex(info, videoKeys);
    Path source = info.getRoot().resolve(info.isLegacy() ? LEGACY_FILE : DIRECTORY);
    try {
      if (info.isLegacy()) {
        index.readJsonLines(source);
      } else {
        index.readTables(source);
      }
    } catch (IOException e) {
      throw InputException.forFile(source, e);
    }
    index.episodes.sort(Comparator.comparingLong(Episode::index));
    index.validateTotals(source);
    index.episodes.forEach(EpisodeIndex::validateFiles);
    return index.episodes;
  }

  private void readJsonLines(Path file) throws IOException {
    long chunkSize = info.getCount("chunks_size", 1);
    try (MappingIterator<JsonNode> lines =
        DatasetInfo.MAPPER.readerFor(JsonNode.class).readValues(Files.newInputStream(file))) {
      while (lines.hasNextValue()) {
        JsonNode line = lines.nextValue();
        if (line == null
            || !line.path(Feature.EPISODE_INDEX).isIntegralNumber()
            || !line.path("length").isIntegralNumber()) {
          throw new InputException(
              file
                  + ":"
                  + (episodes.size() + 1)
                  + ": expected the integers episode_index and length");
        }
        long index = line.path(Feature.EPISODE_INDEX).asLong();
        Map<String, Object> values =
            new HashMap<>(Map.of("episode_chunk", index / chunkSize, Feature.EPISODE_INDEX, index));
        Path dataFile = info.resolveTemplate("data_path", values);
        Map<String, VideoSegment> videos = new HashMap<>();
        for (String key : videoKeys) {
          values.put("video_key", key);
          videos.put(key, new VideoSegment(info.resolveTemplate("video_path", values), 0));
        }
        episodes.add(new Episode(index, line.path("length").asLong(), dataFile, videos));
      }
    } catch (JsonProcessingException e) {
      throw new InputException(
          file + ":" + (episodes.size() + 1) + ": invalid JSON: " + e.getOriginalMessage(), e);
    }
  }

  private void readTables(Path directory) throws IOException {
    try (Stream<Path> entries = Files.list(directory)) {
      for (Path chunkDirectory : entries.filter(Files::isDirectory).toList()) {
        for (Path file : ParquetDataset.listPartFiles(chunkDirectory)) {
          try (ParquetFile table = new ParquetFile(file)) {
            readTable(table);
          } catch (InputException e) {
            throw new InputException(file + ": " + e.getMessage(), e);
          }
        }
      }
    }
  }

  private void readTable(ParquetFile table) throws IOException {
    ParquetCell index = table.selectColumn(Feature.EPISODE_INDEX);
    ParquetCell length = table.selectColumn("length");
    FileColumns data = new FileColumns(table, "data");
    List<VideoColumns> videoColumns = new ArrayList<>();
    for (String key : videoKeys) {
      String prefix = "videos/" + key;
      videoColumns.add(
          new VideoColumns(
              key,
              new FileColumns(table, prefix),
              table.selectColumn(prefix + "/from_timestamp"),
              table.selectColumn(prefix + "/to_timestamp")));
    }
    while (table.readNextRow()) {
      Map<String, VideoSegment> videos = new HashMap<>();
      for (VideoColumns video : videoColumns) {
        videos.put(video.key(), readSegment(video, index.readLong(), length.readLong()));
      }
      Path dataFile = info.resolveTemplate("data_path", data.readValues(""));
      episodes.add(new Episode(index.readLong(), length.readLong(), dataFile, videos));
    }
  }

  private VideoSegment readSegment(VideoColumns video, long episodeIndex, long length) {
    double rate = info.getFramesPerSecond();
    double from = video.from().readDouble();
    double to = video.to().readDouble();
    if (from < 0 || Math.round((to - from) * rate) < length) {
      throw new InputException(
          "episode %d: its %d frames do not fit in video %s from %s s to %s s"
              .formatted(episodeIndex, length, InputException.quote(video.key()), from, to));
    }
    return new VideoSegment(
        info.resolveTemplate("video_path", video.file().readValues(video.key())),
        Math.round(from * rate));
  }

  private void validateTotals(Path source) {
    long expectedCount = info.getCount("total_episodes", 0);
    if (episodes.size() != expectedCount) {
      int firstMissing = 0;
      while (firstMissing < episodes.size() && episodes.get(firstMissing).index() == firstMissing) {
        firstMissing++;
      }
      throw new InputException(
          "%s: %d episodes are listed, but total_episodes is %d%s"
              .formatted(
                  source,
                  episodes.size(),
                  expectedCount,
                  episodes.size() < expectedCount
                      ? "; episode " + firstMissing + " is missing"
                      : ""));
    }
    long frameCount = episodes.stream().mapToLong(Episode::length).sum();
    long expectedFrameCount = info.getCount("total_frames", 0);
    if (frameCount != expectedFrameCount) {
      throw new InputException(
          "%s: the episodes have %d frames, but total_frames is %d"
              .formatted(source, frameCount, expectedFrameCount));
    }
  }

  private static void validateFiles(Episode episode) {
    if (!Files.isRegularFile(episode.dataFile())) {
      throw new InputException(
          episode.dataFile() + ": episode " + episode.index() + ": the data file is missing");
    }
    for (VideoSegment video : episode.videos().values()) {
      if (!Files.isRegularFile(video.file())) {
        throw new InputException(
            "%s: episode %d: the video is missing; download it, or select other parts with dataset.observations"
                .formatted(video.file(), episode.index()));
      }
    }
  }
}
