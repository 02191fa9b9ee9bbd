package dev.freshet.recordings.file;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.transfer.RecordingExporter;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ActionMaskRecordingTest {
  private static final String CSV =
      """
      episode,obs_0,obs_1,action,reward,next_obs_0,next_obs_1,terminated,truncated,allowed,next_allowed
      0,0.0,0.0,0,1.0,1.0,0.0,false,false,0 1,2
      0,1.0,0.0,2,1.0,2.0,0.0,false,true,2,0 2
      1,0.0,0.0,1,1.0,1.0,0.0,false,false,1 2,
      1,1.0,0.0,0,1.0,2.0,0.0,true,false,0,
      """;

  @TempDir Path directory;

  private Path convertFile(Path source, String targetName) throws IOException {
    Path target = directory.resolve(targetName);
    try (OutputStream out = Files.newOutputStream(target)) {
      RecordingExporter.exportSteps(
          new FileRecording(source.toString(), "p", TextRecordingTest.SPACES, OffsetRange.ALL_ROWS),
          "p",
          TextRecordingTest.SPACES,
          RecordingFormat.fromFileName(target),
          out,
          steps -> {});
    }
    return target;
  }

  @ParameterizedTest
  @ValueSource(strings = {"copy.jsonl", "copy.avro"})
  void masksSurviveConversionToAnotherFormat(String fileName) throws IOException {
    Path source = Files.writeString(directory.resolve("source.csv"), CSV);

    assertThat(convertFile(convertFile(source, fileName), "back.csv")).hasContent(CSV);
  }

  @Test
  void nextActionOutsideSpaceIsReportedByLineAndColumn() throws IOException {
    Path source = Files.writeString(directory.resolve("source.csv"), CSV.replace("0 2\n", "0 3\n"));

    assertThatThrownBy(() -> convertFile(source, "copy.jsonl"))
        .hasMessageContaining("source.csv:3: column next_allowed is \"0 3\"");
  }
}
