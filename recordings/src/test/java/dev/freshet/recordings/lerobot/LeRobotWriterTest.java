package dev.freshet.recordings.lerobot;

import static dev.freshet.recordings.dataset.DatasetSteps.readConfig;
import static dev.freshet.recordings.dataset.DatasetSteps.readSteps;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.recordings.dataset.DatasetSteps.Step;
import dev.freshet.recordings.video.VideoDecoder;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

class LeRobotWriterTest {
  private static final int HEIGHT = 21;
  private static final int WIDTH = 33;
  private static final int PIXEL_ELEMENTS = HEIGHT * WIDTH * 3;
  private static final Space CAMERA =
      new Space.Integers(List.of(HEIGHT, WIDTH, 3), ElementType.UINT8);
  private static final Spaces VECTOR_SPACES =
      new Spaces(new Space.Array(List.of(1)), new Space.Discrete(4));

  @TempDir Path directory;

  private final List<Chunk> chunks = new ArrayList<>();
  private final Map<String, ChunkBuilder.SessionState> sessions = new HashMap<>();
  private Spaces spaces = VECTOR_SPACES;
  private IntFunction<float[]> observations = number -> new float[] {number};

  /** Adds a chunk of the steps {@code from} to {@code to}, whose number is also their reward. */
  private void addSteps(String episode, int from, int to, String ending) {
    Chunk.Origin origin = new Chunk.Origin("p", "actor", episode);
    ChunkBuilder builder = new ChunkBuilder(origin, spaces, 4, chunks::add);
    builder.switchSession(
        sessions.computeIfAbsent(episode, _ -> new ChunkBuilder.SessionState(origin)), episode);
    for (int number = from; number <= to; number++) {
      builder.addStep(
          new ChunkBuilder.Step(
              observations.apply(number),
              new float[] {number % 3},
              Float.NaN,
              number,
              observations.apply(number + 1),
              number == to && ending.equals("terminated"),
              number == to && ending.equals("truncated")),
          OptionalLong.empty());
    }
    builder.flush();
  }

  private void writeDataset(long maxFileBytes) throws IOException {
    try (LeRobotWriter writer =
        new LeRobotWriter(directory, spaces, new LeRobotWriter.Options(30, "push"), maxFileBytes)) {
      for (Chunk chunk : chunks) {
        writer.write(chunk);
      }
      writer.flush();
    }
  }

  private JsonNode readJson(String name) throws IOException {
    return DatasetInfo.MAPPER.readTree(directory.resolve(name).toFile());
  }

  @Test
  void separatesInterleavedEpisodesAndSplitsAtGaps() throws IOException {
    addSteps("a", 0, 0, "");
    addSteps("b", 10, 11, "");
    addSteps("a", 1, 2, "terminated");
    addSteps("b", 15, 15, "truncated");
    writeDataset(1);

    assertThat(readConfig(directory).spaces().action()).isEqualTo(spaces.action());
    assertThat(readSteps(directory))
        .map(Object::toString)
        .containsExactly(
            "0: [0.0] [0.0] 0.0 [1.0]",
            "0: [1.0] [1.0] 1.0 [2.0]",
            "0: [2.0] [2.0] 2.0 [2.0] terminated",
            "1: [10.0] [1.0] 10.0 [11.0]",
            "1: [11.0] [2.0] 11.0 [11.0] truncated",
            "2: [15.0] [0.0] 15.0 [15.0] truncated");
    assertThat(directory.toFile().list()).containsOnly("data", "meta");
    assertThat(directory.resolve("data/chunk-000/file-002.parquet")).exists();
  }

  @Test
  void writesStatisticsOfAllFrames() throws IOException {
    addSteps("a", 0, 49, "terminated");
    addSteps("b", 50, 100, "terminated");
    writeDataset(Long.MAX_VALUE);

    JsonNode statistics = readJson("meta/stats.json");
    assertThat(statistics.fieldNames())
        .toIterable()
        .containsExactlyElementsOf(new DatasetInfo(directory).getFeatures().keySet());
    Map.of(
            "min",
            0.0,
            "max",
            100.0,
            "mean",
            50.0,
            "std",
            Math.sqrt(850),
            "q01",
            1.0,
            "q90",
            90.0,
            "count",
            101.0)
        .forEach((name, expected) ->
            assertThat(statistics.at("/observation.state/" + name + "/0").asDouble())
                .as(name)
                .isCloseTo(expected, within(1e-9)));
  }

