package dev.freshet.recordings.dataset;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.dataset.DatasetSchema.Field;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class DatasetChunkReaderTest {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(1)), new Space.Discrete(2));

  /** Has one row of zeros for each name in {@code episodes}. */
  private record ListDataset(Set<Field> fields, List<String> episodes) implements Dataset {
    @Override
    public DatasetSchema getSchema() {
      return new DatasetSchema(
          List.of(new ObservationPart(ObservationPart.UNNAMED, List.of(1), ElementType.FLOAT32)),
          SPACES.action(),
          fields);
    }

    @Override
    public RowReader openRows(DatasetRow row) {
      Iterator<String> names = episodes.iterator();
      return new RowReader() {
        @Override
        public boolean readNextRow() {
          boolean hasRow = names.hasNext();
          row.episode = hasRow ? names.next() : "";
          return hasRow;
        }

        @Override
        public void close() {}
      };
    }
  }

  private static List<String> describeChunks(Set<Field> fields, String... episodes)
      throws IOException {
    try (Stream<Chunk> chunks =
        DatasetChunkReader.readChunks(
            new FileRecording("steps", "p", SPACES, OffsetRange.ALL_ROWS),
            new ListDataset(fields, List.of(episodes)))) {
      return chunks
          .map(chunk ->
              "%s: %d steps from %d%s"
                  .formatted(
                      chunk.label().orElseThrow(),
                      chunk.steps(),
                      chunk.sequence(),
                      chunk.ending().truncated() ? ", truncated" : ""))
          .toList();
    }
  }

  @Test
  void truncatesEpisodeWhenItsNameChanges() throws IOException {
    assertThat(describeChunks(Set.of(Field.REWARD, Field.END_FLAGS), "a", "a", "b"))
        .containsExactly("a: 2 steps from 0, truncated", "b: 1 steps from 2, truncated");
  }

  @Test
  void interleavesEpisodesOnlyWithNextObservations() throws IOException {
    assertThat(describeChunks(Set.of(Field.values()), "a", "b", "a"))
        .containsExactly("a: 1 steps from 0", "b: 1 steps from 0", "a: 1 steps from 1");
    assertThatThrownBy(() -> describeChunks(Set.of(Field.REWARD, Field.END_FLAGS), "a", "b", "a"))
        .isInstanceOf(InputException.class)
        .hasMessageStartingWith("steps: episode \"a\", step 2")
        .hasMessageContaining("not consecutive");
  }
}
