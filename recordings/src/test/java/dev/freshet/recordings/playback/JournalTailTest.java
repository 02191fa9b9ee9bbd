package dev.freshet.recordings.playback;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Topics;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.EntryKind;
import dev.freshet.schemas.wire.JournalEntry;
import dev.freshet.schemas.wire.JournalOpening;
import dev.freshet.schemas.wire.JournalPage;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.SimpleRecord;
import org.apache.kafka.common.utils.Utils;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class JournalTailTest {
  private static final Topics TOPICS = new Topics("unused:1");

  /** Attempt b restored attempt a after its third page, which undid the fourth. */
  private static final List<JournalPage> PAGES =
      List.of(
          new JournalPage("a", 0L, new JournalOpening(null, 0L, 0L, "config a"), List.of()),
          createCommandPage("a", 1),
          createCommandPage("a", 2),
          createCommandPage("a", 3),
          new JournalPage("b", 0L, new JournalOpening("a", 3L, 0L, "config b"), List.of()),
          createCommandPage("b", 1));

  @TempDir Path directory;

  private static JournalPage createCommandPage(String attemptId, long number) {
    return new JournalPage(
        attemptId,
        number,
        null,
        List.of(
            new JournalEntry(
                EntryKind.COMMAND, 0, 0L, ByteBuffer.wrap((attemptId + number).getBytes(UTF_8)))));
  }

  private JournalReader writeJournal(int startOffset) throws IOException {
    SimpleRecord[] records =
        PAGES.stream()
            .skip(startOffset)
            .map(page -> new SimpleRecord("p".getBytes(UTF_8), AvroCodec.JOURNAL_PAGE.encode(page)))
            .toArray(SimpleRecord[]::new);
    Path partition = Files.createDirectories(directory.resolve(TOPICS.journal() + "-0"));
    Files.write(
        partition.resolve("%020d.log".formatted(startOffset)),
        Utils.toArray(
            MemoryRecords.withRecords((long) startOffset, Compression.NONE, records).buffer()));
    return new JournalReader(
        new LogReader.DirectoryAddress(directory.toString()),
        TOPICS,
        "p",
        new OffsetRange(0, startOffset, PAGES.size()));
  }

  private static List<String> readPayloads(JournalTail.Inputs inputs) {
    try (Stream<SourceRecord> records = inputs.records()) {
      return records
          .map(record ->
              UTF_8.decode(AvroCodec.ROUTED.decode(record.bytes()).getPayload()).toString())
          .toList();
    }
  }

  @ParameterizedTest
  @CsvSource({"0, config a", "1, checkpointed config"})
  void readsInputsAfterCheckpointWhetherOrNotEarlierPagesAreTrimmed(
      int startOffset, String expectedConfig) throws IOException {
    JournalReader journal = writeJournal(startOffset);
    JournalTail.Inputs inputs =
        new JournalTail(journal, List.of())
            .openAfter(
                Optional.of(new JournalTail.Position("a", 2)), Optional.of("checkpointed config"))
            .orElseThrow();

    assertThat(inputs.configYaml()).isEqualTo(expectedConfig);
    assertThat(readPayloads(inputs)).containsExactly("a2", "config b", "b1");
    assertThat(inputs.end()).isEqualTo(new JournalTail.Position("b", 2));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 4, 5})
  void trimmedJournalIsContiguousButNotReproducible(int startOffset) throws IOException {
    JournalReader journal = writeJournal(startOffset);

    assertThat(journal.isContiguous()).isTrue();
    assertThat(journal.readConfigs()).isEmpty();
  }
}
