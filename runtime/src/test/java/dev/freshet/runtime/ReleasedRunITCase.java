package dev.freshet.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.runtime.storage.RunDirectory;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Opens run directories of format version 1. The fixtures are never regenerated: a change that
 * breaks one of these tests needs a reader for the old format.
 */
class ReleasedRunITCase {
  private static final ObjectMapper JSON = new ObjectMapper();

  /**
   * Parameters are bit-identical only on the processor type that trained the fixtures, because
   * OpenBLAS and libtorch select their kernels by instruction set.
   */
  private static final float PARAMETER_TOLERANCE = 1e-4f;

  @TempDir Path directory;

  /**
   * The update counts that the test's runs have reported. A restored run never reports fewer than
   * it stored.
   */
  private final LongSummaryStatistics reportedUpdates = new LongSummaryStatistics();

  private RunOptions createOptions(Path output) {
    RunListener listener =
        new RunListener() {
          @Override
          public void onProgress(RunProgress progress) {
            reportedUpdates.accept(progress.getUpdates());
          }
        };
    return RunOptions.builder().outputDirectory(output).listener(listener).build();
  }

  private Path extractFixture(String name) throws IOException {
    Path archive = Path.of("src/test/resources/formats-v1", name + "-run.zip");
    Path target = directory.resolve(name);
    try (FileSystem zip = FileSystems.newFileSystem(archive)) {
      PathUtils.copyDirectory(zip.getPath("/"), target);
    }
    return target;
  }

  private JsonNode resumeTraining(Path run, long envSteps, String... overrides) throws Exception {
    String[] allOverrides =
        Stream.concat(Stream.of("stop.env_steps=" + envSteps), Stream.of(overrides))
            .toArray(String[]::new);
    return TrainingRun.start(
            ConfigLoader.load(run.resolve("config.yaml"), allOverrides), createOptions(run))
        .awaitCompletion()
        .toJson();
  }

  private JsonNode replay(Path config, Path source, Path output) throws Exception {
    return OfflineRun.start(
            ConfigLoader.load(config), OfflineSource.of(source), createOptions(output))
        .awaitCompletion()
        .toJson();
  }

  private static PolicyFile readPolicy(Path run) throws IOException {
    return PolicyFile.decode(Files.readAllBytes(run.resolve("policy.safetensors")));
  }

