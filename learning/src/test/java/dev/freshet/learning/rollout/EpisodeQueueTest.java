package dev.freshet.learning.rollout;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.StepSource;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class EpisodeQueueTest {
  private final EpisodeQueue queue = new EpisodeQueue();

  private static Chunk createChunk(String session, long episode, Chunk.Ending ending) {
    return new Chunk(
        new Chunk.Origin("p", session, session),
        0,
        episode,
        Optional.empty(),
        OptionalLong.of(0),
        1,
        ending,
        Map.of());
  }

  private static Chunk createLastChunk(String session, long episode, double episodeReturn) {
    return createChunk(
        session, episode, new Chunk.Ending(true, false, new Chunk.Totals(episodeReturn, 1)));
  }

  private List<Double> pollReturns() {
    return Stream.generate(queue::pollOutcome)
        .takeWhile(Optional::isPresent)
        .map(outcome -> outcome.get().episodeReturn())
        .toList();
  }

  @Test
  void holdsLaterEpisodesUntilSlowEpisodeEnds() {
    queue.addChunk(createChunk("slow", 0, Chunk.Ending.CONTINUES), true);
    queue.addChunk(createLastChunk("fast", 0, 5), true);
    queue.addChunk(createLastChunk("fast", 1, 6), false);
    assertThat(pollReturns()).isEmpty();
    queue.addChunk(createLastChunk("slow", 0, -9), true);
    assertThat(pollReturns()).containsExactly(-9.0, 5.0, 6.0);
  }

  @Test
  void countsAbandonedAndAssistedEpisodesAsLowestReturn() {
    queue.addChunk(createChunk("a", 0, Chunk.Ending.CONTINUES), true);
    queue.addChunk(createLastChunk("a", 1, 2), true);
    queue.addChunk(createLastChunk("a", 2, 7).withSource(StepSource.INTERVENTION), true);
    queue.addChunk(createLastChunk("a", 3, 8), true);
    assertThat(pollReturns()).containsExactly(2.0, 2.0, 2.0, 8.0);
  }

  @Test
  void abandonsEpisodeOfStoppedActor() {
    queue.addChunk(createChunk("stopped", 0, Chunk.Ending.CONTINUES), true);
    for (int episode = 0; episode < 256; episode++) {
      assertThat(pollReturns()).isEmpty();
      queue.addChunk(createLastChunk("live", episode, 3), false);
    }
    assertThat(pollReturns()).hasSize(257);
    queue.addChunk(createLastChunk("stopped", 0, 9), true);
    assertThat(pollReturns()).as("an abandoned episode counts once").isEmpty();
  }

  @Test
  void waitsForLongEpisodeThatKeepsSendingSteps() {
    for (int episode = 0; episode < 1000; episode++) {
      queue.addChunk(createChunk("slow", 0, Chunk.Ending.CONTINUES), true);
      queue.addChunk(createLastChunk("fast", episode, 3), false);
      assertThat(pollReturns()).isEmpty();
    }
    queue.addChunk(createLastChunk("slow", 0, 900), true);
    assertThat(pollReturns()).hasSize(1001).startsWith(900.0);
  }
}
