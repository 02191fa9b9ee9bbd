package dev.freshet.runtime;

import dev.freshet.client.Client;
import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.learning.compute.cpu.GemmConvolutionRunner;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.EnvironmentReferences;
import dev.freshet.serving.RemotePolicy;
import java.nio.file.Path;

/**
 * Creates the client of a config's actors, which runs inference locally or on {@code
 * actors.inference}.
 */
public final class ClientFactory {
  private ClientFactory() {}

  /**
   * Returns a runner for the config's TorchScript module. It loads the module only when a policy
   * needs it.
   */
  public static ScriptRunner createScriptRunner(LearnerConfig config) {
    return config
        .getTorchScriptFile()
        .map(ScriptRunner::new)
        .orElseGet(() -> new ScriptRunner(Path.of(RunDirectory.MODULE_FILE_NAME)));
  }

  /**
   * Returns a client for the config's policy. Local inference uses {@code scriptRunner} for a
   * TorchScript module.
   */
  public static Client createClient(Config config, Topics topics, ScriptRunner scriptRunner) {
    InputLayer.Script.Runner runner =
        config.actors().hz().isPresent() ? scriptRunner : new GemmConvolutionRunner(scriptRunner);
    return new Client(
        topics,
        config.policy(),
        config
            .actors()
            .inference()
            .map(address ->
                EnvironmentReferences.resolveText("actors.inference", address, System.getenv()))
            .map(RemotePolicy::at)
            .orElseGet(() -> WeightsSubscriber.createLocalSource(topics, runner)));
  }
}