  private void assertReplayReproduces(Path run) throws Exception {
    Path output = directory.resolve("replay");
    JsonNode summary = replay(run.resolve("config.yaml"), run, output);

    JsonNode expectedSummary = JSON.readTree(run.resolve("summary.json").toFile());
    assertThat(summary.get("reproduced").isBoolean()).as("the journal was followed").isTrue();
    assertThat(summary.get("ledger")).hasToString(expectedSummary.get("ledger").toString());
    PolicyFile expected = readPolicy(run);
    PolicyFile actual = readPolicy(output);
    assertThat(actual.description()).isEqualTo(expected.description());
    assertThat(actual.tensors()).containsOnlyKeys(expected.tensors().keySet());
    expected
        .tensors()
        .forEach((name, tensor) ->
            assertThat(actual.tensors().get(name).values())
                .as(name)
                .containsExactly(tensor.values(), within(PARAMETER_TOLERANCE)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"dqn", "sac", "ppo", "r2d2"})
  void replayReproducesStoredPolicy(String algorithm) throws Exception {
    assertReplayReproduces(extractFixture(algorithm));
  }

  /**
   * The checkpoint holds the sequences of 300 steps. The replay learns from the log alone, so it
   * agrees with the resumed run only if those sequences were restored.
   */
  @ParameterizedTest
  @ValueSource(strings = {"ppo", "r2d2"})
  void resumesFromStoredSequenceState(String algorithm) throws Exception {
    Path run = extractFixture(algorithm);
    long storedVersion = readPolicy(run).description().version();

    JsonNode summary = resumeTraining(run, 400);

    assertThat(reportedUpdates.getMin()).isBetween(storedVersion, summary.get("version").asLong());
    assertThat(summary.at("/ledger/admitted").asLong()).isGreaterThanOrEqualTo(400);
    assertThat(summary.get("version").asLong()).isGreaterThan(storedVersion);
    assertReplayReproduces(run);
  }

  /** The fixture's config predates these keys, so it stands for a user's config that omits them. */
  @Test
  void resumedRunKeepsPreviousDefaultsUnlessConfigSetsKey() throws Exception {
    Path run = extractFixture("dqn");
    Path userConfig = Files.copy(run.resolve("config.yaml"), directory.resolve("user.yaml"));
    LearnerConfig config =
        ConfigLoader.load(userConfig, "algorithm.clip_outliers=true", "stop.env_steps=600");
    assertThat(config.values()).containsEntry("algorithm.loss", "mse");

    TrainingRun.start(config, createOptions(run)).awaitCompletion();
    Path output = directory.resolve("replay");
    JsonNode summary = replay(userConfig, run, output);

    assertThat(summary.get("reproduced").isBoolean()).as("the journal was followed").isTrue();
    assertThat(summary.get("ledger"))
        .hasToString(JSON.readTree(run.resolve("summary.json").toFile()).get("ledger").toString());
    for (Path stored : List.of(run, output)) {
      assertThat(new RunDirectory(stored).readLearnerConfig().values())
          .containsEntry("algorithm.loss", "huber")
          .containsEntry("algorithm.clip_outliers", "true");
    }
  }

  /**
   * Of 40 decisions, each even id has a reward equal to the id, and the default reward is -1. The
   * checkpoint holds the last 20 as pending, with their rewards and one reward that has no
   * decision.
   */
  @Test
  void finalizesPendingDecisionsOfStoredJoinState() throws Exception {
    assertFinalizesStoredDecisions();
  }

  @Test
  void finalizesPendingDecisionsOfStoredJoinStateWithLongerWindow() throws Exception {
    assertFinalizesStoredDecisions("join.window=50s");
  }

  private void assertFinalizesStoredDecisions(String... overrides) throws Exception {
    JsonNode counts = resumeTraining(extractFixture("join"), 40, overrides).get("ledger");

    Map.of(
            "admitted",
            40,
            "duplicate",
            0,
            "pending",
            0,
            "joined",
            20,
            "defaulted",
            20,
            "matched",
            20,
            "orphaned",
            1,
            "mean_reward",
            9)
        .forEach((name, count) ->
            assertThat(counts.get(name).asDouble()).as(name).isEqualTo((double) count));
  }

  @Test
  void rejectsMovingStoredJoinStateToDisk() throws Exception {
    Path run = extractFixture("join");

    assertThatThrownBy(() -> resumeTraining(run, 40, "join.storage=disk"))
        .hasMessageContaining("join.storage cannot change");
  }

  /** The replay was interrupted after 1,910 of its 4,000 steps, and 1,868 updates. */
  @Test
  void resumesFromStoredPlaybackPosition() throws Exception {
    Path fixture = extractFixture("playback");
    Path run = fixture.resolve("playback");
    Path source = fixture.resolve("steps.csv");
    // source.json names the recording by its absolute path.
    ObjectNode manifest = (ObjectNode) JSON.readTree(run.resolve("source.json").toFile());
    JSON.writeValue(run.resolve("source.json").toFile(), manifest.put("source", source.toString()));

    JsonNode summary = replay(run.resolve("config.yaml"), source, run);

    assertThat(reportedUpdates.getMin()).isBetween(1868L, 3968L);
    assertThat(summary.at("/ledger/received").asLong()).isEqualTo(4000);
    assertThat(summary.at("/ledger/admitted").asLong()).isEqualTo(4000);
    assertThat(summary.get("updates").asLong()).isEqualTo(3968);
  }
}
