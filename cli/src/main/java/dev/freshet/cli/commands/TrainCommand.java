package dev.freshet.cli.commands;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.LocalRun;
import dev.freshet.runtime.RunOptions;
import dev.freshet.runtime.TrainingRun;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "train",
    description = {
      "Run Kafka, Flink and a config's actors on this machine until a stop condition holds.",
      "Run it again with the same --out to resume."
    })
public final class TrainCommand extends LocalRunCommand {
  @Option(
      names = "--port",
      paramLabel = "N",
      description = "The broker's port (default: the run's previous port, or any free port).")
  private Optional<Integer> port = Optional.empty();

  @Option(
      names = "--listen",
      paramLabel = "ADDRESS",
      description =
          "Open the broker to other machines on this address, with TLS and a generated password.")
  private Optional<String> listenAddress = Optional.empty();

  @Option(
      names = "--kafka",
      paramLabel = "HOSTS",
      description = "Use these brokers instead of starting one.")
  private Optional<String> bootstrapServers = Optional.empty();

  @Option(
      names = "--accept-data-loss",
      description =
          "Resume even if records that the checkpoint needs have been deleted, and count them as lost.")
  private boolean acceptDataLoss;

  @Override
  LocalRun startRun(LearnerConfig config, RunOptions.Builder options) {
    port.ifPresent(options::brokerPort);
    listenAddress.ifPresent(options::listenAddress);
    bootstrapServers.ifPresent(options::bootstrapServers);
    return TrainingRun.start(config, options.acceptDataLoss(acceptDataLoss).build());
  }
}
