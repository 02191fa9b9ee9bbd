package dev.freshet.recordings.file;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.transfer.RecordingExporter;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class CompositeSpaceRecordingTest {
  private static final Spaces SPACES =
      new Spaces(
          new Space.Parts(
              Map.of(
                  "eye", new Space.Integers(List.of(2, 2), ElementType.UINT8),
                  "arm",
                      new Space.Parts(
                          Map.of(
                              "mode",
                              new Space.Discrete(3),
                              "joints",
                              new Space.Array(List.of(2)))))),
          new Space.Parts(
              Map.of(
                  "move",
                  new Space.Box(List.of(-1f), List.of(1f)),
                  "grip",
                  new Space.Discrete(2))));
  private static final String OBSERVATION_JSON =
      "{\"eye\": [[0, 1], [128, 255]], \"note\": {}, \"arm\": {\"mode\": 2, \"joints\": [0.5, -1]}}";
  private static final String LINE_TEMPLATE =
      "{\"episode\": 1, \"obs\": %s, \"action\": {\"move\": [0.25], \"grip\": 1}, \"reward\": 0, \"next_obs\": %s, \"terminated\": 0, \"truncated\": 0%s}\n";

  @TempDir Path directory;

  private static FileRecording openRecording(Path file) {
    return new FileRecording(file.toString(), "p", SPACES, OffsetRange.ALL_ROWS);
  }

  private static List<Chunk> readChunks(Path file) {
    try (Stream<Chunk> chunks = openRecording(file).readChunks()) {
      return chunks.toList();
    }
  }

  @ParameterizedTest
  @EnumSource
  void roundTripPreservesSubSpacesAndStepSources(RecordingFormat format) throws IOException {
    Path inputFile =
        Files.writeString(
            directory.resolve("typed.jsonl"),
            Stream.of(
                    "",
                    ", \"intervention\": true",
                    ", \"intervention\": false",
                    ", \"demonstration\": 1")
                .map(sourceField ->
                    LINE_TEMPLATE.formatted(OBSERVATION_JSON, OBSERVATION_JSON, sourceField))
                .collect(Collectors.joining()));
    Path file = directory.resolve("out." + format);
    try (OutputStream out = Files.newOutputStream(file)) {
      RecordingExporter.exportSteps(
          openRecording(inputFile), "p", SPACES, format, out, steps -> {});
    }

    assertThat(readChunks(file))
        .extracting(Chunk::getSource)
        .containsExactly(
            StepSource.POLICY,
            StepSource.INTERVENTION,
            StepSource.POLICY,
            StepSource.DEMONSTRATION);
    assertThat(readChunks(file).stream().map(Chunk::encode))
        .containsExactlyElementsOf(readChunks(inputFile).stream().map(Chunk::encode).toList());
    assertThat(
            readChunks(file)
                .get(0)
                .getColumnBytes(new Column("obs/eye", ElementType.UINT8, List.of(2, 2))))
        .containsExactly(0, 1, 128, 255, 0, 1, 128, 255);
    assertThat(
            readChunks(file)
                .get(0)
                .getColumnBuffer(new Column("obs/arm/mode", ElementType.INT32, List.of()))
                .getInt())
        .isEqualTo(2);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "255 | 256 | column obs_6 is \"256\", which is not an integer from 0 to 255",
        "128 | 0.5 | column obs_5 is \"0.5\", which is not an integer from 0 to 255",
        "\"mode\": 2 | \"mode\": 3 | not an integer from 0 to 2",
        "\"mode\" | \"mood\" | obs/arm/mode is missing",
        "[0.5, -1] | [0.5] | obs/arm/joints must have 2 elements, not 1"
      })
  void errorNamesInvalidSubSpace(String original, String replacement, String message)
      throws IOException {
    Path file =
        Files.writeString(
            directory.resolve("a.jsonl"),
            LINE_TEMPLATE.formatted(
                OBSERVATION_JSON.replace(original, replacement), OBSERVATION_JSON, ""));

    assertThatThrownBy(() -> readChunks(file))
        .hasMessageStartingWith(file + ":1: ")
        .hasMessageContaining(message);
  }
}
