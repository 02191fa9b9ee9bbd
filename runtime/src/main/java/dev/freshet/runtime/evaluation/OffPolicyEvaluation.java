package dev.freshet.runtime.evaluation;

import dev.freshet.cluster.KafkaClientProvider;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.outliers.OutlierConfig;
import dev.freshet.policy.LoggedDecision;
import dev.freshet.policy.Policy;
import dev.freshet.policy.estimation.FeatureHasher;
import dev.freshet.policy.estimation.LoggedPosition;
import dev.freshet.policy.estimation.LoggedRankingReader;
import dev.freshet.policy.estimation.OffPolicyEstimator;
import dev.freshet.policy.estimation.SparseFeatures;
import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.Recording;
import dev.freshet.recordings.transfer.RecordingExporter;
import dev.freshet.runtime.storage.SourceRange;
import dev.freshet.runtime.storage.TransitionSource;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.config.Config;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Estimates a policy's mean reward from logged one-step decisions, by importance sampling. */
public final class OffPolicyEvaluation {
  /**
   * The result of an evaluation.
   *
   * @param estimator holds the estimates of all valid decisions
   * @param invalidSteps the number of steps skipped because they failed validation
   * @param undecodableRecords the number of records skipped because they could not be decoded
   * @param purgedSteps the number of steps omitted because they were purged
   */
  public record Result(
      OffPolicyEstimator estimator, long invalidSteps, long undecodableRecords, long purgedSteps) {}

  private final Config config;
  private final OutlierConfig outliers;
  private final FeatureHasher contextHasher;
  private final FeatureHasher actionHasher;
  private final Optional<Policy> targetPolicy;
  private final boolean explore;
  private final Optional<LoggedRankingReader> rankingReader;

  /**
   * Creates an evaluation.
   *
   * @param learnerConfig supplies the spaces, the reward bounds, the logged policy's name, and the
   *     column names of a CSV file
   * @param targetPolicy the policy to evaluate; if empty, the uniform distribution over the allowed
   *     actions
   * @param explore whether {@code targetPolicy} uses its exploration instead of acting greedily
   * @throws InputException if the actions are not discrete, or the spaces of the policy and config
   *     differ
   */
  public OffPolicyEvaluation(
      LearnerConfig learnerConfig, Optional<Policy> targetPolicy, boolean explore) {
    config = learnerConfig.general();
    rankingReader =
        CandidateSpace.fromActionSpace(config.spaces().action())
            .map(space -> new LoggedRankingReader(config.spaces(), space));
    if (!(config.spaces().action() instanceof Space.Discrete) && rankingReader.isEmpty()) {
      throw new InputException(
          "an estimate needs discrete actions or candidates, and the config has "
              + config.spaces().action());
    }
    if (targetPolicy.isPresent() && !targetPolicy.get().spaces().equals(config.spaces())) {
      throw new InputException(
          "the policy takes "
              + targetPolicy.get().spaces()
              + ", and the config has "
              + config.spaces());
    }
    outliers = learnerConfig.outliers();
    contextHasher = new FeatureHasher("context", config.spaces().observation());
    actionHasher = new FeatureHasher("action", config.spaces().action());
    this.targetPolicy = targetPolicy;
    this.explore = explore;
  }

  /**
   * Reads the decisions, and estimates the target policy's value.
   *
   * @param location a run directory, a recording file, or {@code kafka://HOST:PORT/TOPIC}
   * @param range the part of it to read
   * @param encoding the character encoding of a text file
   * @param kafkaClients the client properties for external brokers
   * @throws InputException if there are no valid decisions, or one of them cannot be used
   */
  public Result estimateValue(
      String location, SourceRange range, Charset encoding, KafkaClientProvider kafkaClients) {
    if (location.matches("kafka://.*\\.decisions")) {
      throw new InputException(
          location
              + " has decisions that are not yet joined to their rewards; name the transitions topic");
    }
    Recording recording =
        TransitionSource.parse(location, kafkaClients)
            .<Recording>map(source -> source.openRecording(range.toRecordRange()))
            .orElseGet(() ->
                FileRecording.fromConfig(
                    location, config, range.toRecordRange().resolveForFile(), encoding));
    OffPolicyEstimator estimator =
        new OffPolicyEstimator(outliers.minReward(), outliers.maxReward());
    RecordingExporter.Result counts =
        RecordingExporter.readSteps(
            recording,
            config.getSourcePolicy(),
            config.spaces(),
            chunk -> addDecision(estimator, chunk, location));
    if (counts.steps() == 0) {
      throw new InputException(
          location
              + " has no valid decisions for policy "
              + InputException.quote(config.getSourcePolicy())
              + counts.describePurgedSteps());
    }
    return new Result(estimator, counts.invalid(), counts.undecodable(), counts.purged());
  }

  private void addDecision(OffPolicyEstimator estimator, Chunk chunk, String location) {
    try {
      estimator.addDecision(
          rankingReader.isPresent()
              ? rankingReader
                  .get()
                  .readPositions(chunk, targetPolicy.map(Policy::getRanker), explore)
              : List.of(createPosition(LoggedDecision.fromChunk(chunk, config.spaces()))));
    } catch (InputException e) {
      String name =
          chunk
              .label()
              .map(InputException::quote)
              .orElse("number " + (estimator.getDecisionCount() + 1));
      throw new InputException(location + ": decision " + name + " " + e.getMessage(), e);
    }
  }

  private LoggedPosition createPosition(LoggedDecision decision) {
    int[] actions = decision.allowedActions();
    double[] targetProbabilities = new double[actions.length];
    if (targetPolicy.isPresent()) {
      float[] probabilities = decision.computeProbabilities(targetPolicy.get(), explore);
      Arrays.setAll(targetProbabilities, index -> probabilities[index]);
    } else {
      Arrays.fill(targetProbabilities, 1.0 / actions.length);
    }
    SparseFeatures context = contextHasher.hashValue(decision.observation());
    return new LoggedPosition(
        decision.actionIndex(),
        decision.loggingProbability(),
        decision.reward(),
        targetProbabilities,
        index -> context.crossWith(actionHasher.hashValue((float) actions[index])));
  }
}
