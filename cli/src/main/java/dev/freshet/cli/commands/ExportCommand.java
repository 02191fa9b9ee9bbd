package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.cli.ProgressPrinter;
import dev.freshet.cli.options.PolicyLocationOptions;
import dev.freshet.cli.options.RangeOptions;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.lerobot.LeRobotWriter;
import dev.freshet.recordings.transfer.RecordingExporter;
import dev.freshet.runtime.storage.PolicyLocation;
import dev.freshet.runtime.storage.PolicyResolver;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.TransitionSource;
import dev.freshet.runtime.transfer.ExportFile;
import dev.freshet.runtime.transfer.StepExporter;
import dev.freshet.schemas.InputException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.function.LongConsumer;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "export",
    description =
        "Write a run's steps to a recording file or a LeRobot dataset, or its weights to a policy file.")
public final class ExportCommand extends BaseCommand {
  /** The value of a {@code --weights} with no argument. It is not a valid name of a saved model. */
  private static final String LATEST = "(latest)";

  private static final String LEROBOT = "lerobot";
  private static final int DEFAULT_FPS = 30;

  @Option(
      names = "--to",
      required = true,
      paramLabel = "PATH",
      description =
          "A .csv, .jsonl, .avro or .parquet file; with --format lerobot a directory; with --weights a .safetensors file; with --module a .pt file.")
  private Path file = Path.of("");

  @Option(
      names = "--format",
      paramLabel = "FORMAT",
      description = "lerobot writes a LeRobot v3.0 dataset. A file's format follows from its name.")
  private Optional<String> format = Optional.empty();

  @Option(
      names = "--fps",
      paramLabel = "N",
      description = "The frame rate of a LeRobot dataset. Default: " + DEFAULT_FPS + ".")
  private Optional<Integer> framesPerSecond = Optional.empty();

  @Option(
      names = "--task",
      paramLabel = "TEXT",
      description = "The task description of a LeRobot dataset. Default: the policy's name.")
  private Optional<String> task = Optional.empty();

  @Option(names = "--force", description = "Replace the file or dataset if it exists.")
  private boolean overwrite;

  @Option(
      names = "--from",
      paramLabel = "SOURCE",
      description = "A run directory, or kafka://HOST:PORT/TOPIC.")
  private Optional<String> sourceLocation = Optional.empty();

  @Option(
      names = "--weights",
      arity = "0..1",
      fallbackValue = LATEST,
      paramLabel = "VERSION",
      description = "Export the weights that actors use, or a saved version by its number or name.")
  private Optional<String> weights = Optional.empty();

  @Option(
      names = "--module",
      description =
          "Export the TorchScript module of the config, which actors need beside the weights.")
  private boolean exportsModule;

  @Mixin private PolicyLocationOptions options = new PolicyLocationOptions();
  @Mixin private RangeOptions range = new RangeOptions();

  @Override
  void run() {
    if (exportsModule && (weights.isPresent() || format.isPresent())) {
      throw new InputException("--module cannot be used with --weights or --format");
    }
    if ((weights.isPresent() || exportsModule) && !range.toRange().isUnbounded()) {
      throw new InputException(
          "--offsets, --since and --until select steps, and cannot be used with --weights or --module");
    }
    if (weights.isPresent() && !file.toString().endsWith(".safetensors")) {
      throw new InputException(file + ": a policy file's name must end in .safetensors");
    }
    validateFormat();
    KafkaOptions kafka = options.job.kafka;
    Optional<RunDirectory> directory =
        sourceLocation.map(Path::of).filter(Files::isDirectory).map(RunDirectory::new);
    Optional<TransitionSource> topic =
        sourceLocation
            .filter(_ -> directory.isEmpty())
            .map(text ->
                TransitionSource.parse(text, kafka)
                    .orElseThrow(() ->
                        new InputException(
                            text + " is neither a run directory nor kafka://HOST:PORT/TOPIC")));
    PolicyLocation location =
        options.resolveLocation(directory, topic.flatMap(TransitionSource::findTopics));
    if (exportsModule) {
      exportModule(location);
    } else if (weights.isPresent()) {
      exportWeights(location, weights.get());
    } else {
      exportSteps(
          location,
          topic
              .or(() ->
                  location
                      .directory()
                      .map(runDirectory -> TransitionSource.forRunDirectory(runDirectory, kafka)))
              .orElseGet(() -> TransitionSource.forTopics(location.getTopics())));
    }
  }

