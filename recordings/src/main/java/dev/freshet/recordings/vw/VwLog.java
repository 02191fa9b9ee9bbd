package dev.freshet.recordings.vw;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.LazyStreams;
import dev.freshet.recordings.file.TextFile;
import dev.freshet.recordings.vw.LoggedExample.Features;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.decision.RankingColumns;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads a log in Vowpal Wabbit's text format or in DSJSON. An error names the file and the line.
 */
public final class VwLog {
  private static final Space CATEGORY = new Space.Discrete(Space.MAX_BUCKETS, true);
  private static final Space NUMBER = new Space.Array(List.of(1));

  private final TextFile file;
  private final BufferedReader lines;
  private final ExampleParser parser;
  private long lineNumber;

  private VwLog(TextFile file, String format) throws IOException {
    this.file = file;
    lines = new BufferedReader(file.openReader());
    parser = format.equals("vw") ? new TextExampleParser() : new DsjsonExampleParser();
  }

  private static <T> Stream<T> mapExamples(
      TextFile file, String format, Function<LoggedExample, T> converter) throws IOException {
    VwLog log = new VwLog(file, format);
    return LazyStreams.generate(file.path(), () -> log.convertNextExample(converter))
        .onClose(LazyStreams.toCloseHandler(log.lines));
  }

  private <T> @Nullable T convertNextExample(Function<LoggedExample, T> converter)
      throws IOException {
    try {
      while (true) {
        String line = lines.readLine();
        lineNumber += line == null ? 0 : 1;
        Optional<LoggedExample> example = parser.parseLine(line == null ? "" : line);
        if (example.isPresent() || line == null) {
          return example.map(converter).orElse(null);
        }
      }
    } catch (InputException e) {
      throw new InputException(file.path() + ":" + lineNumber + ": " + e.getMessage(), e);
    } catch (CharacterCodingException e) {
      throw file.createDecodingError();
    }
  }

  /**
   * Reads a whole log, and returns spaces with a part for each of its features.
   *
   * @param format {@code vw} or {@code dsjson}
   */
  public static Spaces inferSpaces(Path path, String format, Charset encoding) {
    Map<String, Space> context = new TreeMap<>();
    Map<String, Space> candidate = new TreeMap<>();
    try (Stream<Boolean> examples =
        mapExamples(
            new TextFile(path, encoding),
            format,
            example -> {
              addParts(example.context(), context);
              example.candidates().forEach(features -> addParts(features, candidate));
              return true;
            })) {
      if (examples.mapToLong(any -> 1).sum() == 0) {
        throw new InputException(path + " has no labeled decisions");
      }
    } catch (IOException e) {
      throw InputException.forFile(path, e);
    }
    return new Spaces(toSpace(context), new CandidateSpace(toSpace(candidate)).toActionSpace());
  }

  private static void addParts(Features features, Map<String, Space> parts) {
    features
        .values()
        .forEach((name, value) ->
            parts.merge(
                name,
                value instanceof Double ? NUMBER : CATEGORY,
                (first, second) -> first.equals(second) ? first : CATEGORY));
    // An action has one more leaf, its position.
    if (parts.size() >= Space.MAX_LEAVES) {
      throw new InputException(
          "the contexts or the actions have more than "
              + (Space.MAX_LEAVES - 1)
              + " feature names; select some by setting observation and action.candidates in the config");
    }
  }

  /** A space needs at least one part. */
  private static Space toSpace(Map<String, Space> parts) {
    return new Space.Parts(parts.isEmpty() ? Map.of("none", NUMBER) : parts);
  }

  /**
   * Opens a lazy stream of a chunk for each decision of {@code recording}, which the caller must
   * close.
   */
  public static Stream<Chunk> readChunks(FileRecording recording) throws IOException {
    Spaces spaces = recording.spaces();
    FeatureMapper contextMapper = new FeatureMapper("observation", spaces.observation());
    FeatureMapper candidateMapper =
        new FeatureMapper(
            "action.candidates",
            CandidateSpace.fromActionSpace(spaces.action())
                .orElseThrow(() ->
                    new InputException(
                        "a Vowpal Wabbit log needs action.candidates, but the action is "
                            + spaces.action()))
                .features());
    RankingColumns columns = new RankingColumns(spaces);
    Chunk.Origin origin = new Chunk.Origin(recording.policy(), FileRecording.RECORDING_ACTOR, "0");
    AtomicLong count = new AtomicLong();
    return mapExamples(
        new TextFile(Path.of(recording.name()), Charset.forName(recording.encoding())),
        recording.dataset().format(),
        example -> {
          CandidateSpace.validateCounts(
              example.candidates().size(), spaces.action().width() - 1, 1);
          long index = count.getAndIncrement();
          // Subtraction avoids a reward of -0.
          float reward = 0 - (float) example.cost();
          return new Chunk(
              origin,
              index,
              index,
              Optional.of(
                  example.id().isEmpty()
                      ? String.valueOf(index)
                      : DecisionRecord.validateId(example.id())),
              OptionalLong.empty(),
              1,
              new Chunk.Ending(true, false, new Chunk.Totals(reward, 1)),
              columns.packRanking(
                  contextMapper.mapFeatures(example.context()),
                  example.candidates().stream()
                      .map(candidateMapper::mapFeatures)
                      .toArray(float[][]::new),
                  new int[] {example.chosenIndex()},
                  new double[] {example.probability()},
                  new float[] {reward}));
        });
  }
}
