package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.cli.LoggingSetup;
import dev.freshet.cli.ProgressPrinter;
import dev.freshet.cli.SignalHandler;
import dev.freshet.cli.options.ConfigOptions;
import dev.freshet.client.Topics;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.environments.EnvironmentPool;
import dev.freshet.environments.Simulators;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.runtime.ClientFactory;
import dev.freshet.runtime.monitor.ActorMonitor;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.SplittableRandom;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "act",
    description = {
      "Run a config's actors for a learner that runs elsewhere.",
      "They wait for Kafka and for weights, and end with the run, at stop.env_steps, or on Ctrl-C."
    })
public final class ActCommand extends BaseCommand {
  @Mixin private ConfigOptions options = new ConfigOptions();

  @Option(
      names = "--kafka",
      required = true,
      paramLabel = "HOSTS",
      description = "The Kafka brokers, as HOST:PORT.")
  private String bootstrapServers = "";

  @Mixin private KafkaOptions kafka = new KafkaOptions();

  @Option(
      names = "--ready-file",
      paramLabel = "FILE",
      description = "Create this file once the actors have weights, for a readiness probe.")
  private Optional<Path> readyFile = Optional.empty();

  @Override
  void run() throws Exception {
    try (EnvironmentPool pool = new EnvironmentPool()) {
      runActors(options.readConfig(pool), pool);
    }
  }

  private void runActors(LearnerConfig learnerConfig, EnvironmentPool pool) throws Exception {
    Config config = learnerConfig.general();
    if (config.env().isEmpty()) {
      throw new InputException("the config has no env for the actors to run; set the key env");
    }
    LoggingSetup.logToTemporaryFile();
    // The config's seed is not used, so that two processes with one config run different episodes.
    long seed = options.getSeed().orElseGet(() -> new SplittableRandom().nextLong());
    Topics topics =
        new Topics(kafka.createClientFactory(bootstrapServers), config.topics().prefix());
    ScriptRunner scriptRunner = ClientFactory.createScriptRunner(learnerConfig);
    Simulators actors =
        new Simulators(
            config,
            ClientFactory.createClient(config, topics, scriptRunner),
            pool,
            learnerConfig.ignoresActionMasks(),
            Math.max(1, config.actors().count()),
            seed,
            config.stop().envSteps().orElse(Long.MAX_VALUE));
    try (SignalHandler signals = new SignalHandler();
        ProgressPrinter printer = new ProgressPrinter(getErrorWriter());
        scriptRunner;
        ActorMonitor monitor = new ActorMonitor(actors, printer::printWarning)) {
      while (actors.running() && !signals.isStopRequested()) {
        if (readyFile.isPresent() && actors.getPolicy().isPresent()) {
          Files.write(readyFile.get(), new byte[0]);
          readyFile = Optional.empty();
        }
        printer.printStatus(
            actors
                .getPolicy()
                .map(policy ->
                    String.format(
                        Locale.ROOT,
                        "steps %,d  version %,d",
                        actors.getStepCount(),
                        policy.version()))
                .orElse(
                    "waiting for weights of policy "
                        + config.policy()
                        + " from "
                        + config.actors().inference().orElse(bootstrapServers)
                        + "; is its job running?"));
        monitor.reportNewWarnings();
        Thread.sleep(50);
      }
    }
    printResult(
        JsonNodeFactory.instance
            .objectNode()
            .put("policy", config.policy())
            .put("env_steps", actors.getStepCount())
            .put("missed_deadlines", actors.getMissedDeadlineCount()),
        String.format(Locale.ROOT, "%s: sent %,d steps", config.policy(), actors.getStepCount()));
  }
}
