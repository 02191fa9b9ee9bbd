package dev.freshet.jobs.join;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.JoinCounts;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RewardJoinerTest {
  private static final int PARTITIONS = 3;

  /** The reward of each decision, keyed by the number in its body, and the join counters. */
  private record Result(Map<Integer, Double> rewards, List<Long> counts) {}

  /** Keys collide on purpose: each three consecutive numbers have the same hash. */
  private static JoinKey createKey(int number) {
    return new JoinKey(number / 3, ByteBuffer.allocate(Integer.BYTES).putInt(number).array());
  }

  private static int getNumber(JoinKey key) {
    return ByteBuffer.wrap(key.text()).getInt();
  }

  private static JoinEvent createDecision(int number, long time, long arrival, int partition) {
    // The body is large enough for the state to span several pages, or exceeds a page.
    return new JoinEvent(
        JoinEvent.Kind.DECISION,
        partition,
        0,
        arrival,
        time,
        createKey(number),
        0,
        JoinKey.NONE,
        0,
        ByteBuffer.allocate(number == 200 ? 300_000 : 3000).putInt(number).array());
  }

  /** Generates delayed, duplicate, early and orphaned events, in arrival order per partition. */
  private static List<List<JoinEvent>> generateLog(RandomGenerator random) {
    List<JoinEvent> events = new ArrayList<>();
    for (int number = 0; number < 400; number++) {
      long time = 1000L + random.nextInt(2000);
      int partition = random.nextInt(PARTITIONS);
      for (int copies = random.nextInt(10) == 0 ? random.nextInt(3) : 1; copies > 0; copies--) {
        events.add(createDecision(number, time, time + sampleDelay(random), partition));
      }
      for (int reward = random.nextInt(4); reward > 0; reward--) {
        long eventTime = time + random.nextInt(-20, 130);
        double value = random.nextInt(1, 100);
        for (int copies = 1 + random.nextInt(5) / 4; copies > 0; copies--) {
          events.add(
              new JoinEvent(
                  JoinEvent.Kind.REWARD,
                  random.nextInt(PARTITIONS),
                  0,
                  eventTime + sampleDelay(random),
                  eventTime,
                  createKey(number),
                  value,
                  createKey(reward),
                  0,
                  new byte[0]));
        }
      }
    }
    Collections.shuffle(events, new Random(random.nextLong()));
    events.sort(Comparator.comparingLong(JoinEvent::arrivalTime));
    List<List<JoinEvent>> log =
        Stream.<List<JoinEvent>>generate(ArrayList::new).limit(PARTITIONS + 1).toList();
    for (JoinEvent e : events) {
      List<JoinEvent> partitionEvents = log.get(e.partition());
      partitionEvents.add(
          new JoinEvent(
              e.kind(),
              e.partition(),
              partitionEvents.size(),
              e.arrivalTime(),
              e.eventTime(),
              e.id(),
              e.value(),
              e.key(),
              0,
              e.body()));
    }
    return log;
  }

  private static int sampleDelay(RandomGenerator random) {
    return random.nextInt(random.nextInt(8) == 0 ? 200 : 30);
  }

  /** Reference implementation: applies the documented join rules to the complete log. */
  private static Result computeBatchJoin(List<List<JoinEvent>> log, JoinSettings settings) {
    Map<Integer, Double> rewardsByDecision = new HashMap<>();
    long[] counts = new long[8];
    long horizonMillis = settings.getFinalizationDelayMillis();
    Map<Integer, List<JoinEvent>> byId =
        log.stream()
            .flatMap(List::stream)
            .sorted(Comparator.comparingLong(JoinEvent::arrivalTime))
            .collect(Collectors.groupingBy(e -> getNumber(e.id())));
    for (List<JoinEvent> events : byId.values()) {
      List<JoinEvent> copies =
          events.stream().filter(e -> e.kind() == JoinEvent.Kind.DECISION).toList();
      List<JoinEvent> rewards =
          events.stream().filter(e -> e.kind() == JoinEvent.Kind.REWARD).toList();
      if (copies.isEmpty()
          || copies.get(0).arrivalTime() > copies.get(0).eventTime() + horizonMillis) {
        counts[3] += copies.size();
        counts[7] += rewards.size();
        continue;
      }
      JoinEvent decision = copies.get(0);
      List<JoinEvent> retainedRewards =
          rewards.stream()
              .filter(e ->
                  Math.abs(e.arrivalTime() - decision.arrivalTime() - horizonMillis / 2.0)
                      <= 1.5 * horizonMillis)
              .toList();
      List<JoinEvent> onTimeRewards =
          retainedRewards.stream()
              .filter(e ->
                  e.arrivalTime() <= decision.eventTime() + horizonMillis
                      && e.eventTime() <= decision.eventTime() + settings.window())
              .toList();
      List<Double> values =
          onTimeRewards.stream()
              .sorted(Comparator.comparingLong(JoinEvent::eventTime))
              .map(e -> List.of((double) getNumber(e.key()), e.value()))
              .distinct()
              .map(pair -> pair.get(1))
              .limit(settings.sum() ? 100 : 1)
              .toList();
      rewardsByDecision.put(
          ByteBuffer.wrap(decision.body()).getInt(),
          values.stream().reduce(Double::sum).orElse(settings.defaultReward()));
      counts[values.isEmpty() ? 1 : 0]++;
      counts[2] += copies.size() - 1;
      counts[4] += values.size();
      counts[5] += onTimeRewards.size() - values.size();
      counts[6] += retainedRewards.size() - onTimeRewards.size();
      counts[7] += rewards.size() - retainedRewards.size();
    }
    return new Result(rewardsByDecision, Arrays.stream(counts).boxed().toList());
  }

  /**
   * Reads the partitions in a random interleaving, and restores the latest snapshot at random
   * points.
   */
  private static final class JoinSimulation implements RewardJoiner.Output {
    final JoinSettings settings;
    final PageAllocator allocator;
    final Map<Integer, Double> rewardsByDecision = new HashMap<>();
    final List<Integer> outputOrder = new ArrayList<>();
    PartitionMerger merger = new PartitionMerger();
    RewardJoiner joiner;

    JoinSimulation(JoinSettings settings, PageAllocator allocator) {
      this.allocator = allocator;
      this.settings = settings;
      joiner = new RewardJoiner(settings, allocator, this);
    }

    @Override
    public void emitFinalizedDecision(byte[] chunk, double[] rewards) {
      double reward = rewards[0];
      int number = ByteBuffer.wrap(chunk).getInt();
      Double previousReward = rewardsByDecision.put(number, reward);
      if (previousReward == null) {
        outputOrder.add(number);
      } else {
        assertThat(reward)
            .as("reward of a decision that is emitted again after a restore")
            .isEqualTo(previousReward);
      }
    }

    @Override
    public void rejectOverdueDecision(JoinEvent decision) {}

    Snapshot createSnapshot() {
      Snapshot snapshot = new Snapshot();
      merger.saveState(snapshot);
      joiner.saveState(snapshot);
      // As in a checkpoint, the pages are read before the next event.
      snapshot
          .pages()
          .replaceAll((name, page) -> {
            byte[] bytes = page.get();
            return () -> bytes;
          });
      return snapshot;
    }

    void advanceToTime(List<List<JoinEvent>> log, long time) {
      merger.advanceIdlePartitions(
          log.stream()
              .map(events -> events.stream().filter(e -> e.arrivalTime() < time).count())
              .toList(),
          time);
      joiner.advanceWatermark(merger.emitReadyEvents(joiner::processEvent));
    }

    Result processLog(List<List<JoinEvent>> log, RandomGenerator random) {
      int[] readOffsets = new int[log.size()];
      int[] checkpointOffsets = readOffsets.clone();
      Snapshot checkpoint = createSnapshot();
      while (IntStream.range(0, log.size()).map(p -> log.get(p).size() - readOffsets[p]).sum()
          > 0) {
        int roll = random.nextInt(100);
        int partition = Math.min(random.nextInt(PARTITIONS + 1), PARTITIONS - 1);
        if (roll == 0) {
          merger = new PartitionMerger();
          joiner = new RewardJoiner(settings, allocator, this);
          merger.restoreState(checkpoint);
          joiner.restoreState(checkpoint);
          System.arraycopy(checkpointOffsets, 0, readOffsets, 0, readOffsets.length);
        } else if (roll < 4) {
          checkpoint = createSnapshot();
          checkpointOffsets = readOffsets.clone();
        } else if (roll < 20) {
          advanceToTime(log, random.nextInt(3500));
        } else if (readOffsets[partition] < log.get(partition).size()) {
          merger.addEvent(
              JoinEvent.decode(log.get(partition).get(readOffsets[partition]++).encode()));
          joiner.advanceWatermark(merger.emitReadyEvents(joiner::processEvent));
        }
      }
      advanceToTime(log, 10_000);
      JoinCounts joinCounts = joiner.getCounts();
      assertThat(List.of(joinCounts.getPending(), joinCounts.getWaiting())).containsOnly(0L);
      assertThat(joinCounts.getDecisions())
          .isEqualTo(
              joinCounts.getJoined()
                  + joinCounts.getDefaulted()
                  + joinCounts.getRepeated()
                  + joinCounts.getOverdue());
      assertThat(createSnapshot().pages()).as("pages retained after all events expired").isEmpty();
      return new Result(
          rewardsByDecision,
          List.of(
              joinCounts.getJoined(),
              joinCounts.getDefaulted(),
              joinCounts.getRepeated(),
              joinCounts.getOverdue(),
              joinCounts.getMatched(),
              joinCounts.getSurplus(),
              joinCounts.getLate(),
              joinCounts.getOrphaned()));
    }
  }

  @ParameterizedTest
  @CsvSource({"true, false, 60", "false, false, 60", "true, true, 5"})
  void matchesBatchJoinForAnyReadOrderAndRestores(
      boolean sum, boolean onDisk, int seedCount, @TempDir Path directory) throws IOException {
    JoinSettings settings = new JoinSettings(100, 40, -1, sum);
    for (int seed = 0; seed < seedCount; seed++) {
      RandomGenerator random = new SplittableRandom(seed);
      List<List<JoinEvent>> log = generateLog(random);
      Result expected = computeBatchJoin(log, settings);
      JoinSimulation simulation;
      try (PageAllocator allocator =
          onDisk ? new MappedPageAllocator(directory) : PageAllocator.HEAP) {
        simulation = new JoinSimulation(settings, allocator);
        assertThat(simulation.processLog(log, random)).as("seed %d", seed).isEqualTo(expected);
      }
      assertThat(directory).isEmptyDirectory();
      assertThat(expected.counts()).as("every kind of event occurs").doesNotContain(0L);

      Map<Integer, Long> decisionTimes = new HashMap<>();
      log.stream()
          .flatMap(List::stream)
          .filter(e -> e.kind() == JoinEvent.Kind.DECISION)
          .forEach(e -> decisionTimes.put(ByteBuffer.wrap(e.body()).getInt(), e.eventTime()));
      assertThat(simulation.outputOrder.stream().map(decisionTimes::get).toList())
          .as("decision times in output order")
          .isSorted();
    }
  }
}
