package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.cli.LoggingSetup;
import dev.freshet.cli.ProgressPrinter;
import dev.freshet.cli.options.EncodingOption;
import dev.freshet.cli.options.FormatOption;
import dev.freshet.cli.options.PolicyLocationOptions;
import dev.freshet.runtime.storage.PolicyLocation;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.transfer.StepImporter;
import java.nio.file.Path;
import java.util.Locale;
import java.util.function.LongConsumer;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
    name = "import",
    description = {
      "Store a recording's steps in a job's topic, or in a run directory for \"freshet train\" to train on.",
      "A file with any validation error stores nothing, and a file that was imported before stores only its new steps."
    })
public final class ImportCommand extends BaseCommand {
  @Parameters(
      paramLabel = "FILE",
      description = "A .csv, .jsonl or .avro file, or a dataset (see docs/datasets.md).")
  private Path file = Path.of("");

  @Mixin private PolicyLocationOptions options = new PolicyLocationOptions();
  @Mixin private FormatOption format = new FormatOption();
  @Mixin private EncodingOption encoding = new EncodingOption();

  @Override
  void run() throws Exception {
    PolicyLocation target = options.resolveImportLocation(file, format, encoding.toCharset());
    StepImporter.Result result;
    try (ProgressPrinter printer = new ProgressPrinter(getErrorWriter())) {
      result = StepImporter.importFile(file, encoding.toCharset(), target, createListener(printer));
    }
    long existingSteps = result.totalSteps() - result.storedSteps();
    printResult(
        JsonNodeFactory.instance
            .objectNode()
            .put("policy", target.policy())
            .put("steps", result.totalSteps())
            .put("stored", result.storedSteps()),
        String.format(
            Locale.ROOT,
            "%s: stored %,d steps%s",
            target.policy(),
            result.storedSteps(),
            existingSteps == 0
                ? ""
                : String.format(Locale.ROOT, "; %,d were already stored", existingSteps)));
  }

  private static StepImporter.Listener createListener(ProgressPrinter printer) {
    LongConsumer validationCounter = printer.createStepCounter("checking");
    LongConsumer storageCounter = printer.createStepCounter("storing");
    return new StepImporter.Listener() {
      @Override
      public void onStepsValidated(long stepCount) {
        validationCounter.accept(stepCount);
      }

      @Override
      public void onWarning(String warning) {
        printer.printWarning(warning);
      }

      @Override
      public void onLockAcquired(RunDirectory directory) {
        LoggingSetup.logToRunDirectory(directory, printer);
      }

      @Override
      public void onStepsStored(long stepCount) {
        storageCounter.accept(stepCount);
      }
    };
  }
}
