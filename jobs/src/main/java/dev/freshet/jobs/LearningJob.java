package dev.freshet.jobs;

import dev.freshet.client.Topics;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.connectors.fencing.PolicyOwnership;
import dev.freshet.connectors.source.DataLossPolicy;
import dev.freshet.connectors.source.KafkaSources;
import dev.freshet.connectors.source.PlaybackSource;
import dev.freshet.jobs.join.JoinGraph;
import dev.freshet.jobs.learner.LearnerOperatorConfig;
import dev.freshet.jobs.routing.ChunkDecoder;
import dev.freshet.jobs.routing.CommandDecoder;
import dev.freshet.jobs.routing.DecodedSources;
import dev.freshet.jobs.routing.PolicyKeyAssigner;
import dev.freshet.jobs.source.SourceGraph;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.PurgeHistory;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.recordings.playback.RecordingPlayback;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.purge.PurgeRule;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Builds Freshet's own Flink job. To add a learner to another job, use {@link OnlineLearner}. */
public final class LearningJob {
  public static final int MAX_PARALLELISM = PolicyKeyAssigner.KEY_GROUPS;

  // Operator UIDs map checkpointed state to operators; do not change them.
  private static final String TRANSITIONS_UID = "transitions";
  private static final String CONTROL_UID = "control";
  public static final String LEARNER_UID = "learner";

  private LearningJob() {}

  /**
   * Creates the topics, and adds the operators of a learning job to {@code env}. A job with no
   * checkpoint reads all transitions, but only the commands that are written after this call.
   *
   * @param env the environment to configure and add the operators to; add no others, because a
   *     restore ignores unclaimed state
   * @param spec the policies, topics and options of the job
   * @throws InputException if {@code env} already has operators
   */
  public static void addTo(StreamExecutionEnvironment env, JobSpec spec) {
    if (!env.getTransformations().isEmpty()) {
      throw new InputException(
          "env already has operators, and LearningJob.addTo changes how the whole job restores state; use OnlineLearner.train to add a learner to your own job");
    }
    List<LearnerConfig> configs = spec.configs();
    Topics topics = spec.topics();
    PolicyOwnership ownership;
    try (TopicInspector inspector = new TopicInspector(topics)) {
      TopicProvisioner provisioner = spec.createProvisioner(inspector);
      provisioner.provisionJobTopics(spec.getPartitionCount(), spec.getMaxPolicyBytes());
      if (!spec.getJoinConfigs().isEmpty()) {
        provisioner.provisionJoinTopic(spec.getPartitionCount(), false);
      }
      ownership = PolicyOwnership.createForNewJob(inspector);
    }
    ShadowValidator.validatePublishedSources(spec);
    boolean requiresLearnerState = JobSettings.requiresLearnerState(env.getConfiguration());
    JobSettings.configureEnvironment(env, spec);
    int learnerParallelism = Math.max(1, env.getParallelism());
    if (spec.playback().isPresent()) {
      // Offline training must preserve the order of the recording, so only its learners are
      // parallel.
      learnerParallelism = Math.min(learnerParallelism, configs.size());
      env.setParallelism(1);
    }
    List<String> configYamls = configs.stream().map(LearnerConfig::toJobYaml).toList();
    PolicyKeyAssigner keyAssigner =
        new PolicyKeyAssigner(spec.getPolicyNames(), learnerParallelism);

    SingleOutputStreamOperator<Tuple2<String, byte[]>> chunks =
        DecodedSources.addDecodedSource(
            env,
            TRANSITIONS_UID,
            spec.playback()
                .<Source<SourceRecord, ?, ?>>map(PlaybackSource::new)
                .orElseGet(() ->
                    KafkaSources.createSource(
                        topics,
                        topics.transitions(),
                        List.of(),
                        spec.safetyOverrides().acceptDataLoss()
                            ? DataLossPolicy.REREAD
                            : DataLossPolicy.FAIL)),
            WatermarkStrategy.noWatermarks(),
            new ChunkDecoder(
                configYamls,
                keyAssigner,
                spec.isShadowOnly(),
                spec.playback().map(RecordingPlayback::sourcePolicy).orElse(null)),
            topics);
    SingleOutputStreamOperator<Tuple2<String, byte[]>> commands =
        DecodedSources.addDecodedSource(
            env,
            CONTROL_UID,
            KafkaSources.createSource(
                topics,
                topics.control(),
                List.of(ownership.startOffset()),
                spec.safetyOverrides().acceptDataLoss()
                    ? DataLossPolicy.SKIP
                    : DataLossPolicy.FAIL),
            WatermarkStrategy.noWatermarks(),
            new CommandDecoder(keyAssigner, spec.getShadowsBySource(), spec.isShadowOnly()),
            topics);
    LearnerOperatorConfig operatorConfig =
        new LearnerOperatorConfig(
            configYamls,
            keyAssigner,
            ownership,
            spec.safetyOverrides().startOver(),
            spec.safetyOverrides().acceptDataLoss(),
            requiresLearnerState,
            spec.savesDirectory(),
            Map.copyOf(spec.initialPolicies()),
            spec.readTorchScriptModules(),
            spec.playback().isPresent() ? Map.of() : readPurgeRules(spec),
            spec.playback().isPresent(),
            spec.journalTail().orElse(null));
    SingleOutputStreamOperator<Tuple3<String, String, byte[]>> learners =
        OnlineLearner.addLearners(chunks, commands, operatorConfig, LEARNER_UID);
    if (spec.playback().isPresent()) {
      learners.setParallelism(learnerParallelism);
    }
    OnlineLearner.addKafkaSink(learners, topics);
    SourceGraph.addTo(env, spec, ownership);
    if (!spec.getJoinConfigs().isEmpty()) {
      JoinGraph.addTo(env, spec, ownership);
    }
  }

  /** Returns the rules of each policy's earlier purges, and for a shadow also its source's. */
  private static Map<String, List<PurgeRule>> readPurgeRules(JobSpec spec) {
    Map<String, List<PurgeRule>> storedRules =
        PurgeHistory.readRules(
            new LogReader.BrokerAddress(spec.topics().kafka()), spec.topics().transitions());
    Map<String, List<PurgeRule>> rulesByPolicy = new TreeMap<>();
    for (LearnerConfig config : spec.configs()) {
      rulesByPolicy.put(
          config.general().policy(),
          Stream.of(config.general().getSourcePolicy(), config.general().policy())
              .distinct()
              .flatMap(policy -> storedRules.getOrDefault(policy, List.of()).stream())
              .toList());
    }
    return rulesByPolicy;
  }
}
