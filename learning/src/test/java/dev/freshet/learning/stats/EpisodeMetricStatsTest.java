package dev.freshet.learning.stats;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.chunk.EpisodeInfo;
import dev.freshet.schemas.state.Snapshot;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class EpisodeMetricStatsTest {
  private static final LearnerConfig CONFIG =
      InputFixtures.createConfig("dqn", "replay.samples_per_insert=0.1");

  /** Returns a learner that has received episodes of five steps, each in one chunk. */
  private static Learner trainOnEpisodes(
      int episodeCount, IntFunction<Map<String, ?>> infoByEpisode) {
    List<LearnerInput> inputs =
        InputFixtures.createConstantInputs(CONFIG, "s", 5 * episodeCount, 1, OptionalLong.empty());
    return InputFixtures.trained(
        CONFIG,
        IntStream.range(0, episodeCount)
            .<LearnerInput>mapToObj(episode -> {
              var input = (LearnerInput.ChunkInput) inputs.get(episode);
              return new LearnerInput.ChunkInput(
                  input.position(),
                  EpisodeInfo.attachValues(input.chunk(), infoByEpisode.apply(episode)),
                  true);
            })
            .toList());
  }

  @Test
  void averagesLastHundredEpisodesThatHaveEachKey() {
    try (Learner learner =
            trainOnEpisodes(
                120,
                episode ->
                    Map.of(
                        "is_success",
                        episode % 4 == 0,
                        "index",
                        episode,
                        "rare",
                        episode < 2 ? episode : Double.NaN));
        Learner restored = new Learner(CONFIG)) {
      restored.restoreState(learner.snapshotState());

      assertThat(restored.progress().getMetrics())
          .isEqualTo(learner.progress().getMetrics())
          .containsAllEntriesOf(
              Map.of(
                  "episode_length",
                  5f,
                  "info/is_success",
                  0.25f,
                  "info/index",
                  69.5f,
                  "info/rare",
                  0.5f));
    }
  }

  @Test
  void tracksThirtyTwoKeysAndSuccess() {
    try (Learner learner =
        trainOnEpisodes(50, episode -> Map.of(episode < 49 ? "key" + episode : "is_success", 1))) {
      assertThat(learner.progress().getMetrics().keySet())
          .filteredOn(name -> name.startsWith("info/"))
          .hasSize(33)
          .contains("info/key31", "info/is_success");
    }
  }

  @Test
  void restoresSnapshotThatPredatesMetrics() {
    try (Learner learner = trainOnEpisodes(40, episode -> Map.of());
        Learner restored = new Learner(CONFIG)) {
      Snapshot snapshot = learner.snapshotState();
      assertThat(snapshot.sections().keySet().removeIf(name -> name.contains("metric"))).isTrue();
      restored.restoreState(snapshot);

      assertThat(restored.exportPolicy().encode()).isEqualTo(learner.exportPolicy().encode());
      assertThat(restored.progress().getMetrics())
          .containsEntry("q_value", 0f)
          .doesNotContainKey("episode_length");
    }
  }
}
