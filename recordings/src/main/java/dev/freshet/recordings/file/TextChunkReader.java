package dev.freshet.recordings.file;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.LazyStreams;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.schemas.chunk.Chunk;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Groups the selected rows of a text recording into chunks. */
public final class TextChunkReader {
  private final TextFile file;
  private final OffsetRange rows;
  private final StepRowParser rowParser;
  private final Deque<Chunk> readyChunks = new ArrayDeque<>();
  private final EpisodeChunker chunker;
  private long stepsRead;

  private TextChunkReader(FileRecording recording) {
    file = new TextFile(Path.of(recording.name()), Charset.forName(recording.encoding()));
    rows = recording.rows();
    rowParser = new StepRowParser(recording.name(), recording.spaces());
    chunker = new EpisodeChunker(recording.policy(), recording.spaces(), readyChunks::add);
  }

  /** Opens a lazy stream of a CSV or JSON Lines file's chunks, which the caller must close. */
  public static Stream<Chunk> readChunks(FileRecording recording, RecordingFormat format)
      throws IOException {
    TextChunkReader chunks = new TextChunkReader(recording);
    StepReader steps =
        requireNonNull(chunks.reportDecodingError(() -> chunks.openSteps(recording, format)));
    return LazyStreams.generate(
            chunks.file.path(), () -> chunks.reportDecodingError(() -> chunks.readChunk(steps)))
        .onClose(LazyStreams.toCloseHandler(steps));
  }

  private StepReader openSteps(FileRecording recording, RecordingFormat format) throws IOException {
    if (format == RecordingFormat.JSONL) {
      return new JsonStepReader(file, rowParser);
    }
    Optional<ColumnMapping> customMapping =
        Optional.ofNullable(recording.columns())
            .map(columns -> new DecisionColumnMapping(columns, recording.spaces()));
    return new CsvStepReader(file, rowParser, customMapping);
  }

  private @Nullable Chunk readChunk(StepReader steps) throws IOException {
    while (readyChunks.isEmpty() && stepsRead < rows.to() && steps.readNextStep()) {
      if (stepsRead++ >= rows.from()) {
        chunker.addStep(rowParser.getEpisodeId(), rowParser.toStep(), rowParser.getVersion());
      }
    }
    if (readyChunks.isEmpty()) {
      rowParser.decimalParser.checkUnambiguous();
      chunker.flush();
    }
    return readyChunks.poll();
  }

  private <T> @Nullable T reportDecodingError(LazyStreams.Source<T> source) throws IOException {
    try {
      return source.readNext();
    } catch (IOException | UncheckedIOException e) {
      IOException cause =
          (IOException) (e instanceof IOException ? e : requireNonNull(e.getCause()));
      if (cause instanceof CharacterCodingException) {
        throw file.createDecodingError();
      }
      throw cause;
    }
  }
}
