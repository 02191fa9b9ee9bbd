package dev.freshet.recordings.lerobot;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.dataset.Dataset;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.lerobot.EpisodeIndex.Episode;
import dev.freshet.recordings.lerobot.EpisodeIndex.VideoSegment;
import dev.freshet.recordings.video.VideoDecoder;
import dev.freshet.schemas.InputException;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/** Reads the frames of each listed episode in turn, from its data file and its videos. */
final class FrameReader implements Dataset.RowReader {
  private record Camera(String key, VideoDecoder decoder, float[] pixels) {}

  private final DatasetInfo info;
  private final List<Feature> observations;
  private final LeRobotDataset.StepFeatures stepFeatures;
  private final DatasetRow row;
  private final List<Camera> cameras = new ArrayList<>();
  private final List<Episode> episodes;
  private @Nullable DataFileReader data;
  private int episodePosition;
  private long frameIndex;

  /** Creates a reader that fills each of {@code row.parts} from one of {@code observations}. */
  FrameReader(
      DatasetInfo info,
      List<Feature> observations,
      LeRobotDataset.StepFeatures stepFeatures,
      DatasetRow row) {
    this.info = info;
    this.observations = observations;
    this.stepFeatures = stepFeatures;
    this.row = row;
    for (int i = 0; i < observations.size(); i++) {
      Feature feature = observations.get(i);
      if (feature.isVideo()) {
        VideoDecoder decoder =
            new VideoDecoder(
                feature.shape().get(0), feature.shape().get(1), info.getFramesPerSecond());
        cameras.add(new Camera(feature.key(), decoder, row.observation[i]));
      }
    }
    episodes =
        EpisodeIndex.readEpisodes(info, cameras.stream().map(Camera::key).toList()).stream()
            .filter(episode -> episode.length() > 0)
            .toList();
  }

  @Override
  public boolean readNextRow() throws IOException {
    if (episodePosition == episodes.size()) {
      return false;
    }
    Episode episode = episodes.get(episodePosition);
    boolean isLastFrame = frameIndex == episode.length() - 1;
    Path file = episode.dataFile();
    try {
      readData(episode, isLastFrame);
      for (Camera camera : cameras) {
        VideoSegment video = requireNonNull(episode.videos().get(camera.key()));
        file = video.file();
        camera.decoder().readFrame(file, video.firstFrame() + frameIndex, camera.pixels());
      }
    } catch (InputException | IOException e) {
      throw new InputException(
          "%s: episode %d, frame %d: %s"
              .formatted(file, episode.index(), frameIndex, e.getMessage()),
          e);
    }
    frameIndex = isLastFrame ? 0 : frameIndex + 1;
    episodePosition += isLastFrame ? 1 : 0;
    return true;
  }

  private void readData(Episode episode, boolean isLastFrame) throws IOException {
    if (data == null) {
      data = new DataFileReader(episode.dataFile(), info, row);
      data.selectFeatures(observations, stepFeatures);
      row.file = episode.dataFile().toString();
    }
    if (frameIndex == 0) {
      row.episode = String.valueOf(episode.index());
    }
    data.readFrame(episode, frameIndex);
    boolean endsFile =
        isLastFrame
            && (episodePosition + 1 == episodes.size()
                || !episodes.get(episodePosition + 1).dataFile().equals(episode.dataFile()));
    if (endsFile) {
      data.validateEndOfFile();
      data.close();
      data = null;
    }
  }

  @Override
  public void close() throws IOException {
    try (Closeable unused = data) {
      IOUtils.close(cameras.stream().map(Camera::decoder).toArray(Closeable[]::new));
    }
  }
}
