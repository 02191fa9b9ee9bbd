package dev.freshet.client.actor;

import dev.freshet.client.Topics;
import dev.freshet.client.kafka.ConsumerLoop;
import dev.freshet.client.kafka.KeyedTopicReader;
import dev.freshet.client.kafka.SharedTopicReader;
import dev.freshet.client.kafka.TopicSubscription;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.InputException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;

/**
 * Delivers a policy's latest weights, skipping versions that were superseded during startup or
 * while the listener was busy. Latest means highest offset, because a restored learner republishes
 * lower version numbers.
 */
public final class WeightsSubscriber implements PredictorSubscription {
  private final TopicSubscription subscription;
  private final AtomicReference<InputException> moduleFailure;

  /**
   * Subscribes to the weights topic. {@code listener} runs on the subscriber's thread; a file that
   * it rejects with an {@link InputException} is skipped.
   */
  public WeightsSubscriber(Topics topics, String policy, Consumer<PolicyFile> listener) {
    this(topics, policy, listener, new AtomicReference<>());
  }

  WeightsSubscriber(
      Topics topics,
      String policy,
      Consumer<PolicyFile> listener,
      AtomicReference<InputException> moduleFailure) {
    this.moduleFailure = moduleFailure;
    subscription =
        SharedTopicReader.find(topics, topics.weights())
            .map(shared ->
                shared.subscribe(policy, bytes -> listener.accept(PolicyFile.decode(bytes))))
            .orElseGet(() ->
                new ConsumerLoop(
                    "weights",
                    new KeyedTopicReader(topics, topics.weights(), policy),
                    KeyedTopicReader::selectRandomReplica,
                    reader -> reader.awaitLatest().map(PolicyFile::decode).ifPresent(listener)));
  }

  /** Creates a source of predictors that run in this process. */
  public static PredictorSubscription.Source createLocalSource(
      Topics topics, InputLayer.Script.Runner runner) {
    return new LocalPredictorSource(topics, runner);
  }

  /** Returns the latest policy file in the weights topic, or empty if there is none. */
  public static Optional<byte[]> readLatestWeights(Topics topics, String policy) {
    try (KeyedTopicReader weights = new KeyedTopicReader(topics, topics.weights(), policy)) {
      return weights.readLatest(any -> true);
    }
  }

  /** Like {@link #readLatestWeights}, but decodes the file and omits any canary candidate. */
  public static Optional<PolicyFile> readStablePolicy(Topics topics, String policy) {
    return readLatestWeights(topics, policy).map(PolicyFile::decode).map(PolicyFile::withoutCanary);
  }

  @Override
  public void checkHealthy() {
    subscription.checkHealthy();
    InputException failure = moduleFailure.get();
    if (failure != null) {
      throw failure;
    }
  }

  @Override
  public void close() {
    subscription.close();
  }
}
