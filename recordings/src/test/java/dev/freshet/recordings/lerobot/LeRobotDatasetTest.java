package dev.freshet.recordings.lerobot;

import static dev.freshet.recordings.dataset.DatasetSteps.readConfig;
import static dev.freshet.recordings.dataset.DatasetSteps.readSteps;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.freshet.recordings.dataset.DatasetSteps.Step;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads the datasets that {@code lerobot/generate.py} wrote. */
class LeRobotDatasetTest {
  private static final Path FIXTURES = Path.of("src/test/resources/lerobot");
  private static final String STATE = "dataset.observations=[observation.state]";
  private static final String VIDEO = "dataset.observations=[observation.images.front]";
  private static final String CURRENT_VIDEO =
      "videos/observation.images.front/chunk-000/file-000.mp4";
  private static final String LEGACY_VIDEO =
      "videos/chunk-001/observation.images.front/episode_000002.mp4";

  @TempDir Path directory;

  @ParameterizedTest
  @ValueSource(strings = {"v2.1", "v3.0"})
  void readsStateTaskAndEpisodeEnds(String version) {
    Path root = FIXTURES.resolve(version);
    String selection = "dataset.observations=[observation.state, task_index]";

    assertThat(readConfig(root, selection).spaces().observation())
        .hasToString("{observation.state: {shape: [2]}, task_index: {discrete: 2}}");
    assertThat(readSteps(root, selection))
        .hasSize(15)
        .elements(0, 3, 4, 5, 8, 14)
        .map(Object::toString)
        .containsExactly(
            "0: [0.0, -1.0, 0.0] [0.0, 0.0] 0.0 [1.0, -1.5, 0.0]",
            "0: [3.0, -2.5, 0.0] [0.75, 0.0] 3.0 [4.0, -3.0, 0.0]",
            "0: [4.0, -3.0, 0.0] [1.0, 0.0] 4.0 [4.0, -3.0, 0.0] terminated",
            "1: [5.0, -3.5, 1.0] [1.25, 1.0] 0.0 [6.0, -4.0, 1.0]",
            "1: [8.0, -5.0, 1.0] [2.0, 1.0] 3.0 [8.0, -5.0, 1.0] truncated",
            "2: [14.0, -8.0, 0.0] [3.5, 2.0] 5.0 [14.0, -8.0, 0.0] terminated");
  }

  @Test
  void selectsEveryObservationFeatureByDefault() {
    assertThat(
            readConfig(FIXTURES.resolve("v3.0"), "dataset.image_size=[4, 5]")
                .spaces()
                .observation())
        .hasToString(
            "{observation.images.front: {shape: [4, 5, 3], dtype: uint8}, observation.images.wrist: {shape: [4, 5, 3], dtype: uint8}, observation.state: {shape: [2]}}");
  }

  @Test
  void mapsOtherFeaturesToActionAndReward() {
    String fields = "dataset.fields={action: [action, next.reward], reward: next.done}";

    assertThat(readSteps(FIXTURES.resolve("v3.0"), STATE, fields).get(3))
        .hasToString("0: [3.0, -2.5] [0.75, 0.0, 3.0] 1.0 [4.0, -3.0]");
  }

  @ParameterizedTest
  @ValueSource(strings = {"v2.1", "v3.0"})
  void decodesEmbeddedImagesExactly(String version) {
    List<Step> steps =
        readSteps(FIXTURES.resolve(version), "dataset.observations=[observation.images.wrist]");

    assertThat(computeMaxFrameError(steps, 8)).isZero();
  }

  @ParameterizedTest
  @ValueSource(strings = {"v2.1", "v3.0"})
  @ExtendWith(FfmpegExtension.class)
  void decodesEachVideoFrameWithinCodecError(String version) {
    // An adjacent frame has an error of at least 35.
    assertThat(computeMaxFrameError(readSteps(FIXTURES.resolve(version), VIDEO), 96)).isLessThan(3);
  }

  /** Returns the largest mean absolute error of a frame, against the generator's formula. */
  private static double computeMaxFrameError(List<Step> steps, int width) {
    assertThat(steps).hasSize(15);
    double maxError = 0;
    for (int index = 0; index < steps.size(); index++) {
      float[] pixels = steps.get(index).observation();
      double sum = 0;
      for (int i = 0; i < pixels.length; i++) {
        int[] expected = {20 + 15 * (7 * index % 15), 2 * (i / 3 % width), 3 * (i / 3 / width)};
        sum += Math.abs(pixels[i] - expected[i % 3]);
      }
      maxError = Math.max(maxError, sum / pixels.length);
    }
    return maxError;
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          v3.0 | data/chunk-000/file-000.parquet | episode 0: the data file is missing
          v2.1 | data/chunk-000/episode_000001.parquet | episode 1: the data file is missing
          v2.1 | videos/chunk-001/observation.images.front/episode_000002.mp4 | episode 2: the video is missing
          v2.1 | meta/episodes.jsonl | no such file
          """)
  void rejectsMissingFile(String version, String file, String message) throws IOException {
    copyFixture(version);
    Files.delete(directory.resolve(file));

    assertRejected(VIDEO, file + ": " + message);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          v3.0 | info.json | "v3.0" | "v1.6" | codebase_version is "v1.6"; expected v2.1 or v3.0
          v3.0 | info.json | "total_episodes": 3 | "total_episodes": 4 | total_episodes is 4; episode 3 is missing
          v3.0 | info.json | "total_frames": 15 | "total_frames": 16 | have 15 frames, but total_frames is 16
          v3.0 | info.json | "fps": 30, | "fps": 30,, | info.json: invalid JSON
          v3.0 | info.json | "fps": 30, | "fps": 15, | episode 0: its 5 frames do not fit in video
          v3.0 | info.json | "data/chunk | "data/../../chunk | is outside the dataset
          v2.1 | info.json | "videos/ | "/videos/ | is outside the dataset
          v2.1 | info.json | {episode_chunk:03d} | {shard} | unknown placeholder "{shard}"
          v2.1 | info.json | "action": | "command": | set dataset.fields.action to one of
          v2.1 | episodes.jsonl | "length": 4 | "size": 4 | episodes.jsonl:2: expected the integers
          """)
  void rejectsInvalidMetadata(
      String version, String file, String text, String replacement, String message)
      throws IOException {
    copyFixture(version);
    replaceText("meta/" + file, text, replacement);

    assertRejected(VIDEO, message);
  }

