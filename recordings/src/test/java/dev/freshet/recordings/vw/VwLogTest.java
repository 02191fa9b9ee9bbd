package dev.freshet.recordings.vw;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class VwLogTest {
  private static final Map<String, String> LOGS =
      Map.of(
          "vw",
          """
          shared |User name=Tom age:30
          tag|Item:2 id=a price:1.5
          0:-1:0.25 'tag |Item id:b

          shared |User name=Anna
          |Item id=unlabeled

          shared |User name=Anna
          0:0.5:1 |Item id=a\
          """,
          "dsjson",
          """
          {"_label_cost":-1,"_label_probability":0.25,"_labelIndex":1,"c":{"User":[{"name":"Tom","age":30}],"_multi":[{"_tag":"t","Item":{"id":"a","price":3}},{"Item":{"id":"b"}}]}}
          {"_skipLearn":true}
          {"RewardValue":1,"EventId":"x"}
          {"c":{"_multi":[{}]}}

          {"_label_cost":0.5,"_label_probability":1,"_labelIndex":0,"c":{"User":{"name":"Anna"},"_multi":[{"Item":{"id":"a"}}]}}
          """);
  private static final Space.Discrete CATEGORY = new Space.Discrete(Space.MAX_BUCKETS, true);

  @TempDir Path directory;

  private List<Chunk> readChunks(String format, String text) throws IOException {
    Path file = Files.writeString(directory.resolve("log"), text);
    Spaces spaces = VwLog.inferSpaces(file, format, UTF_8);
    DatasetSettings settings =
        new DatasetSettings(List.of(), List.of(), Map.of(), "bandit", format);
    try (Stream<Chunk> chunks =
        new FileRecording(
                file.toString(), "p", spaces, OffsetRange.ALL_ROWS, null, "UTF-8", settings)
            .readChunks()) {
      return chunks.peek(new ChunkValidator(spaces)::validateChunk).toList();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"vw", "dsjson"})
  void readsLabeledDecisionsWithByteOrderMarkAndCrLf(String format) throws IOException {
    List<Chunk> chunks = readChunks(format, "\uFEFF" + LOGS.get(format).replace("\n", "\r\n"));

    assertThat(chunks)
        .extracting(chunk -> chunk.getColumnBuffer(Column.REWARD).getFloat())
        .containsExactly(1f, -0.5f);
    Chunk first = chunks.getFirst();
    assertThat(first.getColumnBuffer(Column.LOG_PROB).getFloat()).isEqualTo((float) Math.log(0.25));
    assertThat(CandidateSpace.readCandidates(first).orElseThrow())
        .isDeepEqualTo(
            new float[][] {
              {(float) CATEGORY.hashToBucket("a"), 3}, {(float) CATEGORY.hashToBucket("b"), 0}
            });
    assertThat(first.getColumnBuffer(CATEGORY.column("action/candidates/Item.id")).getInt())
        .isEqualTo(CATEGORY.hashToBucket("b"));
    assertThat(first.getColumnBuffer(CATEGORY.column("obs/User.name")).getInt())
        .isEqualTo(CATEGORY.hashToBucket("Tom"));
    assertThat(first.getColumnBuffer(new Space.Array(List.of(1)).column("obs/User.age")).getFloat())
        .isEqualTo(30);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      textBlock =
          """
          vw;     0:-1:0.25;        0:-1:0;         log:4: the probability is 0.0
          vw;     0:-1:0.25;        0:x:0.25;       log:3: "x" is not a number
          vw;     0:-1:0.25;        -1;             log:3: the label is "-1"
          vw;     tag|Item:2;       0:0:1 |Item;    log:3: the decision has a second label
          vw;     age:30;           age:1e99;       log:4: observation/User.age[0] is Infinity
          dsjson; "_labelIndex":1;  "_labelIndex":2; log:1: the chosen action has the index 2
          dsjson; "_label_cost":0.5; "cost":0.5;    log:6: the event needs a number as its _label_cost
          dsjson; true};            true;           log:2: invalid JSON
          dsjson; _skipLearn;       _outcomes;      log:2: the event has _outcomes
          """)
  void namesLineOfInvalidInput(String format, String valid, String invalid, String message) {
    assertThatThrownBy(() -> readChunks(format, LOGS.get(format).replace(valid, invalid)))
        .hasMessageContaining(message);
  }
}
