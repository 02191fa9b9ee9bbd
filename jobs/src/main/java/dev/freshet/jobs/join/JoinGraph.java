package dev.freshet.jobs.join;

import dev.freshet.client.Topics;
import dev.freshet.connectors.fencing.PolicyOwnership;
import dev.freshet.connectors.sink.KafkaSinks;
import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.connectors.source.DataLossPolicy;
import dev.freshet.connectors.source.KafkaSources;
import dev.freshet.connectors.source.MergedInput;
import dev.freshet.connectors.source.MergingSource;
import dev.freshet.jobs.JobSpec;
import dev.freshet.jobs.routing.DecodedSources;
import dev.freshet.jobs.routing.PolicyKeyAssigner;
import dev.freshet.jobs.routing.RoutedRecordCodec;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.config.SourceSettings;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Builds the reward join's part of the job graph. */
public final class JoinGraph {
  // Operator UIDs map checkpointed state to operators; do not change them.
  private static final String DECISIONS_UID = "decisions";
  private static final String JOIN_UID = "join";
  private static final String JOIN_SINK_UID = "join-sink";
  private static final String MAPPED_SOURCE_UID = "join-topics";
  private static final String MAPPED_KEYS_UID = "join-topics-keys";
  private static final String MAPPED_JOIN_UID = "mapped-join";
  private static final String MAPPED_JOIN_SINK_UID = "mapped-join-sink";

  private static final Duration IDLE_TIMEOUT = Duration.ofSeconds(1);

  /** Bounds the events that the join buffers on the heap, however long its window is. */
  private static final long MAX_PARTITION_DRIFT_MILLIS = Duration.ofMinutes(1).toMillis();

  /** Decisions are not latency-sensitive, so they are batched in network buffers. */
  private static final long JOIN_BUFFER_TIMEOUT_MILLIS = 20;

  private final StreamExecutionEnvironment env;
  private final JobSpec spec;
  private final PolicyOwnership ownership;
  private final List<String> configYamls;
  private final DataLossPolicy dataLossPolicy;

  private JoinGraph(StreamExecutionEnvironment env, JobSpec spec, PolicyOwnership ownership) {
    this.env = env;
    this.spec = spec;
    this.ownership = ownership;
    configYamls = spec.getJoinConfigs().stream().map(LearnerConfig::toJobYaml).toList();
    dataLossPolicy =
        spec.safetyOverrides().acceptDataLoss() ? DataLossPolicy.SKIP : DataLossPolicy.FAIL;
  }

  /** Adds the reward join, whose output reaches the learners through the transitions topic. */
  public static void addTo(
      StreamExecutionEnvironment env, JobSpec spec, PolicyOwnership ownership) {
    Map<String, JoinSettings> ownTopicJoins = new TreeMap<>();
    Map<String, JoinSettings> mappedJoins = new TreeMap<>();
    for (LearnerConfig config : spec.getJoinConfigs()) {
      JoinSettings join = config.general().join().orElseThrow();
      (join.isMapped() ? mappedJoins : ownTopicJoins).put(config.general().policy(), join);
    }
    JoinGraph graph = new JoinGraph(env, spec, ownership);
    if (!ownTopicJoins.isEmpty()) {
      graph.addJoin(
          graph.addDecisionsSource(ownTopicJoins), ownTopicJoins, JOIN_UID, JOIN_SINK_UID);
    }
    if (!mappedJoins.isEmpty()) {
      graph.addJoin(
          graph.addMergingSource(mappedJoins), mappedJoins, MAPPED_JOIN_UID, MAPPED_JOIN_SINK_UID);
    }
  }

  private SingleOutputStreamOperator<Tuple2<String, byte[]>> addDecisionsSource(
      Map<String, JoinSettings> joins) {
    Topics topics = spec.topics();
    return DecodedSources.addDecodedSource(
        env,
        DECISIONS_UID,
        KafkaSources.createSource(topics, topics.decisions(), List.of(), dataLossPolicy),
        createAlignedWatermarkStrategy(joins.values()),
        new DecisionDecoder(configYamls, createKeyAssigner(joins)),
        topics);
  }

  private SingleOutputStreamOperator<Tuple2<String, byte[]>> addMergingSource(
      Map<String, JoinSettings> joins) {
    Map<String, MergedInput<?>> inputs = new TreeMap<>();
    Map<String, Map<String, List<Long>>> startOffsets = new TreeMap<>();
    for (LearnerConfig config : spec.getJoinConfigs()) {
      MappedJoinInput input = MappedJoinInput.fromConfig(config, configYamls, spec.topics());
      for (SourceSettings source : input.settings().getSources()) {
        inputs.put(input.policy(), input);
        startOffsets
            .computeIfAbsent(input.policy(), policy -> new TreeMap<>())
            .put(source.topic(), KafkaSources.resolveStartOffsets(spec.topics(), source));
      }
    }
    return env.fromSource(
            new MergingSource(inputs, startOffsets, ownership, dataLossPolicy),
            WatermarkStrategy.noWatermarks(),
            MAPPED_SOURCE_UID,
            RoutedRecordCodec.TYPE)
        .uid(MAPPED_SOURCE_UID)
        .forceNonParallel()
        .map(new PolicyKeyMapper(createKeyAssigner(joins)), RoutedRecordCodec.TYPE)
        .name("assign keys")
        .uid(MAPPED_KEYS_UID)
        .forceNonParallel();
  }

  private void addJoin(
      SingleOutputStreamOperator<Tuple2<String, byte[]>> events,
      Map<String, JoinSettings> joins,
      String uid,
      String sinkUid) {
    events
        .setBufferTimeout(JOIN_BUFFER_TIMEOUT_MILLIS)
        .keyBy(event -> event.f0, Types.STRING)
        .transform(
            uid, OutputRecord.TYPE, new JoinOperator(joins, createKeyAssigner(joins), ownership))
        .uid(uid)
        .sinkTo(KafkaSinks.createBatchingSink(spec.topics()))
        .name("joined steps")
        .uid(sinkUid);
  }

  private PolicyKeyAssigner createKeyAssigner(Map<String, JoinSettings> joins) {
    return new PolicyKeyAssigner(List.copyOf(joins.keySet()), Math.max(1, env.getParallelism()));
  }

  /**
   * Aligns the partitions by watermark. The join buffers the events of a partition that is ahead of
   * the others, so its state would otherwise grow without bound while it reads a backlog.
   */
  private static WatermarkStrategy<SourceRecord> createAlignedWatermarkStrategy(
      Collection<JoinSettings> joins) {
    long maxHorizonMillis =
        joins.stream().mapToLong(JoinSettings::getFinalizationDelayMillis).max().orElseThrow();
    Duration maxDrift = Duration.ofMillis(Math.min(maxHorizonMillis, MAX_PARTITION_DRIFT_MILLIS));
    return WatermarkStrategy.<SourceRecord>forGenerator(context ->
            new PauseAwareWatermarkGenerator<>(context.getInputActivityClock(), IDLE_TIMEOUT))
        .withWatermarkAlignment("decisions", maxDrift.plusSeconds(2), Duration.ofMillis(200));
  }
}
