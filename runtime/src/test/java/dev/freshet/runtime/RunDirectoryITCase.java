package dev.freshet.runtime;

import static dev.freshet.runtime.StoredRunFixture.computeDigests;
import static dev.freshet.runtime.StoredRunFixture.listFiles;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.FailureException;
import dev.freshet.cluster.CheckpointFinder;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.StoredRunFixture.WarningRecorder;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.SourceRange;
import dev.freshet.runtime.storage.TransitionSource;
import dev.freshet.schemas.InputException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Copies, damages and resumes finished runs. */
@SuppressWarnings("NullAway.Init") // JUnit initializes the static fields.
class RunDirectoryITCase {
  private static final int CASE_COUNT = Integer.getInteger("freshet.damage.cases", 10);

  /** A case picks a group first, because most files of a run are Kafka's indexes and metadata. */
  private static final List<String> FILE_GROUPS =
      List.of(
          "checkpoints/.*",
          "kafka/.*\\.log",
          "kafka/.*(?<!\\.log)",
          "[^/]*",
          "[^/]*|(saves|tensorboard)/.*");

  /** No run reads the content of these files, so damage to them is not reported. */
  private static final String UNREAD_FILES = ".*\\.lock|freshet\\.log|tensorboard/.*";

  private static StoredRunFixture heapRun;
  private static StoredRunFixture diskRun;
  private static StoredRunFixture offlineRun;

  @TempDir Path directory;
  private final WarningRecorder listener = new WarningRecorder();

  @BeforeAll
  static void createRuns(@TempDir Path parent) throws Exception {
    heapRun = StoredRunFixture.createOnlineRun(parent.resolve("heap"), "heap");
    diskRun = StoredRunFixture.createOnlineRun(parent.resolve("disk"), "disk");
    offlineRun = StoredRunFixture.createOfflineRun(parent.resolve("offline"), "disk");
  }

  private static List<Path> listCheckpoints(Path run) throws Exception {
    return CheckpointFinder.listLatestFirst(run.resolve("checkpoints"));
  }

