package dev.freshet.learning.outliers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.LearnerInput.ChunkInput;
import dev.freshet.learning.admission.AdmissionResult;
import dev.freshet.learning.outliers.SignTask.Fault;
import dev.freshet.learning.preprocessing.TrainingNetwork;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.wire.Freshness;
import dev.freshet.schemas.wire.Outlier;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class OutlierProtectionTest {
  private static final float[] ZEROS = new float[2];
  private static final LearnerInput.Position POSITION = new LearnerInput.Position(0, 0);

  private static LearnerConfig createConfig(String algorithm, String... overrides) {
    return LearnerConfig.parse(
        """
        policy: p
        observation: {shape: [2]}
        action: {discrete: 2}
        algorithm: {name: %s, learning_rate: 0.01, batch_size: 128, network: {hidden: [16]}}
        replay: {min_size: 1, samples_per_insert: 0}
        """
            .formatted(algorithm),
        overrides);
  }

  private static ChunkBuilder.Step createStep(float[] observation, int action, double reward) {
    return new ChunkBuilder.Step(
        observation, new float[] {action}, (float) Math.log(0.5), reward, observation, true, false);
  }

  private static List<Chunk> createChunks(
      Learner learner, int stepCount, OptionalLong version, IntFunction<ChunkBuilder.Step> steps) {
    List<Chunk> chunks = new ArrayList<>();
    String session = "s" + learner.getSessionIds().size();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", session),
            learner.getConfig().general().spaces(),
            1,
            chunks::add);
    for (int i = 0; i < stepCount; i++) {
      builder.addStep(steps.apply(i), version);
    }
    builder.flush();
    return chunks;
  }

  private static void sendSteps(
      Learner learner, int stepCount, IntFunction<ChunkBuilder.Step> steps) {
    createChunks(learner, stepCount, OptionalLong.empty(), steps)
        .forEach(chunk -> learner.processInput(new ChunkInput(POSITION, chunk, true)));
  }

  private static void applyCommand(Learner learner, String command) {
    learner.processInput(InputFixtures.createCommand(command, command));
    InputFixtures.runPendingUpdates(learner);
  }

  private static int getGreedyAction(Learner learner) {
    return new Ensemble().act(new Policy(learner.exportPolicy()), ZEROS).index();
  }

  private static float[] getTensor(Learner learner, String name) {
    return learner.exportPolicy().tensors().get(name).values();
  }

  @Test
  void cleanDataTrainsToSameBytesAsWithoutProtection() {
    try (Learner enabled = new SignTask("dqn").train(Fault.NONE);
        Learner disabled = new SignTask("dqn", "algorithm.clip_outliers=false").train(Fault.NONE)) {
      assertThat(enabled.encodeServingPolicy()).isEqualTo(disabled.encodeServingPolicy());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"dqn", "bandit"})
  void learnsMeanOfRecurringJackpotDespiteOutlier(String algorithm) {
    try (Learner learner =
        new Learner(
            createConfig(
                algorithm, "algorithm.batch_size=4096", "algorithm.learning_rate=0.005"))) {
      sendSteps(
          learner,
          2000,
          i -> createStep(ZEROS, i % 2, i % 400 == 0 ? 1000 : i == 7 ? 1e20 : i % 2));
      applyCommand(learner, "TRAIN 300");

      // The outlier is trained on as 2,000, which adds 2 to the mean of action 1.
      assertThat(TrainingNetwork.computeOutputs(learner, ZEROS))
          .containsExactly(new float[] {5, 3}, within(1f));
    }
  }

  /** At this frequency, the scaled jackpot is above 10, and clipping it reverses the preference. */
  @Test
  void rewardNormalizerDoesNotClipRecurringJackpot() {
    LearnerConfig config =
        createConfig(
            "impala",
            "algorithm.batch_size=4000",
            "algorithm.entropy_weight=0",
            "replay.samples_per_insert=1");
    try (Learner learner = new Learner(config)) {
      sendSteps(learner, 40_000, i -> createStep(ZEROS, i % 2, i % 1000 == 0 ? 1000 : i % 2 * 1.2));

      assertThat(getGreedyAction(learner)).isZero();
    }
  }

  @ParameterizedTest
  @CsvSource({"1, 0, 1", "5, -0.01, 5", "100, -0.01, 10", "1e6, 0, 1"})
  void firstSparseRewardTeaches(float reward, float stepCost, float expectedValue) {
    float[] goal = {1, 0};
    try (Learner learner = new Learner(createConfig("dqn"))) {
      sendSteps(learner, 200, i -> createStep(ZEROS, i % 2, stepCost));
      sendSteps(learner, 1, _ -> createStep(goal, 1, reward));
      applyCommand(learner, "TRAIN 400");

      assertThat(TrainingNetwork.computeOutputs(learner, goal)[1])
          .isCloseTo(expectedValue, within(0.1f * expectedValue));
    }
  }

  @ParameterizedTest
  @CsvSource({"5, 0.11", "-500, -0.01"})
  void limitsRewardRelativeToSmallRewards(float outlier, float expectedReplacement) {
    try (Learner learner = new Learner(createConfig("dqn"))) {
      sendSteps(learner, 100, i -> createStep(ZEROS, 0, i == 50 ? outlier : i % 2 * 0.01));

      assertThat(learner.progress().getOutliers().getExamples().getFirst().getReplacement())
          .isCloseTo(expectedReplacement, within(1e-6f));
    }
  }

  @Test
  void rewardWithinStatedBoundsIsNoOutlier() {
    try (Learner learner = new Learner(createConfig("dqn", "reward={min: 0, max: 50}"))) {
      sendSteps(learner, 100, i -> createStep(ZEROS, 0, i == 95 ? 50 : i % 2));

      assertThat(learner.progress().getOutliers()).isNull();
      assertThat(learner.progress().getMeanReturn()).isEqualTo(5.4);
    }
  }

  @Test
  void windowWithOmittedEpisodeDoesNotSetBestMeanReturn() {
    try (Learner learner = new Learner(createConfig("dqn"))) {
      sendSteps(learner, 20, i -> createStep(ZEROS, 0, i == 15 ? -1000 : i < 10 ? 0 : 1));

      assertThat(learner.progress().getBestMeanReturn()).isEqualTo(0.5);
    }
  }

  @Test
  void oneRewardDoesNotReverseLowClickRates() {
    try (Learner learner = new Learner(createConfig("bandit", "algorithm.batch_size=1024"))) {
      sendSteps(
          learner,
          400,
          i -> createStep(ZEROS, i % 2, i == 1 ? 100_000 : i % 20 == 0 || i % 40 == 3 ? 1 : 0));
      applyCommand(learner, "TRAIN 200");

      assertThat(getGreedyAction(learner)).isZero();
      assertThat(learner.progress().getOutliers().getExamples())
          .containsExactly(new Outlier("reward", 1e5f, 2f, 0f, 1f, "a", "1", 1L));
    }
  }

  @Test
  void observationSharedByTwoChunksCountsOnce() {
    IntFunction<float[]> observations = i -> new float[] {i % 2, i == 50 ? 1e9f : 0};
    try (Learner learner = new Learner(createConfig("dqn"))) {
      sendSteps(
          learner,
          100,
          i ->
              new ChunkBuilder.Step(
                  observations.apply(i),
                  new float[1],
                  0,
                  0,
                  observations.apply(i + 1),
                  false,
                  false));

      assertThat(learner.progress().getOutliers().getCount()).isOne();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"{shape: [2], dtype: int32}", "{shape: [5000]}"})
  void limitsIntegerAndWideObservationsInValidationLoss(String space) {
    try (Learner learner = new Learner(createConfig("bc", "observation=" + space))) {
      int width = learner.getConfig().general().spaces().observation().width();
      sendSteps(
          learner,
          100,
          i -> {
            float[] observation = new float[width];
            // Episode 5 is the first of the validation set.
            observation[1] = i == 5 ? 1e7f : i % 2;
            return createStep(observation, 0, 0);
          });
      applyCommand(learner, "TRAIN 1");

      assertThat(learner.progress().getValidationLoss()).isBetween(0.0, 2.0);
      assertThat(learner.progress().getLosses().values()).allMatch(loss -> loss < 2);
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 1e-12", "1e6, 1", "0, 1e30"})
  void normalizerIsExactAtAnyScaleDespiteOutlier(double offset, double scale) {
    try (Learner learner =
        new Learner(createConfig("dqn", "algorithm.normalize_observations=true"))) {
      sendSteps(
          learner,
          1001,
          i ->
              createStep(
                  new float[] {(float) (offset + scale * (i == 0 ? 1e4 : i % 2 * 2 - 1)), 0},
                  0,
                  0));
      applyCommand(learner, "TRAIN 1");

      assertThat((getTensor(learner, "normalizer.mean")[0] - offset) / scale)
          .isCloseTo(0, within(1e-4));
      assertThat(getTensor(learner, "normalizer.scale")[0] * scale).isCloseTo(1, within(1e-4));
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 0", "0.3, 0", "1e6, 0", "0.3, 1"})
  void policyIgnoresFeatureThatWasConstant(float constant, int roundingErrors) {
    try (Learner learner =
        new Learner(createConfig("dqn", "algorithm.normalize_observations=true"))) {
      float roundingError = roundingErrors * Math.ulp(constant);
      sendSteps(
          learner,
          100,
          i -> createStep(new float[] {i, constant + i % 2 * roundingError}, i % 2, 1));
      applyCommand(learner, "TRAIN 5");

      assertThat(
              TrainingNetwork.computeOutputs(learner, new float[] {3, 1.001f * constant + 0.001f}))
          .isEqualTo(TrainingNetwork.computeOutputs(learner, new float[] {3, constant}));
    }
  }

  @Test
  void meanReturnOmitsReturnThatItsRewardsDoNotExplain() {
    try (Learner learner = new Learner(createConfig("dqn"))) {
      for (Chunk chunk :
          createChunks(learner, 20, OptionalLong.empty(), _ -> createStep(ZEROS, 0, 1))) {
        Chunk.Totals totals = new Chunk.Totals(chunk.sequence() == 0 ? 1e9 : 1, 1);
        Chunk withTotals =
            new Chunk(
                chunk.origin(),
                chunk.sequence(),
                chunk.episode(),
                chunk.label(),
                chunk.version(),
                1,
                new Chunk.Ending(true, false, totals),
                chunk.columns());
        learner.processInput(new ChunkInput(POSITION, withTotals, true));
      }

      assertThat(learner.progress().getBestMeanReturn()).isOne();
      assertThat(learner.progress().getOutliers().getExamples())
          .extracting(Outlier::getColumn)
          .containsExactly("return");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"dqn", "ppo"})
  void restoredLearnerHasSameLimitsAndReport(String algorithm) {
    LearnerConfig config =
        createConfig(
            algorithm, "algorithm.normalize_observations=true", "replay.samples_per_insert=1");
    try (Learner original = new Learner(config);
        Learner restored = new Learner(config)) {
      sendSteps(
          original,
          100,
          i -> createStep(new float[] {i == 3 ? 1e30f : i, 0}, i % 2, i == 9 ? -1e30 : 1));
      restored.restoreState(InputFixtures.materializeSnapshot(original));
      for (Learner learner : List.of(original, restored)) {
        sendSteps(learner, 300, i -> createStep(new float[] {2 * i, 0}, i % 2, i % 3));
      }

      assertThat(restored.getVersion()).isPositive();

      assertThat(InputFixtures.getStateBytes(restored))
          .containsAllEntriesOf(InputFixtures.getStateBytes(original));
      assertThat(restored.progress().getOutliers())
          .isNotNull()
          .isEqualTo(original.progress().getOutliers());
    }
  }

  @Test
  void enablingProtectionDoesNotLimitStepsStoredBefore() {
    try (Learner learner =
        new Learner(
            createConfig(
                "bandit", "algorithm.clip_outliers=false", "algorithm.learning_rate=0.1"))) {
      sendSteps(learner, 100, _ -> createStep(ZEROS, 0, 30));
      applyCommand(learner, "SET algorithm.clip_outliers=true");
      applyCommand(learner, "TRAIN 500");

      assertThat(TrainingNetwork.computeOutputs(learner, ZEROS)[0]).isGreaterThan(20);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "0.1, ADMITTED, ",
    "-1, ADMITTED, ",
    "0.11, INVALID, above reward.max=0.1",
    "-2, INVALID, below reward.min=-1.0"
  })
  void rewardOutsideConfiguredBoundsIsInvalid(
      double reward, AdmissionResult expected, String reason) {
    try (Learner learner = new Learner(createConfig("dqn", "reward={min: -1, max: 0.1}"))) {
      Chunk chunk =
          createChunks(learner, 1, OptionalLong.empty(), _ -> createStep(ZEROS, 0, reward))
              .getFirst();
      ChunkInput input = new ChunkInput(POSITION, chunk, true);

      assertThat(learner.processInput(input)).contains(expected);
      assertThat(learner.findViolation(input).map(text -> text.replaceFirst(".*which is ", "")))
          .isEqualTo(Optional.ofNullable(reason));
    }
  }

  @Test
  void rejectsReversedRewardBounds() {
    assertThatThrownBy(() -> createConfig("dqn", "reward={min: 1, max: 0}"))
        .hasMessageContaining("reward.min must not be above reward.max");
  }

  private static Chunk createVersionedChunk(Learner learner, long version) {
    return createChunks(learner, 1, OptionalLong.of(version), _ -> createStep(ZEROS, 0, 0))
        .getFirst();
  }

  @Test
  void versionFarAboveAllKnownVersionsIsInvalid() {
    try (Learner learner = new Learner(createConfig("dqn"))) {
      // The gradual increase is what a learner reads after a restore from an old checkpoint.
      assertThat(
              Stream.of(1_000_000_000L, 0L, 90_000L, 180_000L, Long.MAX_VALUE, 300_000L)
                  .map(version ->
                      new ChunkInput(POSITION, createVersionedChunk(learner, version), true))
                  .map(input -> learner.processInput(input).orElseThrow().name()))
          .containsExactly("INVALID", "ADMITTED", "ADMITTED", "ADMITTED", "INVALID", "INVALID");
    }
  }

  @Test
  void importedAndRecordedStepsMayHaveAnyVersion() {
    try (Learner learner = new Learner(createConfig("dqn"))) {
      Chunk chunk = createVersionedChunk(learner, 1_000_000_000);
      Chunk imported = chunk.withOrigin(chunk.origin(), Optional.of("episode"));

      assertThat(learner.findViolation(new ChunkInput(POSITION, imported, true))).isEmpty();
      assertThat(learner.findViolation(new ChunkInput(POSITION, chunk, true, Freshness.RECORDED)))
          .isEmpty();
      // A reproduction must classify the chunk as the live run did.
      assertThat(learner.findViolation(new ChunkInput(POSITION, chunk, true, Freshness.FRESH)))
          .isPresent();
    }
  }
}
