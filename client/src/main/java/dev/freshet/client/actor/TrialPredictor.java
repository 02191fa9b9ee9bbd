package dev.freshet.client.actor;

import dev.freshet.policy.Policy;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.Trial;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.ranking.Ranker;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One arm of an active canary trial, run in this process. Immutable and thread-safe. */
final class TrialPredictor implements Predictor {
  private final Policy policy;
  private final PolicyMetadata metadata;

  /** Null if this arm is the candidate. */
  private final @Nullable Predictor candidate;

  private TrialPredictor(Policy policy, Optional<Trial> trial, @Nullable Predictor candidate) {
    this.policy = policy;
    this.candidate = candidate;
    metadata = policy.metadata().withTrial(trial);
  }

  /** Returns the stable version of {@code file}. It binds the candidate only during a trial. */
  static Predictor bindWeightsRecord(PolicyFile file, InputLayer.Script.Runner runner) {
    Policy stable = new Policy(file, runner);
    Optional<Trial> trial = Trial.findIn(file);
    if (trial.isEmpty()) {
      return stable;
    }
    Policy candidate = new Policy(file.requireCandidate(), runner);
    return new TrialPredictor(stable, trial, new TrialPredictor(candidate, trial, null));
  }

  @Override
  public PolicyMetadata metadata() {
    return metadata;
  }

  @Override
  public Ranker getRanker() {
    return policy.getRanker();
  }

  @Override
  public Predictor getCandidate(int trialId) {
    return candidate != null && metadata.hasTrial(trialId) ? candidate : this;
  }

  @Override
  public Prediction predict(float[][] observations, float[][] states) {
    Prediction prediction = policy.predict(observations, states);
    return new Prediction(metadata, prediction.outputs(), prediction.states());
  }
}
