package dev.freshet.recordings.parquet;

import static dev.freshet.recordings.dataset.DatasetSteps.readConfig;
import static dev.freshet.recordings.dataset.DatasetSteps.readSteps;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.StepRecorder;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads the files that {@code parquet/generate.py} wrote with pyarrow and pandas. */
class ParquetDatasetTest {
  private static final Path FIXTURES = Path.of("src/test/resources/parquet");

  @TempDir Path directory;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "lists-snappy.parquet",
        "lists-zstd.parquet",
        "lists-gzip.parquet",
        "lists-lz4.parquet",
        "lists-none.parquet",
        "spread.parquet",
        "dones.parquet",
        "parts"
      })
  void readsSameStepsFromEveryLayoutAndCodec(String name) {
    assertThat(readSteps(FIXTURES.resolve(name)))
        .map(Object::toString)
        .containsExactly(
            "7: [0.0, 0.0] [0.0] 0.5 [1.0, 0.5]",
            "7: [1.0, 0.5] [1.0] 1.5 [2.0, 1.0]",
            "7: [2.0, 1.0] [2.0] 2.5 [3.0, 1.5] terminated",
            "8: [3.0, 1.5] [1.0] 3.5 [4.0, 2.0]",
            "8: [4.0, 2.0] [0.0] 4.5 [5.0, 2.5] truncated");
  }

  @Test
  void readsStructAsNamedParts() {
    Path file = FIXTURES.resolve("struct.parquet");

    assertThat(readConfig(file).spaces())
        .hasToString(
            "observation {arm: {joints: {shape: [2]}}, camera: {shape: [2, 3], dtype: uint8}} and action {discrete: 3}");
    assertThat(readSteps(file).get(3).observation()).containsExactly(3, 1.5f, 203, 1, 2, 3, 4, 5);
    assertThat(readSteps(file, "dataset.observations=[arm]").get(3))
        .hasToString("8: [3.0, 1.5] [1.0] 3.5 [4.0, 2.0]");
  }

  @Test
  void mapsColumnsAndNumbersEpisodesByEndFlags() {
    assertThat(
            readSteps(
                FIXTURES.resolve("named.parquet"),
                "dataset.fields={obs: [y, x], action: command, reward: score, terminated: success, truncated: stop}"))
        .map(Object::toString)
        .containsExactly(
            "0: [0.0, 0.0] [0.0] 0.5 [0.5, 1.0]",
            "0: [0.5, 1.0] [1.0] 1.5 [1.0, 2.0]",
            "0: [1.0, 2.0] [2.0] 2.5 [1.0, 2.0] terminated",
            "1: [1.5, 3.0] [1.0] 3.5 [2.0, 4.0]",
            "1: [2.0, 4.0] [0.0] 4.5 [2.0, 4.0] truncated");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          null-reward | seed=0 | episode "8", row 3: column "reward" is null
          ragged | seed=0 | episode "8", row 4: column "obs" has 3 elements; expected 2
          named | seed=0 | no column holds obs; set dataset.fields.obs to one of ["x", "y", "command"
          named | dataset.fields.obs=z | dataset.fields.obs has "z", but the columns are ["x", "y"
          named | dataset.fields={obs: x, action: command} | no column holds episode
          lists-none | dataset.fields.obs=note | column "note" has the type STRING; expected floats
          lists-none | dataset.fields.obs=reward | obs has 1 elements, but next_obs has 2
          lists-none | dataset.fields.terminated=reward | row 0: column "reward" is 0.5; expected a boolean
          lists-none | dataset.fields.reward=[reward, action] | dataset.fields.reward must name one column
          """)
  void rejectsInvalidColumn(String name, String override, String message) {
    assertThatThrownBy(() -> readSteps(FIXTURES.resolve(name + ".parquet"), override))
        .isInstanceOf(InputException.class)
        .hasMessageContainingAll(name + ".parquet: ", message);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 3, 2000})
  void namesTruncatedPartFile(int length) throws IOException {
    Files.copy(FIXTURES.resolve("parts/part-2.parquet"), directory.resolve("part-0.parquet"));
    Files.write(
        directory.resolve("part-1.parquet"),
        Arrays.copyOf(Files.readAllBytes(FIXTURES.resolve("parts/part-10.parquet")), length));

    assertThatThrownBy(() -> readSteps(directory))
        .isInstanceOf(InputException.class)
        .hasMessageContaining("part-1.parquet: damaged or incomplete Parquet file");
  }

  @Test
  void namesPartFileThatLacksColumn() throws IOException {
    Files.copy(FIXTURES.resolve("lists-none.parquet"), directory.resolve("a.parquet"));
    Files.copy(FIXTURES.resolve("named.parquet"), directory.resolve("b.parquet"));

    assertThatThrownBy(() -> readSteps(directory))
        .hasMessageContaining("b.parquet: column \"episode\" is missing");
  }

  @Test
  void rejectsPartFileWithAdditionalField() throws IOException {
    Files.copy(FIXTURES.resolve("lists-none.parquet"), directory.resolve("a.parquet"));
    Files.copy(FIXTURES.resolve("dones.parquet"), directory.resolve("b.parquet"));

    assertThatThrownBy(() -> readSteps(directory))
        .hasMessageContaining("b.parquet: it has the field intervention");
  }

  @Test
  void rejectsRowGroupOfListsLargerThanHeap() throws IOException {
    try (ParquetFile file = new ParquetFile(FIXTURES.resolve("lists-none.parquet"))) {
      file.selectColumn("reward");
      file.validateRowGroups(0);
      file.selectColumn("obs");

      assertThatThrownBy(() -> file.validateRowGroups(100))
          .hasMessageContainingAll("a row group has 10 list elements", "write_page_index=True");
    }
  }

  @Test
  void exportDeclaresItsSpacesAndSpansBatches() throws IOException {
    Spaces spaces =
        new Spaces(
            new Space.Parts(
                Map.of("a.b", new Space.Array(List.of(1, 2)), "id", new Space.Discrete(9))),
            new Space.Box(List.of(-5f), List.of(5f)));
    Path file = directory.resolve("steps.parquet");
    int stepCount = 10_000;
    try (OutputStream out = Files.newOutputStream(file)) {
      StepRecorder recorder = new StepRecorder(out, RecordingFormat.PARQUET, spaces, false);
      for (int step = 0; step < stepCount; step++) {
        float[] observation = {step, 0, 1};
        float[] next = {step + 1, 0, 1};
        recorder.addStep(
            new ChunkBuilder.Step(
                observation, new float[] {1}, Float.NaN, step, next, step % 1000 == 999, false));
      }
      recorder.flush();
    }

    assertThat(readConfig(file).spaces()).isEqualTo(spaces);
    assertThat(readSteps(file))
        .hasSize(stepCount)
        .allMatch(step ->
            step.observation()[0] == step.reward()
                && step.nextObservation()[0] == step.reward() + 1)
        .last()
        .hasToString("9: [9999.0, 0.0, 1.0] [1.0] 9999.0 [10000.0, 0.0, 1.0] terminated");
  }
}
