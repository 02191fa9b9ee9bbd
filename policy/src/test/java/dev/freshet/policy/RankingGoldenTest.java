package dev.freshet.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.policy.ranking.Ranker;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** python/tests/test_ranking.py checks the same recorded cases, so that both clients agree. */
class RankingGoldenTest {
  private static final Path DIRECTORY = Path.of("src/test/resources/ranking");

  record Case(
      Map<String, Object> context,
      List<Map<String, Object>> candidates,
      int[] indices,
      double[] scores,
      double[] probabilities) {}

  @Test
  void reproducesRecordedRankings() throws IOException {
    Ranker ranker = Policy.load(DIRECTORY.resolve("policy.safetensors")).getRanker();
    Case[] cases =
        new ObjectMapper().readValue(DIRECTORY.resolve("cases.json").toFile(), Case[].class);

    assertThat(cases).isNotEmpty();
    for (Case expected : cases) {
      Ranking greedy = ranker.rank(expected.context(), expected.candidates(), 3, null);
      assertThat(greedy.indices()).isEqualTo(expected.indices());
      assertThat(greedy.scores()).containsExactly(expected.scores(), within(1e-9));
      assertThat(
              ranker
                  .scoreCandidates(expected.context(), expected.candidates(), 1)
                  .computeProbabilities(true))
          .containsExactly(expected.probabilities(), within(1e-9));
    }
  }
}
