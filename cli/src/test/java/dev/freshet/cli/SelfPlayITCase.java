package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class SelfPlayITCase {
  @Test
  void learnsTicTacToeAndExportsGamesAsSteps() throws Exception {
    Path config = Path.of("../examples/tic-tac-toe.yaml");
    Path runDirectory = createTempDirectory();
    runForJson("train", config, "--out", runDirectory, "--set", "stop.env_steps=15000");
    // With one simulation, the search plays the network's most probable move.
    assertThat(
            runForJson(
                    "evaluate",
                    runDirectory,
                    "--env",
                    "TicTacToe-v0",
                    "--simulations",
                    1,
                    "--episodes",
                    400)
                .get("mean_return")
                .asDouble())
        .isGreaterThan(0.6);
    assertThat(
            runForJson("replay", config, "--from", runDirectory, "--out", createTempDirectory())
                .get("reproduced")
                .asBoolean())
        .isTrue();

    Path file = createTempDirectory().resolve("games.jsonl");
    runForJson("export", "--from", runDirectory, "--to", file);
    List<JsonNode> game = new ArrayList<>();
    int decisiveGames = 0;
    for (String line : Files.readAllLines(file)) {
      JsonNode step = new ObjectMapper().readTree(line);
      assertThat(step.at("/obs/legal/" + step.at("/action/move")).asInt()).isOne();
      assertThat(
              step.at("/action/probabilities").valueStream().mapToDouble(JsonNode::asDouble).sum())
          .isCloseTo(1, within(1e-5));
      game.add(0, step);
      if (step.get("terminated").asBoolean()) {
        int finalReward = step.get("reward").asInt();
        assertThat(finalReward).isIn(game.size() < 9 ? List.of(1) : List.of(0, 1));
        for (int movesFromEnd = 0; movesFromEnd < game.size(); movesFromEnd++) {
          assertThat(game.get(movesFromEnd).get("reward").asInt())
              .isEqualTo(movesFromEnd % 2 == 0 ? finalReward : -finalReward);
        }
        decisiveGames += finalReward;
        game.clear();
      }
    }
    assertThat(decisiveGames).isGreaterThan(100);
  }
}
