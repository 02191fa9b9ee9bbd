package dev.freshet.recordings.transfer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.RecordRange;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.StepRecorder;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.TopicRecording;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.io.TempDir;

class RecordingImporterITCase {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(1)), new Space.Discrete(2));

  private static EmbeddedKafka kafka;

  @TempDir Path directory;
  private Topics topics;

  @BeforeAll
  static void startBroker(@TempDir Path brokerDirectory) throws Exception {
    kafka = new EmbeddedKafka(brokerDirectory, 0);
  }

  @AfterAll
  static void stopBroker() throws Exception {
    kafka.close();
  }

  @BeforeEach
  void createTopics(TestInfo test) {
    topics =
        new Topics(
            KafkaClientFactory.withDefaults(kafka.getAddress()),
            test.getTestMethod().orElseThrow().getName());
    try (TopicInspector inspector = new TopicInspector(topics)) {
      new TopicProvisioner(inspector).provisionImportTopics(2);
      inspector.getEndOffsets(topics.imports());
    }
  }

  /** Episodes have 10 steps. */
  private static ChunkBuilder.Step createStep(int index) {
    return new ChunkBuilder.Step(
        new float[] {index},
        new float[] {index % 2},
        Float.NaN,
        1,
        new float[] {index + 1},
        index % 10 == 9,
        false);
  }

  private FileRecording writeRecording(int stepCount) throws IOException {
    Path file = directory.resolve("steps.csv");
    try (OutputStream out = Files.newOutputStream(file)) {
      StepRecorder recorder =
          new StepRecorder(out, RecordingFormat.fromFileName(file), SPACES, false);
      for (int index = 0; index < stepCount; index++) {
        recorder.addStep(createStep(index));
      }
      recorder.flush();
    }
    return new FileRecording(file.toString(), "p", SPACES, OffsetRange.ALL_ROWS);
  }

  private static void sendLiveSteps(Topics topics, int stepCount) {
    try (Producer<String, byte[]> producer = topics.kafka().createProducer()) {
      ChunkBuilder builder =
          new ChunkBuilder(
              new Chunk.Origin("p", "live", "live"),
              SPACES,
              stepCount,
              chunk ->
                  assertThat(
                          producer.send(
                              new ProducerRecord<>(topics.transitions(), "live", chunk.encode())))
                      .succeedsWithin(Duration.ofMinutes(1)));
      for (int index = 0; index < stepCount; index++) {
        builder.addStep(createStep(index), OptionalLong.empty());
      }
      builder.flush();
    }
  }

  private int countSteps() {
    return readStoredChunks().stream().mapToInt(Chunk::steps).sum();
  }

  private List<Chunk> readStoredChunks() {
    LogReader.Address address = new LogReader.BrokerAddress(topics.kafka());
    RecordRange all = RecordRange.parse(List.of(), Optional.empty(), Optional.empty());
    try (LogReader log = address.open();
        Stream<StoredRecord> records =
            new TopicRecording(
                    address, topics.transitions(), all.resolveForTopic(log, topics.transitions()))
                .open()) {
      return records.map(record -> Chunk.decode(record.value())).toList();
    }
  }

  /** Returns CSV rows whose observation is their index. Episodes have 10 steps. */
  private static List<String> createRows(int from, int to) {
    return IntStream.range(from, to)
        .mapToObj(i -> "%d,%d,0,1,%d,%b,false".formatted(i / 10, i, i + 1, i % 10 == 9))
        .toList();
  }

  /** Returns one-step episodes that often coincide between seeds, as a bandit's do. */
  private static List<String> createBanditRows(int seed, int count) {
    Random random = new Random(seed);
    return IntStream.range(0, count)
        .mapToObj(i -> "%d,0,0,%d,0,true,false".formatted(i, random.nextInt(10) / 9))
        .toList();
  }

  @SafeVarargs
  private FileRecording writeRows(List<String>... rowGroups) throws IOException {
    List<String> lines =
        new ArrayList<>(List.of("episode,obs,action,reward,next_obs,terminated,truncated"));
    for (List<String> rows : rowGroups) {
      lines.addAll(rows);
    }
    return new FileRecording(
        Files.write(directory.resolve("rows.csv"), lines).toString(),
        "p",
        SPACES,
        OffsetRange.ALL_ROWS);
  }

  private long importFile(FileRecording recording) throws IOException {
    try (StagedImport stagedImport = new StagedImport(recording, steps -> {})) {
      return RecordingImporter.importSteps(stagedImport, topics, steps -> {});
    }
  }

  private void interruptImport(FileRecording recording, long stepLimit) throws IOException {
    try (StagedImport stagedImport = new StagedImport(recording, steps -> {})) {
      assertThatThrownBy(() ->
              RecordingImporter.importSteps(
                  stagedImport, topics, steps -> assertThat(steps).isLessThan(stepLimit)))
          .isInstanceOf(AssertionError.class);
    }
  }

  /** Checks that the observations from 0 to {@code count} are stored once, with no sequence gap. */
  private void assertStoredOnce(int count) {
    List<Integer> observations = new ArrayList<>();
    Map<String, Long> nextSequences = new HashMap<>();
    for (Chunk chunk : readStoredChunks()) {
      assertThat(nextSequences.merge(chunk.origin().session(), (long) chunk.steps(), Long::sum))
          .isEqualTo(chunk.sequence() + chunk.steps());
      FloatBuffer values =
          chunk.getColumnBuffer(SPACES.observationColumns().getFirst()).asFloatBuffer();
      IntStream.range(0, chunk.steps()).forEach(step -> observations.add((int) values.get(step)));
    }
    assertThat(observations)
        .containsExactlyInAnyOrderElementsOf(IntStream.range(0, count).boxed().toList());
  }

  @Test
  void grownFileStoresOnlyAppendedRows() throws Exception {
    assertThat(importFile(writeRows(createRows(0, 25)))).isEqualTo(25);
    assertThat(importFile(writeRows(createRows(0, 26)))).isEqualTo(1);
    assertThat(importFile(writeRows(createRows(0, 47)))).isEqualTo(21);
    assertThat(importFile(writeRows(createRows(0, 26)))).isZero();
    assertStoredOnce(47);
  }

  @Test
  void editedFileStoresOnlyNewEpisodes() throws Exception {
    importFile(writeRows(createRows(10, 30), createRows(40, 70)));
    assertThat(importFile(writeRows(createRows(0, 70)))).isEqualTo(20);
    assertThat(importFile(writeRows(createRows(10, 20), createRows(40, 60)))).isZero();
    assertThat(importFile(writeRows(createRows(30, 80)))).isEqualTo(10);
    assertStoredOnce(80);
  }

  @Test
  void unrelatedFilesKeepStepsThatCoincide() throws Exception {
    assertThat(importFile(writeRows(createBanditRows(1, 100)))).isEqualTo(100);
    assertThat(importFile(writeRows(createBanditRows(2, 100)))).isEqualTo(100);
    assertThat(importFile(writeRows(createBanditRows(1, 130)))).isEqualTo(30);
    assertThat(countSteps()).isEqualTo(230);
  }

  @Test
  void episodeThatOnlyStartsLikeAnotherIsStoredWhole() throws Exception {
    importFile(writeRows(createRows(0, 10)));
    assertThat(importFile(writeRows(createRows(0, 8), List.of("0,8,1,5,99,true,false"))))
        .isEqualTo(9);
  }

  @Test
  void grownFileCompletesInterruptedImport() throws Exception {
    interruptImport(writeRows(createRows(0, 95)), 40);
    interruptImport(writeRows(createRows(0, 150)), 80);
    importFile(writeRows(createRows(0, 150)));
    assertThat(importFile(writeRows(createRows(0, 95)))).isZero();
    assertStoredOnce(150);
  }

  @Test
  void grownDemonstrationFileStoresOnlyNewSteps() throws Exception {
    new DemonstrationFiles(List.of(writeRows(createRows(0, 20)))).importToTopic(topics);
    new DemonstrationFiles(List.of(writeRows(createRows(0, 30)))).importToTopic(topics);
    assertStoredOnce(30);
  }

  @Test
  void importIdEqualsThatOfReleasedVersion() throws Exception {
    try (StagedImport stagedImport = new StagedImport(writeRows(createRows(0, 25)), steps -> {})) {
      assertThat(stagedImport.getImportId()).isEqualTo("import-dc551211b6426a7220c77589");
    }
  }

  @Test
  void interruptedImportSendsOnlyMissingSteps() throws Exception {
    interruptImport(writeRecording(200), 70);
    sendLiveSteps(topics, 8);

    assertThat(importFile(writeRecording(200))).isEqualTo(130);
    assertThat(countSteps()).isEqualTo(208);
  }
}