  private boolean isLeRobot() {
    return format.filter(LEROBOT::equalsIgnoreCase).isPresent();
  }

  private void validateFormat() {
    if (isLeRobot() && weights.isPresent()) {
      throw new InputException("--format lerobot writes steps, and cannot be used with --weights");
    }
    if (!isLeRobot() && (framesPerSecond.isPresent() || task.isPresent())) {
      throw new InputException("--fps and --task need --format lerobot");
    }
    if (!isLeRobot() && format.isPresent() && !file.toString().endsWith("." + format.get())) {
      throw new InputException(
          "--format is "
              + InputException.quote(format.get())
              + "; expected lerobot, or the extension of "
              + file);
    }
  }

  private void exportSteps(PolicyLocation location, TransitionSource source) {
    RecordingExporter.Result result;
    try (ProgressPrinter printer = new ProgressPrinter(getErrorWriter())) {
      LongConsumer progress = printer.createStepCounter("written");
      if (isLeRobot()) {
        LeRobotWriter.Options metadata =
            new LeRobotWriter.Options(
                framesPerSecond.orElse(DEFAULT_FPS), task.orElse(location.policy()));
        result =
            StepExporter.exportToLeRobot(
                location, source, range.toRange(), file, metadata, overwrite, progress);
      } else {
        result =
            StepExporter.exportToFile(location, source, range.toRange(), file, overwrite, progress);
      }
    }
    long trimmedRecords = source.countTrimmedRecords();
    if (trimmedRecords > 0) {
      getErrorWriter()
          .printf(
              Locale.ROOT,
              "earlier steps were trimmed: the first %,d records are no longer in the log (log.max_size, or the topic's retention)%n",
              trimmedRecords);
    }
    String skipped =
        result.duplicate() + result.invalid() + result.undecodable() == 0
            ? ""
            : String.format(
                Locale.ROOT,
                ", and skipped %,d duplicate steps, %,d invalid steps and %,d undecodable records",
                result.duplicate(),
                result.invalid(),
                result.undecodable());
    printResult(
        JsonNodeFactory.instance
            .objectNode()
            .put("policy", location.policy())
            .put("path", file.toString())
            .put("steps", result.steps())
            .put("duplicate", result.duplicate())
            .put("invalid", result.invalid())
            .put("purged", result.purged())
            .put("undecodable_records", result.undecodable())
            .put("trimmed_records", trimmedRecords),
        String.format(
            Locale.ROOT,
            "%s: wrote %,d steps to %s%s",
            location.policy(),
            result.steps(),
            file,
            skipped + result.describePurgedSteps()));
  }

  private void exportModule(PolicyLocation location) {
    TorchScriptFile module =
        location
            .findConfig()
            .flatMap(LearnerConfig::getTorchScriptFile)
            .orElseThrow(() ->
                new InputException(
                    "--module needs a --config or a run directory that sets algorithm.network.module"));
    String sha256 =
        ExportFile.write(
            file,
            overwrite,
            out -> {
              out.write(module.readVerified());
              return module.sha256();
            });
    printResult(
        JsonNodeFactory.instance
            .objectNode()
            .put("policy", location.policy())
            .put("path", file.toString())
            .put("sha256", sha256),
        location.policy() + ": wrote its module to " + file);
  }

  private void exportWeights(PolicyLocation location, String versionOrName) {
    PolicyResolver resolver = new PolicyResolver(location);
    PolicyFile policy =
        versionOrName.equals(LATEST) ? resolver.readLatest() : resolver.readVersion(versionOrName);
    long version =
        ExportFile.write(
            file,
            overwrite,
            out -> {
              out.write(policy.encode());
              return policy.description().version();
            });
    printResult(
        JsonNodeFactory.instance
            .objectNode()
            .put("policy", location.policy())
            .put("path", file.toString())
            .put("version", version),
        location.policy() + ": wrote version " + version + " to " + file);
  }
}
