package dev.freshet.client.actor;

import dev.freshet.policy.Predictor;
import java.util.function.Consumer;

/** A subscription that delivers a {@link Predictor} for each new version of a policy. */
public interface PredictorSubscription extends AutoCloseable {
  /** Creates subscriptions, for local or remote inference. */
  interface Source {
    /** Subscribes without blocking. {@code listener} is called on the subscription's own thread. */
    PredictorSubscription subscribe(String policy, Consumer<Predictor> listener);
  }

  /** Throws if the subscription has failed in a way that prevents any version from arriving. */
  void checkHealthy();

  @Override
  void close();
}
