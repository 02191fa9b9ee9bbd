package dev.freshet.recordings.file;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TextEncodingTest {
  private static final String CSV_HEADER =
      "episode,obs_0,obs_1,action,reward,next_obs_0,next_obs_1,terminated,truncated\r\n";
  private static final String CSV_ROW = "%s,0,0,1,1,0,0,true,false\r\n";
  private static final String JSON_ROW =
      """
      {"episode":"%s","obs":[0,0],"action":1,"reward":1,"next_obs":[0,0],"terminated":true,"truncated":false}
      """;

  @TempDir Path directory;

  /** Returns a file's text, in which {@code lastEpisode} follows {@code asciiRowCount} rows. */
  private static String createText(String fileName, int asciiRowCount, String lastEpisode) {
    boolean isCsv = fileName.endsWith(".csv");
    String row = isCsv ? CSV_ROW : JSON_ROW;
    return (isCsv ? CSV_HEADER : "")
        + row.formatted("a").repeat(asciiRowCount)
        + row.formatted(lastEpisode);
  }

  private List<String> readEpisodeNames(String fileName, String text, String savedAs, String readAs)
      throws IOException {
    Path file = Files.writeString(directory.resolve(fileName), text, Charset.forName(savedAs));
    try (Stream<Chunk> chunks =
        new FileRecording(
                file.toString(),
                "p",
                TextRecordingTest.SPACES,
                OffsetRange.ALL_ROWS,
                null,
                readAs,
                DatasetSettings.DEFAULT)
            .readChunks()) {
      return chunks.map(chunk -> chunk.label().orElseThrow()).toList();
    }
  }

  @ParameterizedTest
  @CsvSource({"a.csv, 0, 2", "a.csv, 5000, 5002", "a.jsonl, 0, 1", "a.jsonl, 700, 701"})
  void undecodableByteIsReportedWithLineAndOption(String fileName, int asciiRowCount, int line) {
    String text = createText(fileName, asciiRowCount, "España");

    assertThatThrownBy(() -> readEpisodeNames(fileName, text, "windows-1252", "UTF-8"))
        .isInstanceOf(InputException.class)
        .hasMessageContainingAll(fileName + ":" + line + ": ", "not valid UTF-8", "--encoding");
  }

  @ParameterizedTest
  @CsvSource({
    "a.csv, windows-1252, Türkiye",
    "a.jsonl, windows-1252, Österreich",
    "a.csv, Shift_JIS, 日本",
    "a.csv, UTF-8, \uFFFD"
  })
  void namedEncodingDecodesText(String fileName, String encoding, String episode)
      throws IOException {
    assertThat(readEpisodeNames(fileName, createText(fileName, 1, episode), encoding, encoding))
        .containsExactly("a", episode);
  }

  @ParameterizedTest
  @CsvSource({
    "a.csv, UTF-8",
    "a.csv, UTF-16LE",
    "a.csv, UTF-32LE",
    "a.jsonl, UTF-8",
    "a.jsonl, UTF-16BE"
  })
  void byteOrderMarkOverridesNamedEncoding(String fileName, String encoding) throws IOException {
    String text = "\uFEFF" + createText(fileName, 0, "España");

    assertThat(readEpisodeNames(fileName, text, encoding, "windows-1252"))
        .containsExactly("España");
  }
}
