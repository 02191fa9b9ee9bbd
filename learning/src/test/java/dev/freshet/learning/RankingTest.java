package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.Policy;
import dev.freshet.policy.Ranking;
import dev.freshet.policy.estimation.LoggedRankingReader;
import dev.freshet.policy.estimation.OffPolicyEstimator;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.ranking.Ranker;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.RankingColumns;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.DoubleUnaryOperator;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RankingTest {
  private static final String CONFIG =
      """
      policy: p
      observation: {country: {hashed: 1000000}}
      action: {candidates: {id: {hashed: 16000000}, category: {hashed: 1000000}, price: {shape: [1]}}}
      algorithm: {name: bandit}
      """;
  private static final int CATEGORY_COUNT = 5;

  /** Each country prefers one category, and nobody likes a high price. */
  private static final class Shop implements AutoCloseable {
    final Learner learner;
    final RandomGenerator random = new SplittableRandom(0);
    DoubleUnaryOperator rewardOfClick = DoubleUnaryOperator.identity();
    int preferenceShift;
    double priceFactor = 1;
    Consumer<Chunk> chunkListener = chunk -> {};
    private long sequence;

    Shop(String... overrides) {
      learner = new Learner(LearnerConfig.parse(CONFIG, overrides));
    }

    Ranker getRanker() {
      return new Policy(PolicyFile.decode(learner.encodePublication())).getRanker();
    }

    /** Returns the share of first positions that went to the preferred category. */
    double serveRequests(int count, int k) {
      RankingColumns columns = new RankingColumns(learner.getConfig().general().spaces());
      Ranker ranker = getRanker();
      int preferredCount = 0;
      for (int request = 0; request < count; request++) {
        ranker = request % 200 == 0 ? getRanker() : ranker;
        int country = random.nextInt(3);
        int preferred = (country + preferenceShift) % CATEGORY_COUNT;
        Ranker.Scores scores =
            ranker.scoreCandidates(Map.of("country", country), sampleCandidates(), k);
        Ranking ranking = scores.selectTop(k, random);
        preferredCount += ranking.indices()[0] == preferred ? 1 : 0;
        float[] rewards = new float[k];
        for (int position = 0; position < k; position++) {
          int index = ranking.indices()[position];
          double probability =
              (index == preferred ? 0.5 : 0.1)
                  * (1.2 - scores.getCandidates()[index][2] / 2500)
                  / (1 + position);
          rewards[position] =
              (float) rewardOfClick.applyAsDouble(random.nextDouble() < probability ? 1 : 0);
        }
        Chunk chunk =
            new Chunk(
                new Chunk.Origin("p", "a", "s"),
                sequence,
                sequence,
                Optional.of("id"),
                OptionalLong.of(ranking.version()),
                k,
                new Chunk.Ending(true, false, null),
                columns.packRanking(
                    scores.getContext(),
                    scores.getCandidates(),
                    ranking.indices(),
                    ranking.probabilities(),
                    rewards));
        learner.getConfig().createValidator().validateChunk(chunk);
        learner.processInput(
            new LearnerInput.ChunkInput(new LearnerInput.Position(0, sequence), chunk, true));
        chunkListener.accept(chunk);
        sequence += k;
      }
      return (double) preferredCount / count;
    }

    /** The candidate at index i has category i. */
    List<Map<String, ?>> sampleCandidates() {
      return IntStream.range(0, CATEGORY_COUNT)
          .<Map<String, ?>>mapToObj(category ->
              createCandidate(
                  category + "-" + random.nextInt(200),
                  category,
                  priceFactor * random.nextInt(1000)))
          .toList();
    }

    @Override
    public void close() {
      learner.close();
    }
  }

  private static Map<String, ?> createCandidate(String id, int category, double price) {
    return Map.of("id", id, "category", category, "price", price);
  }

  @ParameterizedTest
  @CsvSource({"0, 1", "0, 80", "-1, 0", "0, 0.01", "100, 110"})
  void learnsPreferencesAndFollowsTheirChangeAtAnyRewardScale(double miss, double click) {
    try (Shop shop = new Shop()) {
      shop.rewardOfClick = clicked -> miss + clicked * (click - miss);
      shop.serveRequests(2500, 1);
      assertThat(shop.serveRequests(500, 1)).isGreaterThan(0.85);

      shop.preferenceShift = 3;
      shop.serveRequests(3000, 1);
      assertThat(shop.serveRequests(500, 1)).isGreaterThan(0.85);
    }
  }

  @Test
  void scoresNewItemsByFeaturesAndPosition() {
    try (Shop shop = new Shop()) {
      shop.serveRequests(4000, 3);
      List<Map<String, ?>> candidates =
          List.of(
              createCandidate("new-a", 4, 500),
              createCandidate("new-b", 0, 900),
              createCandidate("new-c", 0, 500));
      Ranking ranking = shop.getRanker().rank(Map.of("country", 0), candidates, 10, null);

      assertThat(ranking.indices()).containsExactly(2, 1, 0);
      assertThat(ranking.scores()).containsExactly(new double[] {0.5, 0.21, 0.033}, within(0.06));
      assertThat(ranking.version()).isEqualTo(shop.learner.getVersion());
    }
  }

  @Test
  void extremePriceDoesNotDisablePrices() {
    try (Shop shop = new Shop()) {
      shop.priceFactor = 1e9;
      shop.serveRequests(1, 1);
      shop.priceFactor = 1;
      shop.serveRequests(4000, 1);
      List<Map<String, ?>> candidates =
          List.of(createCandidate("new", 0, 1000), createCandidate("new", 0, 0));
      double[] scores =
          candidates.stream()
              .mapToDouble(candidate ->
                  shop.getRanker()
                      .rank(Map.of("country", 0), List.of(candidate), 1, null)
                      .scores()[0])
              .toArray();

      assertThat(scores).containsExactly(new double[] {0.4, 0.6}, within(0.07));
    }
  }

  @Test
  void loggedProbabilitiesEqualSamplingFrequencies() {
    try (Shop shop = new Shop("algorithm.exploration={temperature: 3, floor: 0.2}")) {
      shop.serveRequests(300, 1);
      Ranker ranker = shop.getRanker();
      List<Map<String, ?>> candidates = shop.sampleCandidates();
      int sampleCount = 20_000;
      double[] frequencies = new double[CATEGORY_COUNT * CATEGORY_COUNT];
      double[] probabilities = new double[frequencies.length];
      for (int i = 0; i < sampleCount; i++) {
        Ranking ranking = ranker.rank(Map.of("country", 1), candidates, 2, shop.random);
        int slate = ranking.indices()[0] * CATEGORY_COUNT + ranking.indices()[1];
        frequencies[slate] += 1.0 / sampleCount;
        probabilities[slate] = ranking.probabilities()[0] * ranking.probabilities()[1];
        assertThat(ranking.probabilities()[1]).isGreaterThanOrEqualTo(0.2 / 4);
      }

      assertThat(frequencies).containsExactly(probabilities, within(0.01));
    }
  }

  @Test
  void estimatesValueOfGreedySlatesFromExploringLog() {
    try (Shop shop = new Shop("algorithm.exploration.floor=1")) {
      shop.serveRequests(3000, 2);
      Ranker target = shop.getRanker();
      Spaces spaces = shop.learner.getConfig().general().spaces();
      LoggedRankingReader reader =
          new LoggedRankingReader(
              spaces, CandidateSpace.fromActionSpace(spaces.action()).orElseThrow());
      OffPolicyEstimator estimator = new OffPolicyEstimator();
      shop.chunkListener =
          chunk -> estimator.addDecision(reader.readPositions(chunk, Optional.of(target), false));
      shop.serveRequests(10_000, 2);

      // The preferred category is first, and the second position's price is between 0 and 500.
      assertThat(estimator.estimateIps().value()).isCloseTo(0.5 + 0.1 * 1.1 / 2, within(0.04));
      assertThat(estimator.estimateDoublyRobust().value())
          .isCloseTo(0.5 + 0.1 * 1.1 / 2, within(0.04));
      assertThat(estimator.estimateLoggingPolicy().value()).isCloseTo(0.18 * 1.5, within(0.02));
      assertThat(estimator.diagnosePoorOverlap()).isEmpty();
    }
  }

  @Test
  void limitsWeightsAndPublishesOnlyObservedOnes() {
    try (Shop shop = new Shop("algorithm.max_weights=400")) {
      assertThat(shop.learner.encodePublication().length).isLessThan(2000);
      shop.serveRequests(2000, 1);

      assertThat(shop.learner.progress().getMetrics().get("weights")).isBetween(200f, 400f);
      assertThat(shop.learner.encodePublication().length).isLessThan(2000 + 400 * 20);
      assertThat(shop.serveRequests(500, 1)).isGreaterThan(0.85);
    }
  }

  @Test
  void continuesFromInitialPolicy() {
    try (Shop first = new Shop();
        Shop second = new Shop()) {
      first.serveRequests(2000, 1);
      InitialPolicy initial = new InitialPolicy(first.learner.exportPolicy());
      initial.checkCompatible(second.learner.getConfig());
      second.learner.initializeFrom(initial);
      List<Map<String, ?>> candidates = first.sampleCandidates();

      assertThat(second.getRanker().rank(Map.of("country", 2), candidates, 5, null).scores())
          .containsExactly(
              first.getRanker().rank(Map.of("country", 2), candidates, 5, null).scores(),
              within(1e-4));
      assertThat(second.serveRequests(600, 1)).isGreaterThan(0.85);
    }
  }

  @Test
  void survivesCrashSimulation() {
    CrashSimulation.check(
        LearnerConfig.parse(
            CONFIG, "algorithm.batch_size=4", "algorithm.max_weights=100", "staleness.max_lag=20"));
  }

  @Test
  void namesInvalidInput() {
    try (Shop shop = new Shop()) {
      Ranker ranker = shop.getRanker();
      Map<String, ?> context = Map.of("country", "fr");
      List<Map<String, ?>> candidates = new ArrayList<>(shop.sampleCandidates());
      assertThatThrownBy(() -> ranker.rank(context, List.of(), 1, null))
          .hasMessage("there are 0 candidates; expected 1 to 10000");
      assertThatThrownBy(() -> ranker.rank(context, candidates, 0, null))
          .hasMessage("invalid k=0; expected 1 to 100");
      candidates.set(3, createCandidate("a", 1, Double.NaN));
      assertThatThrownBy(() -> ranker.rank(context, candidates, 1, null))
          .hasMessage("candidate 3: candidates/price[0] is NaN; expected a finite number");
      candidates.set(2, Map.of("id", "a", "price", 1));
      assertThatThrownBy(() -> ranker.rank(context, candidates, 1, null))
          .hasMessage("candidate 2: candidates/category is missing");
      assertThatThrownBy(() -> new Policy(shop.learner.exportPolicy()).act(new float[1]))
          .hasMessageContaining("rank()");
    }
    assertThatThrownBy(() -> LearnerConfig.parse(CONFIG, "observation={shape: [2]}"))
        .hasMessageContaining("must both have named parts");
    assertThatThrownBy(() -> LearnerConfig.parse(CONFIG, "replay.selector=uniform"))
        .hasMessageContaining("replay.selector must be");
  }
}
