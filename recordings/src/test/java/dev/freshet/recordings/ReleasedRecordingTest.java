package dev.freshet.recordings;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Reads the same three CartPole episodes from recordings of format version 1. */
class ReleasedRecordingTest {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(4)), new Space.Discrete(2));

  private static List<Chunk> readChunks(String fileName) {
    FileRecording recording =
        new FileRecording(
            "src/test/resources/formats-v1/" + fileName,
            "p",
            SPACES,
            new OffsetRange(0, 0, Long.MAX_VALUE));
    try (Stream<Chunk> chunks = recording.readChunks()) {
      return chunks.toList();
    }
  }

  @Test
  void readsSameEpisodesFromAvroAndCsv() {
    List<Chunk> avro = readChunks("recording.avro");
    List<Chunk> csv = readChunks("recording.csv");

    assertThat(avro).extracting(Chunk::steps).containsExactlyInAnyOrder(8, 9, 10);
    assertThat(avro).allMatch(chunk -> chunk.ending().terminated());
    assertThat(csv)
        .zipSatisfy(
            avro,
            (actual, expected) -> {
              assertThat(actual.columns()).containsKey(Column.REWARD);
              for (Column column : expected.columns().keySet()) {
                assertThat(actual.getColumnBytes(column))
                    .isEqualTo(expected.getColumnBytes(column));
              }
            });
  }
}
