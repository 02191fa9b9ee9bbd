package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.cli.options.EncodingOption;
import dev.freshet.cli.options.FormatOption;
import dev.freshet.cli.options.RangeOptions;
import dev.freshet.client.Topics;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.policy.Policy;
import dev.freshet.policy.estimation.Estimate;
import dev.freshet.policy.estimation.OffPolicyEstimator;
import dev.freshet.runtime.ClientFactory;
import dev.freshet.runtime.evaluation.OffPolicyEvaluation;
import dev.freshet.runtime.storage.PolicyLocation;
import dev.freshet.runtime.storage.PolicyResolver;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.TransitionSource;
import dev.freshet.schemas.InputException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.StringJoiner;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "estimate",
    description = "Estimate a policy's mean reward from logged decisions (off-policy evaluation).")
public final class EstimateCommand extends BaseCommand {
  private static final String UNIFORM = "uniform";
  private static final String LATEST = "latest";

  @Parameters(
      paramLabel = "POLICY",
      description =
          "A .safetensors file, a run directory, \"uniform\", or \"latest\" for the weights that the config's policy has published on the brokers of --from.")
  private String policy = "";

  @Option(
      names = "--config",
      required = true,
      paramLabel = "CONFIG",
      description = "Defines the spaces, and the column names of a CSV file.")
  private Path configFile = Path.of("");

  @Option(
      names = "--from",
      required = true,
      paramLabel = "SOURCE",
      description = "A run directory, a .csv, .jsonl or .avro file, or kafka://HOST:PORT/TOPIC.")
  private String location = "";

  @Option(names = "--greedy", description = "Evaluate the policy without its exploration.")
  private boolean greedy;

  @Mixin private RangeOptions range = new RangeOptions();
  @Mixin private FormatOption format = new FormatOption();
  @Mixin private EncodingOption encoding = new EncodingOption();
  @Mixin private KafkaOptions kafka = new KafkaOptions();

  @Override
  void run() {
    LearnerConfig config =
        format.readConfig(configFile, TransitionSource.findPath(location), encoding.toCharset());
    OffPolicyEvaluation.Result result;
    try (ScriptRunner scriptRunner = ClientFactory.createScriptRunner(config)) {
      Optional<Policy> targetPolicy =
          policy.equals(UNIFORM) ? Optional.empty() : Optional.of(loadPolicy(config, scriptRunner));
      result =
          new OffPolicyEvaluation(config, targetPolicy, !greedy)
              .estimateValue(location, range.toRange(), encoding.toCharset(), kafka);
    }
    if (result.invalidSteps() + result.undecodableRecords() > 0) {
      getErrorWriter()
          .println(
              "skipped "
                  + result.invalidSteps()
                  + " invalid steps and "
                  + result.undecodableRecords()
                  + " undecodable records");
    }
    if (result.purgedSteps() > 0) {
      getErrorWriter().printf(Locale.ROOT, "omitted %,d purged steps%n", result.purgedSteps());
    }
    printResult(
        createJson(result.estimator()).put("purged", result.purgedSteps()),
        formatTable(result.estimator()));
  }

  private Policy loadPolicy(LearnerConfig config, ScriptRunner scriptRunner) {
    return findLiveLocation(config)
        .map(live -> new Policy(new PolicyResolver(live).readLatest(), scriptRunner))
        .orElseGet(
            () -> Policy.load(RunDirectory.resolvePolicyFile(Path.of(policy)), scriptRunner));
  }

  /** Returns the job that has the policy's latest weights, or empty if they are in a file. */
  private Optional<PolicyLocation> findLiveLocation(LearnerConfig config) {
    Path path = Path.of(policy);
    if (policy.equals(LATEST) && !Files.exists(path)) {
      return Optional.of(
          new PolicyLocation(
              config.general().policy(),
              Optional.of(config),
              Optional.empty(),
              this::resolveSourceTopics));
    }
    return Optional.of(new RunDirectory(path))
        .filter(run -> Files.isDirectory(path) && run.isLocked())
        .map(run ->
            new PolicyLocation(
                run.readConfig().policy(),
                Optional.empty(),
                Optional.of(run),
                () -> run.resolveLiveTopics(kafka)));
  }

  private Topics resolveSourceTopics() {
    return TransitionSource.parse(location, kafka)
        .flatMap(source ->
            source
                .findTopics()
                .or(() -> source.runDirectory().map(run -> run.resolveLiveTopics(kafka))))
        .orElseThrow(() ->
            new InputException(
                "the policy \"latest\" needs an active run or a topic as --from, not " + location));
  }

  private static ObjectNode createJson(OffPolicyEstimator estimator) {
    ObjectNode json =
        JsonNodeFactory.instance.objectNode().put("decisions", estimator.getDecisionCount());
    putEstimate(json.putObject("ips"), estimator.estimateIps());
    putEstimate(json.putObject("snips"), estimator.estimateSnips());
    putEstimate(json.putObject("dr"), estimator.estimateDoublyRobust());
    putEstimate(json.putObject("logging"), estimator.estimateLoggingPolicy());
    return json.put("effective_sample_size", estimator.getEffectiveSampleSize())
        .put("poor_overlap", estimator.diagnosePoorOverlap().orElse(null));
  }

  private static void putEstimate(ObjectNode json, Estimate estimate) {
    if (Double.isNaN(estimate.value())) {
      json.putNull("value").putNull("low").putNull("high");
    } else {
      json.put("value", estimate.value()).put("low", estimate.low()).put("high", estimate.high());
    }
  }

  private static String formatTable(OffPolicyEstimator estimator) {
    StringJoiner lines =
        new StringJoiner(System.lineSeparator())
            .add(
                String.format(
                    Locale.ROOT,
                    "%,d decisions, with an effective sample size of %,.1f",
                    estimator.getDecisionCount(),
                    estimator.getEffectiveSampleSize()))
            .add(String.format(Locale.ROOT, "%-15s %12s   95%% interval", "", "value"))
            .add(formatRow("IPS", estimator.estimateIps()))
            .add(formatRow("SNIPS", estimator.estimateSnips()))
            .add(formatRow("doubly robust", estimator.estimateDoublyRobust()))
            .add(formatRow("logging policy", estimator.estimateLoggingPolicy()));
    estimator
        .diagnosePoorOverlap()
        .ifPresent(reason -> lines.add("overlap is too poor for a reliable estimate: " + reason));
    return lines.toString();
  }

  private static String formatRow(String name, Estimate estimate) {
    return Double.isNaN(estimate.value())
        ? String.format(Locale.ROOT, "%-15s %12s", name, "-")
        : String.format(
            Locale.ROOT,
            "%-15s %12.6g   %.3g to %.3g",
            name,
            estimate.value(),
            estimate.low(),
            estimate.high());
  }
}
