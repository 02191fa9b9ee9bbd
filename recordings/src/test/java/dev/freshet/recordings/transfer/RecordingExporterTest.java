package dev.freshet.recordings.transfer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.Recording;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.Column;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class RecordingExporterTest {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(2, 2)), new Space.Box(List.of(-1f), List.of(1f)));
  private static final List<String> LABELS =
      List.of(
          "=1+1", "@SUM(A1)", "-2+3", "'=a", "'quoted", "a;=b", "line\nbreak \"é\"", "-4", "007");

  @TempDir Path directory;

  private record InMemoryRecording(String name, List<StoredRecord> records) implements Recording {
    @Override
    public Stream<StoredRecord> open() {
      return records.stream();
    }
  }

  private static float nextFiniteFloat(RandomGenerator random) {
    float value = Float.intBitsToFloat(random.nextInt());
    return Float.isFinite(value) ? value : -0f;
  }

  /**
   * Generates arbitrary finite floats in interleaved sessions, some without versions or
   * log-probabilities.
   */
  private static List<Chunk> generateChunks(int steps) {
    RandomGenerator random = new SplittableRandom(0);
    List<Chunk> chunks = new ArrayList<>();
    List<ChunkBuilder> sessions =
        Stream.of("a", "b", "c")
            .map(
                name -> new ChunkBuilder(new Chunk.Origin("p", name, name), SPACES, 4, chunks::add))
            .toList();
    float[][] last = new float[3][4];
    for (int step = 0; step < steps; step++) {
      int session = random.nextInt(3);
      float[] next = {
        nextFiniteFloat(random),
        nextFiniteFloat(random),
        nextFiniteFloat(random),
        nextFiniteFloat(random)
      };
      sessions
          .get(session)
          .addStep(
              new ChunkBuilder.Step(
                  last[session],
                  new float[] {random.nextFloat(-1, 1)},
                  session == 0 ? Float.NaN : nextFiniteFloat(random),
                  random.nextFloat(),
                  next,
                  random.nextInt(20) == 0,
                  random.nextInt(20) == 0),
              session == 1 ? OptionalLong.empty() : OptionalLong.of(20_000_001L + step / 30));
      last[session] = next;
    }
    sessions.forEach(ChunkBuilder::flush);
    return chunks;
  }

  private static Recording createRecording(Stream<byte[]> values) {
    return new InMemoryRecording(
        "log", values.map(value -> new StoredRecord(0, 0, 0, "key", value)).toList());
  }

  private Path exportToFile(Recording recording, RecordingFormat format) throws IOException {
    Path file = Files.createTempFile(directory, "", "." + format);
    try (OutputStream out = Files.newOutputStream(file)) {
      RecordingExporter.exportSteps(recording, "p", SPACES, format, out, steps -> {});
    }
    return file;
  }

  private static Recording openFile(Path file) {
    return new FileRecording(file.toString(), "p", SPACES, OffsetRange.ALL_ROWS);
  }

  /** Returns the raw bytes of every value of every step. */
  private static List<List<Object>> readSteps(Recording recording) {
    try (Stream<StoredRecord> records = recording.open()) {
      return records
          .map(record -> Chunk.decode(record.value()))
          .flatMap(chunk ->
              IntStream.range(0, chunk.steps())
                  .mapToObj(step -> {
                    boolean last = step == chunk.steps() - 1;
                    List<Object> values =
                        new ArrayList<>(
                            List.of(
                                chunk.version(),
                                last && chunk.ending().terminated(),
                                last && chunk.ending().truncated()));
                    chunk
                        .columns()
                        .keySet()
                        .forEach(column ->
                            values.add(
                                chunk
                                    .getColumnBuffer(column)
                                    .slice(
                                        step * column.getRowBytes(),
                                        column.getRowBytes()
                                            * (column.name().equals("obs") ? 2 : 1))));
                    return values;
                  }))
          .toList();
    }
  }

  @ParameterizedTest
  @EnumSource
  void roundTripIsBitExact(RecordingFormat format) throws IOException {
    Recording log = createRecording(generateChunks(3000).stream().map(Chunk::encode));
    Path first = exportToFile(log, format);

    assertThat(readSteps(openFile(first))).hasSize(3000).isEqualTo(readSteps(log));
    assertThat(exportToFile(openFile(first), format)).hasSameBinaryContentAs(first);
  }

  @ParameterizedTest
  @EnumSource
  void importsStepsOfCanaryTrialWithoutTheirMark(RecordingFormat format) throws IOException {
    List<Chunk> unmarked = generateChunks(100);
    Stream<Chunk> marked =
        unmarked.stream()
            .map(chunk -> chunk.withColumns(Map.of(Column.TRIAL, new byte[4 * chunk.steps()])));
    Path file = exportToFile(createRecording(marked.map(Chunk::encode)), format);

    List<byte[]> imported = new ArrayList<>();
    try (StagedImport stagedImport =
        new StagedImport(
            new FileRecording(file.toString(), "p", SPACES, OffsetRange.ALL_ROWS), steps -> {})) {
      stagedImport.readChunks().forEachRemaining(chunk -> imported.add(chunk.encode()));
    }
    assertThat(readSteps(createRecording(imported.stream())))
        .hasSize(100)
        .isEqualTo(readSteps(createRecording(unmarked.stream().map(Chunk::encode))));
  }

  @Test
  void importIdAndRowsAreIndependentOfFormat() throws IOException {
    Recording log = createRecording(generateChunks(300).stream().map(Chunk::encode));
    Set<String> ids = new HashSet<>();
    for (RecordingFormat format : RecordingFormat.values()) {
      String name = exportToFile(log, format).toString();
      for (OffsetRange rows : List.of(OffsetRange.ALL_ROWS, new OffsetRange(0, 0, 299))) {
        try (StagedImport stagedImport =
            new StagedImport(new FileRecording(name, "p", SPACES, rows), steps -> {})) {
          ids.add(stagedImport.getImportId());
        }
      }
      assertThat(readSteps(new FileRecording(name, "p", SPACES, new OffsetRange(0, 7, 101))))
          .isEqualTo(readSteps(log).subList(7, 101));
    }
    assertThat(ids).hasSize(2);
  }

  @Test
  void escapesFormulasAndUnescapesThemOnRead() throws IOException {
    Iterator<String> labels = LABELS.iterator();
    Path file =
        exportToFile(
            createRecording(
                generateChunks(100).stream()
                    .limit(LABELS.size())
                    .map(chunk ->
                        chunk.withOrigin(chunk.origin(), Optional.of(labels.next())).encode())),
            RecordingFormat.CSV);

    assertThat(Files.readAllLines(file))
        .noneMatch(line -> line.matches("(?!\"-4\")\"?[-=+@].*"))
        .anyMatch(line -> line.startsWith("\"'=1+1\","))
        .anyMatch(line -> line.startsWith("\"a;=b\","));
    try (Stream<StoredRecord> records = openFile(file).open()) {
      assertThat(records.map(record -> Chunk.decode(record.value()).label().orElseThrow()))
          .isEqualTo(LABELS);
    }
  }

  @Test
  void countsDuplicateInvalidAndUndecodableRecords() throws IOException {
    List<Chunk> chunks = generateChunks(100);
    chunks.get(1).getColumnBuffer(Column.REWARD).putFloat(Float.NaN);
    Stream<byte[]> extra =
        Stream.of(chunks.get(0).encode(), chunks.get(0).forPolicy("other").encode(), new byte[3]);

    assertThat(
            RecordingExporter.exportSteps(
                createRecording(Stream.concat(chunks.stream().map(Chunk::encode), extra)),
                "p",
                SPACES,
                RecordingFormat.JSONL,
                OutputStream.nullOutputStream(),
                steps -> {}))
        .isEqualTo(
            new RecordingExporter.Result(
                100 - chunks.get(1).steps(), chunks.get(0).steps(), chunks.get(1).steps(), 1, 0));
  }

  @Test
  void rejectsTruncatedAvroFile() throws IOException {
    Path file =
        exportToFile(
            createRecording(generateChunks(6).stream().map(Chunk::encode)), RecordingFormat.AVRO);
    byte[] completeFile = Files.readAllBytes(file);
    int emptyFileCount = 0;
    for (int length = 0; length < completeFile.length; length++) {
      Files.write(file, Arrays.copyOf(completeFile, length));
      try {
        assertThat(readSteps(openFile(file))).isEmpty();
        emptyFileCount++;
      } catch (InputException e) {
        assertThat(e).hasMessageStartingWith(file.toString());
      }
    }
    assertThat(emptyFileCount)
        .as("only the prefix that ends after the header is a valid file")
        .isOne();
  }

  @Test
  void keepsPrefixedEpisodeIdsWithinMaxLength() {
    EpisodeIdAssigner labels = new EpisodeIdAssigner();
    Chunk chunk = generateChunks(1).getFirst();
    Chunk named = chunk.withOrigin(chunk.origin(), Optional.of("n".repeat(Chunk.MAX_NAME_LENGTH)));
    assertThat(
            Stream.of("a", "b", "c").map(key -> labels.assignId(named, key).label().orElseThrow()))
        .doesNotHaveDuplicates()
        .allMatch(label -> label.length() <= Chunk.MAX_NAME_LENGTH);
  }
}
