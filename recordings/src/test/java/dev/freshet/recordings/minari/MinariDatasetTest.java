package dev.freshet.recordings.minari;

import static dev.freshet.recordings.dataset.DatasetSteps.readConfig;
import static dev.freshet.recordings.dataset.DatasetSteps.readSteps;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.recordings.dataset.DatasetSteps.Step;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Minari's own {@code HDF5Storage} wrote the fixture, which has episodes of 3 and 2 steps. At step
 * t of episode e, {@code arm} is ([e, t], 5 + t % 3) and {@code switches} is [t % 2, t % 3]. The
 * {@code camera} has the color (200, 40 t, 10), but its lower half is black at step 1, so its JPEG
 * images differ in length. Every {@code depth} pixel is 77, and {@code mission} is text.
 */
class MinariDatasetTest {
  private static final String VECTORS = "dataset.observations=[arm, switches]";

  @TempDir Path directory;

  @BeforeEach
  void copyFixture() throws IOException {
    PathUtils.copyDirectory(Path.of("src/test/resources/minari"), directory);
  }

  private void editFile(String name, UnaryOperator<String> edit) throws IOException {
    Path file = directory.resolve("data").resolve(name);
    Files.writeString(file, edit.apply(Files.readString(file, ISO_8859_1)), ISO_8859_1);
  }

  private void assertRefused(String expected, String... overrides) {
    assertThatThrownBy(() -> readSteps(directory, overrides))
        .isInstanceOf(InputException.class)
        .hasMessageStartingWith(directory.toString())
        .hasMessageContaining(expected);
  }

  @Test
  void convertsDictAndTupleSpaces() {
    assertThat(readConfig(directory.resolve("data"), VECTORS).spaces())
        .hasToString(
            "observation {arm: {0: {shape: [2]}, 1: {discrete: 3}}, switches: {shape: [5]}}"
                + " and action {grip: {discrete: 2}, move: {low: [-2.0], high: [2.0]}}");
    assertThat(readSteps(directory, "dataset.observations=[arm]", "algorithm.name=sac"))
        .map(Step::toString)
        .containsExactly(
            "0: [0.0, 0.0, 0.0] [0.0, 0.0] 0.25 [0.0, 1.0, 1.0]",
            "0: [0.0, 1.0, 1.0] [1.0, 0.5] 1.25 [0.0, 2.0, 2.0]",
            "0: [0.0, 2.0, 2.0] [0.0, 1.0] 2.25 [0.0, 3.0, 0.0] terminated",
            "1: [1.0, 0.0, 0.0] [0.0, 0.0] 0.25 [1.0, 1.0, 1.0]",
            "1: [1.0, 1.0, 1.0] [1.0, 0.5] 1.25 [1.0, 2.0, 2.0] truncated");
  }

  @Test
  void encodesMultiDiscreteObservationOneHot() {
    Step step = readSteps(directory, "dataset.observations=[switches]").get(1);
    assertThat(step.observation()).containsExactly(0, 1, 0, 1, 0);
    assertThat(step.nextObservation()).containsExactly(1, 0, 0, 0, 1);
  }

  @Test
  void decodesJpegImages() {
    List<Step> steps =
        readSteps(directory, "dataset.observations=[camera, depth]", "dataset.image_size=[2, 1]");
    assertThat(steps.get(0).nextObservation())
        .containsExactly(new float[] {200, 40, 10, 0, 0, 0, 77, 77}, within(4f));
    assertThat(steps.get(4).nextObservation())
        .containsExactly(new float[] {200, 80, 10, 200, 80, 10, 77, 77}, within(4f));
  }

  @Test
  void refusesTextObservationUnlessItIsLeftOut() {
    assertRefused("\"observations/mission\" has the space \"Text\"");
    assertRefused("\"Text\"", "dataset.observations=[mission]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          "total_episodes": 2 | "total_episodes": 3 | episode 2: the group episode_2 is missing
          "total_episodes": 2 | "total_episodes": 1 | declares 5 steps in 1 episodes
          "total_steps": 5    | "total_steps": 6    | declares 6 steps in 2 episodes
          "hdf5"              | "arrow"             | data_format is "arrow"
          "action_space"      | "other"             | action_space is missing
          grip                | hand                | episode 0: array "actions/hand" is missing
          [2]                 | [3]                 | expected 3 elements in each row
          [2, 3]              | [2, 2]              | episode 0: observations/switches[1] is 2
          {"total             | ["total             | the JSON is truncated or invalid
          """)
  void refusesMetadataThatDoesNotMatchData(String original, String replacement, String expected)
      throws IOException {
    editFile("metadata.json", text -> text.replace(original, replacement));
    assertRefused(expected, VECTORS);
  }

  @ParameterizedTest
  @CsvSource({"metadata.json", "main_data.hdf5"})
  void refusesMissingFile(String name) throws IOException {
    Files.delete(directory.resolve("data").resolve(name));
    assertRefused(name + ": no such file", VECTORS);
  }

  @Test
  void refusesTruncatedFile() throws IOException {
    editFile("main_data.hdf5", bytes -> bytes.substring(0, bytes.length() - 100));
    assertRefused("main_data.hdf5: the file is truncated", VECTORS);
  }

  @Test
  void refusesCorruptImage() throws IOException {
    editFile("main_data.hdf5", bytes -> bytes.replace("\u00ff\u00d8\u00ff", "abc"));
    assertRefused("episode 0: array \"observations/camera\"", "dataset.observations=[camera]");
  }
}