  static IntStream listSeeds() {
    return IntStream.range(0, CASE_COUNT);
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("listSeeds")
  void resumesDamagedRunToSameBytesOrNamesTheFile(int seed) throws Exception {
    RandomGenerator random = new SplittableRandom(seed);
    StoredRunFixture fixture = List.of(heapRun, diskRun, offlineRun).get(seed % 3);
    Path run = fixture.copyTo(directory.resolve("run"));
    String group = FILE_GROUPS.get(seed % FILE_GROUPS.size());
    List<String> names = listFiles(run).stream().filter(name -> name.matches(group)).toList();
    String name = names.get(random.nextInt(names.size()));
    FileDamage damage =
        List.of(FileDamage.values()).get(random.nextInt(FileDamage.values().length));
    damage.applyTo(run.resolve(name), random);

    try {
      fixture.runIn(run, listener);
    } catch (InputException | FailureException e) {
      assertThat(e).as("%s %s", damage, name).hasMessageContaining(run.resolve(name).toString());
      assertThat(name).as("is not recoverable").doesNotStartWith("checkpoints/");
      return;
    }

    fixture.assertSameResults(run);
    if (!name.matches(UNREAD_FILES)) {
      assertThat(listener.warnings)
          .as("%s %s", damage, name)
          .anyMatch(warning -> warning.contains(run.resolve(name).toString()));
    }
  }

  @ParameterizedTest(name = "on disk: {0}")
  @ValueSource(booleans = {false, true})
  void recoversFromZeroedBlockInCheckpointDataFile(boolean onDisk) throws Exception {
    StoredRunFixture fixture = onDisk ? diskRun : heapRun;
    Path run = fixture.copyTo(directory.resolve("run"));
    List<Path> dataFiles =
        listFiles(run).stream()
            .filter(name -> name.matches("checkpoints/[^/]+/[^_].*"))
            .map(run::resolve)
            .filter(file -> file.toFile().length() > 8192)
            .toList();
    assertThat(dataFiles).isNotEmpty();
    for (Path file : dataFiles) {
      byte[] bytes = Files.readAllBytes(file);
      Arrays.fill(bytes, bytes.length / 2, bytes.length / 2 + 4096, (byte) 0);
      Files.write(file, bytes);
    }

    fixture.runIn(run, listener);

    assertThat(listener.warnings)
        .anyMatch(
            warning -> dataFiles.stream().anyMatch(file -> warning.contains(file.toString())));
    fixture.assertSameResults(run);
  }

  @Test
  void resumesCopyWithoutTouchingOriginalAndRetainsTwoCheckpoints() throws Exception {
    Path original = diskRun.root();
    Map<String, String> originalDigests = computeDigests(original);
    assertThat(listCheckpoints(original)).hasSize(2);
    assertThat(original.resolve("checkpoints/shared")).isNotEmptyDirectory();
    Path copy = diskRun.copyTo(directory.resolve("a copy 100%"));

    RunSummary summary =
        diskRun.runIn(
            copy,
            LearnerConfig.parse(diskRun.config().yaml(), "stop.env_steps=500"),
            RunOptions.builder().listener(listener));

    assertThat(summary.getEnvSteps()).isEqualTo(500);
    assertThat(new RunDirectory(copy).readBrokerAddress())
        .isNotEqualTo(new RunDirectory(original).readBrokerAddress());
    assertThat(listener.warnings).isEmpty();
    assertThat(listCheckpoints(copy)).hasSize(2);
    assertThat(computeDigests(original)).isEqualTo(originalDigests);
    for (Path checkpoint : listCheckpoints(copy)) {
      assertThat(new String(Files.readAllBytes(checkpoint.resolve("_metadata")), ISO_8859_1))
          .contains("../shared/");
    }
  }

  /** The recovered run then continues, and its journal must still reproduce it. */
  @ParameterizedTest(name = "with an earlier checkpoint: {0}")
  @ValueSource(booleans = {true, false})
  void recomputesLostCheckpointsInJournalOrder(boolean hasEarlierCheckpoint) throws Exception {
    StoredRunFixture fixture = hasEarlierCheckpoint ? heapRun : diskRun;
    Path run = fixture.copyTo(directory.resolve("run"));
    List<Path> lostCheckpoints = listCheckpoints(run);
    for (Path checkpoint : lostCheckpoints) {
      Files.write(checkpoint.resolve("_metadata"), new byte[0]);
    }
    if (hasEarlierCheckpoint) {
      Path earlier = listCheckpoints(fixture.getFirstSession()).getLast();
      PathUtils.copyDirectory(earlier, run.resolve("checkpoints").resolve(earlier.getFileName()));
    }

    RunSummary summary = fixture.runIn(run, listener);

    fixture.assertSameResults(run);
    assertThat(summary.toJson().at("/ledger/received").asLong()).isEqualTo(400);
    assertThat(String.join("\n", listener.warnings))
        .contains(lostCheckpoints.getFirst().resolve("_metadata").toString());
    assertThat(new RunDirectory(run).findLostCheckpoint()).isEmpty();
    if (hasEarlierCheckpoint) {
      LearnerConfig longer = LearnerConfig.parse(fixture.config().yaml(), "stop.env_steps=500");
      assertThat(
              fixture
                  .runIn(run, longer, RunOptions.builder())
                  .toJson()
                  .at("/ledger/received")
                  .asLong())
          .isEqualTo(500);
      try (OfflineRun replay =
          OfflineRun.start(
              longer,
              OfflineSource.of(run),
              RunOptions.builder().outputDirectory(directory.resolve("replay")).build())) {
        assertThat(replay.awaitCompletion().reproduced()).contains(true);
      }
    }
  }

  @Test
  void keepsReplacedPolicyFileAndReadsStepsDespiteDamagedEvents() throws Exception {
    Path run = heapRun.copyTo(directory.resolve("run"));
    Files.writeString(run.resolve("policy.safetensors"), "the user's file");
    new LockedRunDirectory(new RunDirectory(run), heapRun.config()).close();
    Files.write(run.resolve("kafka/freshet.events-0/00000000000000000000.log"), new byte[0]);

    assertThat(run.resolve("damaged").resolve(listFiles(run.resolve("damaged")).getFirst()))
        .hasContent("the user's file");
    assertThat(
            TransitionSource.forRunDirectory(new RunDirectory(run), new KafkaOptions())
                .openRecording(SourceRange.ALL.toRecordRange())
                .ranges())
        .anyMatch(range -> range.to() > 0);
  }

  @Test
  void rejectsLogWithZeroedTailUnlessDataLossIsAccepted() throws Exception {
    Path run = heapRun.copyTo(directory.resolve("run"));
    Path segment =
        listFiles(run).stream()
            .filter(name -> name.matches("kafka/.*transitions.*\\.log"))
            .map(run::resolve)
            .filter(file -> file.toFile().length() > 0)
            .findFirst()
            .orElseThrow();
    byte[] bytes = Files.readAllBytes(segment);
    Arrays.fill(bytes, bytes.length / 2, bytes.length, (byte) 0);
    Files.write(segment, bytes);
    Map<String, String> digests = computeDigests(run);

    assertThatThrownBy(() -> heapRun.runIn(run, listener))
        .hasMessageContainingAll(segment.toString(), "--accept-data-loss");
    assertThatThrownBy(() ->
            OfflineRun.start(
                heapRun.config(),
                OfflineSource.of(run),
                RunOptions.builder().outputDirectory(directory.resolve("replay")).build()))
        .hasMessageContaining(segment.toString());
    assertThat(computeDigests(run)).isEqualTo(digests);

    RunSummary summary =
        heapRun.runIn(
            run, heapRun.config(), RunOptions.builder().acceptDataLoss(true).listener(listener));
    assertThat(summary.toJson().get("lost_records").asLong()).isPositive();
    assertThat(listener.warnings).anyMatch(warning -> warning.contains(segment.toString()));
  }

  @ParameterizedTest
  @ValueSource(strings = {"seed=1", "algorithm.learning_rate=0.5"})
  void refusesToRepeatFinishedRunWithOtherSettings(String override) throws Exception {
    Path run = heapRun.copyTo(directory.resolve("run"));
    LearnerConfig config = LearnerConfig.parse(heapRun.config().yaml(), override);

    assertThatThrownBy(() -> heapRun.runIn(run, config, RunOptions.builder()))
        .isInstanceOf(InputException.class)
        .hasMessageContainingAll(override.substring(0, override.indexOf('=')), "--out");
    assertThat(computeDigests(run)).isEqualTo(computeDigests(heapRun.root()));
  }

  @Test
  void throwsInsteadOfHaltingWhenBrokerCannotWriteItsLog() {
    Path run = directory.resolve("run");
    LearnerConfig endless =
        LearnerConfig.parse(heapRun.config().yaml(), "stop.env_steps=none", "actors.count=0");
    RunListener faultInjector =
        new RunListener() {
          @Override
          public void onMessage(String message) {
            // Kafka replaces this file every few seconds, through a temporary file of that name.
            if (message.startsWith("Kafka is at")) {
              assertThat(
                      run.resolve("kafka/replication-offset-checkpoint.tmp/entry")
                          .toFile()
                          .mkdirs())
                  .isTrue();
            }
          }
        };

    assertThatThrownBy(
            () -> heapRun.runIn(run, endless, RunOptions.builder().listener(faultInjector)))
        .isInstanceOf(FailureException.class)
        .hasMessageContaining("cannot write its log in " + run.resolve("kafka"));
  }
}
