package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.policy.Policy;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.TestRecords;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;

class CorruptionITCase {
  private static final int CORRUPT_RECORD_COUNT = 10_000;

  private static byte[] corruptRecord(byte[] valid, RandomGenerator random) {
    byte[] bytes = valid.clone();
    int index = random.nextInt(bytes.length);
    switch (random.nextInt(6)) {
      case 0 -> bytes[index] ^= (byte) (1 << random.nextInt(8));
      case 1 -> bytes = Arrays.copyOf(bytes, index);
      case 2 -> bytes = spliceBytes(bytes, index, new byte[] {(byte) random.nextInt()}, 0);
      // Decoded as a length, this is about 2^31.
      case 3 -> bytes = spliceBytes(bytes, index, HexFormat.of().parseHex("80ffffff0f"), 1);
      // Decoded as a float, this is NaN.
      case 4 -> Arrays.fill(bytes, index, Math.min(bytes.length, index + 8), (byte) 0xff);
      default -> {
        for (int i = index; i < bytes.length; i++) {
          bytes[i] = (byte) random.nextInt();
        }
      }
    }
    return bytes;
  }

  private static byte[] spliceBytes(byte[] bytes, int index, byte[] inserted, int removed) {
    return ByteBuffer.allocate(bytes.length + inserted.length - removed)
        .put(bytes, 0, index)
        .put(inserted)
        .put(bytes, index + removed, bytes.length - index - removed)
        .array();
  }

  /** Returns a well-formed record with two million empty columns. */
  private static byte[] createOversizedRecord() {
    byte[] empty =
        new Chunk(
                new Chunk.Origin("p", "a", "s"),
                0,
                0,
                Optional.empty(),
                OptionalLong.empty(),
                1,
                Chunk.Ending.CONTINUES,
                Map.of())
            .encode();
    byte[] columns = Arrays.copyOf(HexFormat.of().parseHex("80808002"), 4 + (4 << 21));
    return spliceBytes(empty, empty.length - 1, columns, 0);
  }

  @Test
  void countsEveryCorruptRecordAndContinuesInSmallHeap() throws Exception {
    RandomGenerator random = new SplittableRandom(0);
    List<byte[]> records = new ArrayList<>();
    TestRecords.generateChunks("victim", 8 * CORRUPT_RECORD_COUNT)
        .forEach(chunk -> records.add(corruptRecord(chunk.encode(), random)));
    records.add(createOversizedRecord());
    TestRecords.generateChunks("sound", 800).forEach(chunk -> records.add(chunk.encode()));

    ChunkValidator validator = new ChunkValidator(TestRecords.createConfig().general().spaces());
    Map<String, Long> expected = new TreeMap<>();
    for (byte[] record : records) {
      String counterPath = "/undecodable_records";
      long count = 1;
      try {
        Chunk chunk = Chunk.decode(record);
        counterPath = "/unknown_policy_records";
        if (chunk.origin().policy().equals("p")) {
          expected.merge("/ledger/received", (long) chunk.steps(), Long::sum);
          counterPath = "/ledger/invalid";
          count = chunk.steps();
          validator.validateChunk(chunk);
          continue;
        }
      } catch (InputException e) {
        // counterPath names the stage that rejected the record.
      }
      expected.merge(counterPath, count, Long::sum);
      expected.merge("letters", 1L, Long::sum);
    }
    long deadLetterCount = expected.remove("letters");
    assertThat(expected).hasSize(4);

    Path runDirectory = createTempDirectory();
    Path config =
        Files.writeString(
            createTempDirectory().resolve("c.yaml"), TestRecords.createConfig().yaml());
    try (CliProcess train =
        new CliProcess(
            List.of("-Xmx160m", "-XX:+ExitOnOutOfMemoryError"),
            "train",
            config,
            "--out",
            runDirectory)) {
      train.awaitStderr("waiting for actors");
      Topics topics = new RunDirectory(runDirectory).resolveLiveTopics(new KafkaOptions());
      TestRecords.writeRecords(topics, topics.transitions(), "key", records);
      Await.withDefaults()
          .pollInterval(Duration.ofMillis(500))
          .until(() -> LearnerStatus.readOnce(topics, "p").backlog() == 0);

      JsonNode listed = runForJson("dead-letters", "--out", runDirectory, "--limit", 1);
      assertThat(listed.get("count").asLong()).isEqualTo(deadLetterCount);
      assertThat(listed.at("/dead_letters/0/reason").asText()).contains("more than 256 items");
      train.awaitStderr("warning: .* were rejected");
      train.process.destroy();
      JsonNode summary = train.awaitJson();
      expected.forEach((counterPath, count) ->
          assertThat(summary.at(counterPath).asLong()).as(counterPath).isEqualTo(count));
      assertThat(Policy.load(runDirectory.resolve(RunDirectory.POLICY_FILE_NAME)).version())
          .isGreaterThan(200);
      assertThat(runDirectory.resolve("freshet.log")).content().doesNotContain("RESTARTING");
    }
  }
}
