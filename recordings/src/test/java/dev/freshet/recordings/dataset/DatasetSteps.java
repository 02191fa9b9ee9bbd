package dev.freshet.recordings.dataset;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.ConfigFile;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/** Reads a dataset as a command does: the config first, and then the chunks. */
public final class DatasetSteps {
  /** One step, whose {@code ending} is "terminated", "truncated" or empty. */
  public record Step(
      String episode,
      float[] observation,
      float[] action,
      float reward,
      float[] nextObservation,
      String ending) {
    @Override
    public String toString() {
      return "%s: %s %s %s %s %s"
          .formatted(
              episode,
              Arrays.toString(observation),
              Arrays.toString(action),
              reward,
              Arrays.toString(nextObservation),
              ending)
          .strip();
    }
  }

  private DatasetSteps() {}

  /** Reads a cloning config with the {@code KEY=VALUE} assignments {@code overrides}. */
  public static Config readConfig(Path dataset, String... overrides) {
    return Config.read(
        ConfigFile.parse("config", "{policy: p, algorithm: {name: bc}}", List.of(overrides)),
        new DatasetCatalog(Config.Catalog.NONE, Optional.of(dataset)));
  }

  public static List<Step> readSteps(Path dataset, String... overrides) {
    return readSteps(dataset, OffsetRange.ALL_ROWS, overrides);
  }

  public static List<Step> readSteps(Path dataset, OffsetRange range, String... overrides) {
    Config config = readConfig(dataset, overrides);
    try (Stream<Chunk> chunks =
        FileRecording.fromConfig(dataset.toString(), config, range, StandardCharsets.UTF_8)
            .readChunks()) {
      return chunks.flatMap(chunk -> unpackSteps(chunk, config.spaces()).stream()).toList();
    }
  }

  private static List<Step> unpackSteps(Chunk chunk, Spaces spaces) {
    Map<Column, ByteBuffer> buffers = new HashMap<>();
    Function<Column, ByteBuffer> data =
        column -> buffers.computeIfAbsent(column, chunk::getColumnBuffer);
    String ending =
        chunk.ending().terminated() ? "terminated" : chunk.ending().truncated() ? "truncated" : "";
    List<Step> steps = new ArrayList<>();
    float[] observation = ColumnPacker.unpackRow(spaces.observationColumns(), data);
    for (int i = 0; i < chunk.steps(); i++) {
      float[] next = ColumnPacker.unpackRow(spaces.observationColumns(), data);
      steps.add(
          new Step(
              chunk.label().orElseThrow(),
              observation,
              ColumnPacker.unpackRow(spaces.actionColumns(), data),
              data.apply(Column.REWARD).getFloat(),
              next,
              i == chunk.steps() - 1 ? ending : ""));
      observation = next;
    }
    return steps;
  }
}