  @Test
  void rejectsDataFileOfAnotherEpisode() throws IOException {
    copyFixture("v2.1");
    replaceFile("data/chunk-000/episode_000001.parquet", "data/chunk-000/episode_000000.parquet");

    assertRejected(STATE, "episode_000001.parquet: episode 1, frame 0: the frame is missing");
  }

  @ParameterizedTest
  @CsvSource({
    "5, 16, 'frame 4: the file ends'",
    "3, 14, 'frame 2: the file continues with frame 3'"
  })
  void rejectsEpisodeOfAnotherLength(int length, int total, String message) throws IOException {
    copyFixture("v2.1");
    replaceText("meta/episodes.jsonl", "\"length\": 4", "\"length\": " + length);
    replaceText("meta/info.json", "\"total_frames\": 15", "\"total_frames\": " + total);

    assertRejected(STATE, "episode_000001.parquet: episode 1, " + message);
  }

  @Test
  void rejectsTruncatedDataFile() throws IOException {
    copyFixture("v2.1");
    truncateFile("data/chunk-001/episode_000002.parquet");

    assertRejected(STATE, "episode_000002.parquet: episode 2, frame 0: damaged or incomplete");
  }

  @Test
  @ExtendWith(FfmpegExtension.class)
  void rejectsTruncatedVideo() throws IOException {
    copyFixture("v3.0");
    truncateFile(CURRENT_VIDEO);

    assertThatThrownBy(() -> readSteps(directory, VIDEO))
        .isInstanceOf(InputException.class)
        .hasMessageContainingAll(CURRENT_VIDEO + ": episode ", "cannot decode frame");
  }

  @Test
  @ExtendWith(FfmpegExtension.class)
  void rejectsVideoWithTooFewFrames() throws IOException {
    copyFixture("v2.1");
    replaceFile(LEGACY_VIDEO, "videos/chunk-000/observation.images.front/episode_000001.mp4");

    assertRejected(VIDEO, LEGACY_VIDEO + ": episode 2, frame 4: the video ends before its frame 4");
  }

  @Test
  @ExtendWith(FfmpegExtension.class)
  void rejectsFramesOfAnotherSize() throws IOException {
    copyFixture("v3.0");
    replaceText("meta/info.json", " 96,", " 80,");
    replaceText("meta/info.json", " 8,", " 9,");

    assertRejected(
        VIDEO,
        "episode 0, frame 0: the video's frames do not have the declared height 64 and width 80");
    assertRejected(
        "dataset.observations=[observation.images.wrist]",
        "has the height 6 and width 8; expected 6 and 9");
  }

  @Test
  void namesFfmpegWhenItIsAbsent() throws IOException {
    copyFixture("v3.0");
    System.setProperty(FfmpegExtension.PROGRAM_PROPERTY, directory.resolve("absent").toString());
    try {
      assertRejected(VIDEO, "video needs FFmpeg");
    } finally {
      System.clearProperty(FfmpegExtension.PROGRAM_PROPERTY);
    }
  }

  @Test
  void loadsPublishedDatasetWithoutItsVideos() {
    String data = System.getProperty("freshet.data");
    assumeTrue(data != null, "freshet.data is not set");
    Path root = Path.of(data, "lerobot-so101");

    List<Step> steps = readSteps(root, STATE);

    assertThat(steps).hasSize(8083).filteredOn(step -> !step.ending().isEmpty()).hasSize(80);
    assertThat(
            IntStream.range(0, 6)
                .mapToDouble(i ->
                    steps.stream().mapToDouble(step -> step.action()[i]).average().orElseThrow())
                .toArray())
        .containsExactly(
            new double[] {0.7118, -0.4646, 0.6742, 1.3980, -0.0135, 0.6303}, within(5e-5));
    assertThatThrownBy(() -> readSteps(root, "dataset.image_size=[64, 64]"))
        .hasMessageContaining("chunk-000/file-000.mp4: episode 0: the video is missing");
  }

  private void copyFixture(String version) throws IOException {
    PathUtils.copyDirectory(FIXTURES.resolve(version), directory);
  }

  private void replaceText(String name, String text, String replacement) throws IOException {
    String content = Files.readString(directory.resolve(name));
    assertThat(content).contains(text);
    Files.writeString(directory.resolve(name), content.replace(text, replacement));
  }

  private void replaceFile(String name, String sourceName) throws IOException {
    Files.copy(
        directory.resolve(sourceName),
        directory.resolve(name),
        StandardCopyOption.REPLACE_EXISTING);
  }

  private void truncateFile(String name) throws IOException {
    byte[] bytes = Files.readAllBytes(directory.resolve(name));
    Files.write(directory.resolve(name), Arrays.copyOf(bytes, bytes.length * 3 / 4));
  }

  private void assertRejected(String selection, String message) {
    assertThatThrownBy(() -> readSteps(directory, selection))
        .isInstanceOf(InputException.class)
        .hasMessageContaining(message);
  }
}