  @Test
  void rejectsPartsWithSameFeatureName() {
    Space part = new Space.Discrete(2);
    spaces = new Spaces(new Space.Parts(Map.of("x", part, "observation.x", part)), part);

    assertThatThrownBy(() -> writeDataset(1)).hasMessageContaining("feature \"observation.x\"");
  }

  @Test
  @ExtendWith(FfmpegExtension.class)
  void videoRoundTripsFrameByFrame() throws IOException {
    spaces =
        new Spaces(
            new Space.Parts(
                Map.of(
                    "camera",
                    CAMERA,
                    "position",
                    new Space.Array(List.of(1, 1)),
                    "task_index",
                    new Space.Discrete(3))),
            new Space.Box(List.of(-1f), List.of(2f)));
    observations =
        number -> {
          float[] value = Arrays.copyOf(drawFrame(number), PIXEL_ELEMENTS + 2);
          value[PIXEL_ELEMENTS] = number;
          value[PIXEL_ELEMENTS + 1] = number < 7 ? 2 : 0;
          return value;
        };
    addSteps("a", 0, 3, "");
    addSteps("b", 7, 11, "truncated");
    addSteps("a", 4, 6, "terminated");
    addSteps("c", 12, 15, "terminated");
    // The first two episodes share their files.
    writeDataset(400);

    assertThat(directory.resolve("videos/observation.images.camera/chunk-000").toFile().list())
        .hasSize(2);
    assertThat(readJson("meta/info.json").get("total_tasks").asInt()).isEqualTo(3);
    assertThat(readJson("meta/stats.json").at("/observation.images.camera/max/0/0/0").asDouble())
        .isEqualTo(245 / 255.0);
    assertThat(readConfig(directory).spaces()).isEqualTo(spaces);
    List<Step> steps = readSteps(directory);
    assertThat(steps).hasSize(16);
    for (int number = 0; number < steps.size(); number++) {
      assertFrame(steps.get(number).observation(), number);
      assertThat(steps.get(number).observation()).endsWith(number, number < 7 ? 2 : 0);
    }
  }

  @Test
  @ExtendWith(FfmpegExtension.class)
  void decoderSeeksToAnyFrame() throws IOException {
    spaces = new Spaces(CAMERA, spaces.action());
    observations = LeRobotWriterTest::drawFrame;
    addSteps("a", 0, 14, "terminated");
    writeDataset(Long.MAX_VALUE);

    float[] pixels = new float[PIXEL_ELEMENTS];
    try (VideoDecoder decoder = new VideoDecoder(HEIGHT, WIDTH, 30)) {
      for (int index : new int[] {7, 8, 14, 1, 4}) {
        decoder.readFrame(
            directory.resolve("videos/observation.image/chunk-000/file-000.mp4"), index, pixels);
        assertFrame(pixels, index);
      }
    }
  }

  private static float[] drawFrame(int number) {
    float[] pixels = new float[PIXEL_ELEMENTS];
    for (int i = 0; i < pixels.length; i++) {
      int[] color = {Math.min(255, 20 + 15 * number), 7 * (i / 3 % WIDTH), 9 * (i / 3 / WIDTH)};
      pixels[i] = color[i % 3];
    }
    return pixels;
  }

  /** The next frame would have a mean error of 5. */
  private static void assertFrame(float[] pixels, int number) {
    float[] expected = drawFrame(number);
    assertThat(
            IntStream.range(0, expected.length)
                .mapToDouble(i -> Math.abs(pixels[i] - expected[i]))
                .average()
                .orElseThrow())
        .as("mean error of frame %d", number)
        .isLessThan(2.5);
  }
}
