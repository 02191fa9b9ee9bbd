package dev.freshet.environments.games;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.policy.Policy;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.action.MctsActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.config.Config;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class GamesTest {
  private static final MctsActionSelector SEARCH = new MctsActionSelector(400, 1.5, 1, 0.25, 0);

  private static Game playMoves(String name, int... moves) {
    Game game = Games.findGame(new Config.Env(name, Config.Env.NO_ARGUMENTS)).orElseThrow();
    for (int move : moves) {
      assertThat(game.outcome()).isEmpty();
      game = game.play(move);
    }
    return game;
  }

  /** Creates a policy with zero weights, which gives uniform priors and value 0. */
  private static Predictor createZeroPolicy(Game game) {
    int outputs = game.moves() + 1;
    int inputs = Games.encodeObservation(game).length;
    return new Policy(
        new PolicyFile(
            new PolicyFile.Description(
                0, Games.getSpaces(game), List.of(new Layer.Dense("d", outputs, false)), SEARCH),
            Map.of(
                "d.weight",
                new Tensor(List.of(outputs, inputs), new float[outputs * inputs]),
                "d.bias",
                Tensor.ofVector(new float[outputs]))));
  }

  private static Stream<Double> enumerateOutcomes(Game game) {
    return game.outcome().isPresent()
        ? Stream.of(game.outcome().getAsDouble())
        : IntStream.of(Games.getLegalMoves(game))
            .boxed()
            .flatMap(move -> enumerateOutcomes(game.play(move)));
  }

  @Test
  void ticTacToeHasKnownOutcomeCounts() {
    assertThat(
            enumerateOutcomes(playMoves("TicTacToe-v0"))
                .collect(Collectors.groupingBy(outcome -> outcome, Collectors.counting())))
        .isEqualTo(Map.of(1.0, 131_184L, -1.0, 77_904L, 0.0, 46_080L));
  }

  @Test
  void connectFourMatchesReferenceGridImplementation() {
    RandomGenerator random = new SplittableRandom(0);
    for (int round = 0; round < 2000; round++) {
      Game game = playMoves("ConnectFour-v0");
      int[][] grid = new int[7][6];
      int[] heights = new int[7];
      for (int moveCount = 0; game.outcome().isEmpty(); moveCount++) {
        assertThat(Games.getLegalMoves(game))
            .isEqualTo(IntStream.range(0, 7).filter(column -> heights[column] < 6).toArray());
        int move = GamePlayer.RANDOM.chooseMoves(List.of(game), random).get(0);
        int stone = moveCount % 2 == 0 ? 1 : -1;
        grid[move][heights[move]++] = stone;
        game = game.play(move);
        assertThat(game.outcome())
            .isEqualTo(
                hasFourInARow(grid, stone)
                    ? OptionalDouble.of(stone)
                    : moveCount == 41 ? OptionalDouble.of(0) : OptionalDouble.empty());
      }
    }
  }

  private static boolean hasFourInARow(int[][] grid, int stone) {
    return Stream.of(new int[][] {{1, 0}, {0, 1}, {1, 1}, {1, -1}})
        .anyMatch(direction ->
            IntStream.range(0, 42)
                .anyMatch(cell ->
                    IntStream.range(0, 4)
                        .allMatch(i -> {
                          int x = cell / 6 + i * direction[0];
                          int y = cell % 6 + i * direction[1];
                          return x < 7 && y >= 0 && y < 6 && grid[x][y] == stone;
                        })));
  }

  @Test
  void mctsTakesWinsBlocksLossesAndSkipsIllegalMoves() {
    List<Game> positions =
        List.of(
            playMoves("TicTacToe-v0", 0, 3, 1, 4),
            playMoves("TicTacToe-v0", 0, 4, 1),
            playMoves("TicTacToe-v0", 0, 3, 1, 4, 8));
    Predictor network = createZeroPolicy(positions.get(0));
    assertThat(
            GamePlayer.createMctsPlayer(network, SEARCH)
                .chooseMoves(positions, new SplittableRandom(0)))
        .containsExactly(2, 2, 5);
    float[] distribution =
        BatchedMcts.searchPositions(
                network, SEARCH, positions, Optional.of(new SplittableRandom(0)))
            .probabilities()
            .get(0);
    assertThat(new float[] {distribution[0], distribution[1], distribution[3], distribution[4]})
        .containsOnly(0);
  }

  @Test
  void rootNoiseChangesVisitDistribution() {
    List<Game> positions = Collections.nCopies(2, playMoves("ConnectFour-v0"));
    List<float[]> noiseless =
        BatchedMcts.searchPositions(
                createZeroPolicy(positions.get(0)), SEARCH, positions, Optional.empty())
            .probabilities();
    List<float[]> noisy =
        BatchedMcts.searchPositions(
                createZeroPolicy(positions.get(0)),
                SEARCH,
                positions,
                Optional.of(new SplittableRandom(0)))
            .probabilities();
    assertThat(noiseless.get(0)).isEqualTo(noiseless.get(1));
    assertThat(noisy.get(0)).isNotEqualTo(noisy.get(1));
  }

  @Test
  void minimaxDrawsAgainstItselfAndNeverLoses() {
    Game start = playMoves("TicTacToe-v0");
    RandomGenerator random = new SplittableRandom(0);
    assertThat(
            GameMatch.playGames(
                start,
                GamePlayer.createMinimaxPlayer(),
                GamePlayer.createMinimaxPlayer(),
                70,
                random))
        .containsOnly(0);
    assertThat(
            GameMatch.playGames(
                start, GamePlayer.createMinimaxPlayer(), GamePlayer.RANDOM, 200, random))
        .containsOnly(0, 1);
    assertThatThrownBy(() ->
            GamePlayer.createMinimaxPlayer()
                .chooseMoves(List.of(playMoves("ConnectFour-v0")), random))
        .hasMessageContaining("too large");
  }
}
