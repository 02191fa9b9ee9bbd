package dev.freshet.cli.options;

import dev.freshet.cluster.KafkaOptions;
import dev.freshet.runtime.RunOptions;
import dev.freshet.runtime.monitor.DashboardLauncher;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.Optional;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options of every command that runs the learning job in this process. */
public final class LocalRunOptions {
  @Mixin private KafkaOptions kafka = new KafkaOptions();
  @Mixin private EncodingOption encoding = new EncodingOption();

  @Option(
      names = "--init",
      paramLabel = "POLICY",
      description = "Initialize the weights from this policy file or run directory.")
  private Optional<Path> initialPolicyPath = Optional.empty();

  @Option(
      names = "--dashboard-port",
      paramLabel = "N",
      description =
          "The dashboard's port (default: "
              + DashboardLauncher.DEFAULT_PORT
              + " if it is free, or else any free port).")
  private Optional<Integer> dashboardPort = Optional.empty();

  public Charset getEncoding() {
    return encoding.toCharset();
  }

  /** Returns a builder with these options, and the dashboard enabled. */
  public RunOptions.Builder createBuilder() {
    RunOptions.Builder options =
        RunOptions.builder().kafkaClients(kafka).encoding(encoding.toCharset()).dashboard(true);
    initialPolicyPath.ifPresent(options::initialPolicy);
    dashboardPort.ifPresent(options::dashboardPort);
    return options;
  }
}
