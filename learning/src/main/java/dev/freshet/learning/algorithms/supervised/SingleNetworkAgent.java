package dev.freshet.learning.algorithms.supervised;

import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.algorithms.SettingsCompatibility;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.Trainer;
import java.util.List;

/**
 * An agent with a single, published network, whose training targets come from the batch without
 * bootstrapping.
 */
abstract class SingleNetworkAgent<S extends Algorithm> implements Agent {
  final Encoder encoder;
  final Network network;
  final Optimizer optimizer;
  S settings;

  SingleNetworkAgent(S settings, Trainer trainer, String optimizerName) {
    this.settings = settings;
    encoder = settings.common().encoding().build(trainer, ParameterNames.ENCODER);
    network = trainer.network(ParameterNames.POLICY, settings.policyNetwork());
    optimizer =
        trainer.adam(optimizerName, settings.common().regularization(), encoder, List.of(network));
  }

  /** Implements {@link #reconfigure} for settings of this agent's type. */
  final boolean replaceSettings(S next) {
    if (!SettingsCompatibility.hasSameStructure(settings, next)) {
      return false;
    }
    settings = next;
    optimizer.setRegularization(next.common().regularization());
    return true;
  }

  @Override
  public final boolean looksAhead() {
    return false;
  }

  @Override
  public final Encoder encoder() {
    return encoder;
  }

  @Override
  public final void startFrom(float[] weights) {
    network.parameters().load(weights);
  }
}
