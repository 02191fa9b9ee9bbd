package dev.freshet.recordings.file;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class TextRecordingTest {
  static final Spaces SPACES = new Spaces(new Space.Array(List.of(2)), new Space.Discrete(3));
  private static final String HEADER =
      "episode,obs_0,obs_1,action,reward,next_obs_0,next_obs_1,terminated,truncated";
  private static final String CANONICAL_CSV =
      HEADER
          + "\n7,0.5,-1.25,2,1.5,0.75,2,false,false\n7,0.75,2,0,-3,1e-05,4,true,false\n8,9,9,1,0,8,8,false,true\n";
  private static final String JSON =
      """
      {"episode":7,"obs":[0.5,-1.25],"action":2,"reward":1.5,"next_obs":[0.75,2],"terminated":false,"truncated":false}
      {"episode":7,"obs":[0.75,2],"action":0,"reward":-3,"next_obs":[1e-05,4],"terminated":true,"truncated":false}
      {"episode":8,"obs":[9,9],"action":1,"reward":0,"next_obs":[8,8],"terminated":false,"truncated":true}
      """;

  @TempDir Path directory;

  private List<Chunk> readChunks(String name, String text, long from, long to) throws IOException {
    Path file = Files.writeString(directory.resolve(name), text);
    try (Stream<Chunk> chunks =
        new FileRecording(file.toString(), "p", SPACES, new OffsetRange(0, from, to))
            .readChunks()) {
      return chunks.toList();
    }
  }

  private List<Chunk> readChunks(String name, String text) throws IOException {
    return readChunks(name, text, 0, Long.MAX_VALUE);
  }

  private static String mapLines(UnaryOperator<String> transform) {
    return CANONICAL_CSV.lines().map(transform).collect(Collectors.joining("\n"));
  }

  @Test
  void convertsRowsToChunks() throws IOException {
    List<Chunk> chunks = readChunks("a.csv", CANONICAL_CSV);
    float[] observations = new float[6];
    chunks
        .get(0)
        .getColumnBuffer(SPACES.observationColumns().get(0))
        .asFloatBuffer()
        .get(observations);

    assertThat(observations).containsExactly(0.5f, -1.25f, 0.75f, 2, 1e-5f, 4);
    assertThat(chunks.get(0).getColumnBuffer(SPACES.actionColumns().get(0)).getInt()).isEqualTo(2);
    assertThat(chunks).extracting(Chunk::label).containsExactly(Optional.of("7"), Optional.of("8"));
    assertThat(chunks).extracting(Chunk::version).containsOnly(OptionalLong.empty());
    assertThat(chunks)
        .extracting(Chunk::ending)
        .containsExactly(
            new Chunk.Ending(true, false, new Chunk.Totals(-1.5, 2)),
            new Chunk.Ending(false, true, new Chunk.Totals(0, 1)));
    assertThat(readChunks("a.csv", CANONICAL_CSV, 1, 2))
        .extracting(Chunk::steps, chunk -> chunk.getColumnBuffer(Column.REWARD).getFloat())
        .containsExactly(org.assertj.core.api.Assertions.tuple(1, -3f));
  }

  static Stream<String> readsCsvDialects() {
    return Stream.of(
        "\uFEFF" + CANONICAL_CSV,
        CANONICAL_CSV.replace("\n", "\r\n"),
        CANONICAL_CSV.replace(',', '\t'),
        CANONICAL_CSV.replace(',', ';'),
        CANONICAL_CSV.replace(',', ';').replace('.', ','),
        CANONICAL_CSV.replace(',', ';').replace('.', ',').replace("1e-05", "1.0E-5"),
        CANONICAL_CSV.replace(",", " , "),
        CANONICAL_CSV.toUpperCase(Locale.ROOT).replace('_', ' '),
        CANONICAL_CSV.replace("true", "1").replace("false", "0.0"),
        CANONICAL_CSV
            .replace("true", "True")
            .replace(",2,1.5", ",2.0,1.5")
            .replace("\n7,", "\n7.0,"),
        CANONICAL_CSV.replace("\n", "\n\n,,,\n"),
        "Reward; action and \"more\" of run 3\nsep=,\n\n" + CANONICAL_CSV,
        CANONICAL_CSV.replace(
            "\n8,9,9,1,0,",
            "\n" + HEADER.replace("action,reward", "reward,action") + ",version\n8,9,9,0,1,"),
        mapLines(line -> ",," + line + ","),
        mapLines(line -> "\"a, b\nc\"," + line + ",note,"),
        mapLines(line -> '"' + line.replace(",", "\",\"") + '"'),
        mapLines(line -> line.replaceFirst("([^,]*),([^,]*),(.*)", "$3,$2,$1")),
        mapLines(line -> line + (line.equals(HEADER) ? ",version,log_prob" : ",,")));
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource
  void readsCsvDialects(String text) throws IOException {
    assertThat(readChunks("a.csv", text))
        .usingRecursiveComparison()
        .isEqualTo(readChunks("b.csv", CANONICAL_CSV));
  }

  static Stream<String> readsJsonVariantsLikeCsv() {
    return Stream.of(
        JSON,
        "\uFEFF"
            + JSON.replace("\n", "\r\n\r\n")
                .replace("\"reward\"", "\"info\":{\"reward\":[5]},\"Reward\""),
        JSON.replace("[0.5,-1.25]", "[[0.5],[-1.25]]")
            .replace("\"action\":2", "\"action\":[2.0],\"version\":null")
            .replace("true", "1"),
        JSON.replace("\"obs\":[9,9]", "\"obs_1\":9,\"obs_0\":\"9\""),
        "[" + JSON.strip().replace("\n", ",\n") + "]");
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource
  void readsJsonVariantsLikeCsv(String text) throws IOException {
    assertThat(readChunks("a.jsonl", text))
        .usingRecursiveComparison()
        .isEqualTo(readChunks("b.csv", CANONICAL_CSV));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          csv | ,-3, | ,NaN, | :3: column reward is "NaN", which is not a finite number
          csv | ,-3, | ,1e39, | :3: column reward is "1e39", which is not a finite number
          csv | ,-3, | ,3d, | :3: column reward is "3d", which is not a finite number
          csv | ,-3, | ,, | :3: column reward is empty
          csv | ,-3, | ,"1,234", | :3: column reward is "1,234", which is ambiguous
          csv | ,-3, | ,-3,5, | :3: the row has 10 cells, and the header has 9
          csv | ,2,1.5 | ,3,1.5 | :2: column action is "3", which is not an integer from 0 to 2
          csv | ,2,1.5 | ,0.5,1.5 | :2: column action is "0.5", which is not an integer from 0 to 2
          csv | false,true | false,maybe | :4: column truncated is "maybe", which is not true or false
          csv | 8,8,false,true | 8 | :4: column next_obs_1 is missing, because the row ends after 6 cells
          csv | ,terminated | ,done | :1: column terminated is missing
          csv | ,truncated | ,truncated,Reward | :1: column reward is duplicated
          csv | ,action | ,obs_2,action | :1: column obs_2 is out of range, because obs is {shape: [2]}
          csv | episode,obs_0,obs_1,action,reward,next_obs_0,next_obs_1,terminated, | a, | :1: no header
          jsonl | [9,9] | [9] | :3: column obs_1 is missing
          jsonl | [9,9] | [9,9,9] | :3: column obs_2 is out of range
          jsonl | [9,9] | [9,null] | :3: column obs_1 is empty
          jsonl | :-3, | :NaN, | :2: column reward is "NaN"
          jsonl | :-3, | :-3,"reward":4, | :2: column reward is duplicated
          jsonl | :-3, | :-3,"version":-1, | :2: column version is "-1", which is not a non-negative integer
          jsonl | :-3, | :-3 | :2: not valid JSON at column
          """)
  void errorNamesLineAndColumn(
      String extension, String original, String replacement, String message) {
    String text = (extension.equals("csv") ? CANONICAL_CSV : JSON).replace(original, replacement);

    assertThatThrownBy(() -> readChunks("a." + extension, text))
        .isInstanceOf(InputException.class)
        .hasMessageContaining("a." + extension + message);
  }

  @Test
  void rejectsUnclosedQuote() {
    assertThatThrownBy(() ->
            readChunks("a.csv", mapLines(line -> line + (line.equals(HEADER) ? ",note" : ",\""))))
        .hasMessageEndingWith(":2: a quote in cell 10 is not closed before the next row");
  }

  @Test
  void acceptsDecimalCommaOnlyWhenUnambiguous() throws IOException {
    String row = HEADER.replace(',', ';') + "\n1;1;1;1;1,250;1;%s;0;0";

    assertThat(
            readChunks("a.csv", row.formatted("0,5"))
                .get(0)
                .getColumnBuffer(Column.REWARD)
                .getFloat())
        .isEqualTo(1.25f);
    assertThatThrownBy(() -> readChunks("a.csv", row.replace("1,250", "1.250").formatted("0,5")))
        .hasMessageContaining("\"1.250\", which is ambiguous");
    assertThatThrownBy(() -> readChunks("a.csv", row.formatted("5")))
        .hasMessageContaining(":2: column reward is \"1,250\", which is ambiguous");
  }

  @Test
  void assignsGaplessSessionsToInterleavedEpisodes() throws IOException {
    String rows =
        Stream.of("a0", "b0", "a1", "b0", "c0", "b1", "c1")
            .map(row -> row.charAt(0) + ",0,0,0,1,0,0," + row.charAt(1) + ",0\n")
            .collect(Collectors.joining());

    assertThat(readChunks("a.csv", HEADER + "\n" + rows))
        .map(chunk -> chunk.origin().session() + "/" + chunk.sequence() + "/" + chunk.episode())
        .containsExactly("1/0/0", "2/0/0", "1/1/0", "2/1/0", "1/2/1", "2/2/0", "1/3/1");
  }
}
