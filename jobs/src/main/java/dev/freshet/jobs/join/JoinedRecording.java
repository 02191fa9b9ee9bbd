package dev.freshet.jobs.join;

import dev.freshet.client.Topics;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.LazyStreams;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.Recording;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.recordings.log.TopicMerger;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.wire.DeadLetter;
import dev.freshet.schemas.wire.JoinCounts;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The steps that the reward join makes of the history in a config's existing topics. */
public final class JoinedRecording implements Recording {
  private static final long serialVersionUID = 1L;

  private final MappedJoinInput input;
  private final LogReader.Address address;
  private final List<OffsetRange> ranges;
  private final long endMillis;

  /** The join's final counters, and the position and reason of the first rejected record. */
  public record Summary(JoinCounts counts, Optional<String> firstRejection) {}

  /**
   * Creates a recording.
   *
   * @param config its join must read an existing topic
   * @param ranges every partition, in order, of each of {@link
   *     dev.freshet.schemas.config.JoinSettings#getTopics} in turn
   * @param endMillis the time up to which the ranges are complete. A decision that is still pending
   *     then is omitted.
   */
  public JoinedRecording(
      LearnerConfig config, Topics topics, List<OffsetRange> ranges, long endMillis) {
    input = MappedJoinInput.fromConfig(config, List.of(config.toJobYaml()), topics);
    address = new LogReader.BrokerAddress(topics.kafka());
    this.ranges = List.copyOf(ranges);
    this.endMillis = endMillis;
  }

  @Override
  public String name() {
    return input.getTopics().getFirst();
  }

  @Override
  public Stream<StoredRecord> open() {
    LogReader log = address.open();
    return LazyStreams.generate(new JoinPass(log)::readStep).onClose(log::close);
  }

  /** Runs the join to its end, and discards the steps. */
  public Summary summarizeJoin() {
    try (LogReader log = address.open()) {
      JoinPass pass = new JoinPass(log);
      LazyStreams.generate(pass::readStep).forEach(step -> {});
      return new Summary(pass.joiner.getCounts(), pass.firstRejection);
    }
  }

  private final class JoinPass implements RewardJoiner.Output {
    final RewardJoiner joiner = new RewardJoiner(input.settings(), this);
    final Deque<StoredRecord> steps = new ArrayDeque<>();
    final TopicMerger<JoinEvent> merger;
    Optional<String> firstRejection = Optional.empty();
    long stepCount;

    JoinPass(LogReader log) {
      merger =
          new TopicMerger<>(
              log, new JoinEventMapper(input, () -> endMillis), input.getMaxDisorderMillis());
      int topicIndex = -1;
      for (OffsetRange range : ranges) {
        topicIndex += range.partition() == 0 ? 1 : 0;
        merger.extendPartition(input.getTopics().get(topicIndex), range, Long.MAX_VALUE);
      }
    }

    @Nullable StoredRecord readStep() {
      while (steps.isEmpty()) {
        TopicMerger.Timed<JoinEvent> next = merger.pollNext(endMillis);
        if (next == null) {
          joiner.advanceWatermark(endMillis);
          break;
        }
        joiner.processEvent(next.value().withArrivalTime(next.time()));
        if (next.value().kind() == JoinEvent.Kind.REFUSED && firstRejection.isEmpty()) {
          DeadLetter rejected = AvroCodec.DEAD_LETTER.decode(next.value().body());
          firstRejection =
              Optional.of(
                  "the first rejected record is offset %d of %s-%d: %s"
                      .formatted(
                          rejected.getOffset(),
                          rejected.getTopic(),
                          rejected.getPartition(),
                          rejected.getReason()));
        }
      }
      return steps.poll();
    }

    @Override
    public void emitFinalizedDecision(byte[] chunk, double[] rewards) {
      DecisionRecord decision = new DecisionRecord(Chunk.decode(chunk));
      steps.add(
          new StoredRecord(
              0,
              stepCount++,
              decision.getTimestamp(),
              "",
              decision.toRewardedChunk(rewards, 0).encode()));
    }

    /** The summary counts it. */
    @Override
    public void rejectOverdueDecision(JoinEvent decision) {}
  }
}
