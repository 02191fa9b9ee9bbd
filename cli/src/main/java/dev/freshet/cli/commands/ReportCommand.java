package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.runtime.monitor.HtmlReport;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "report", description = "Plot runs on shared charts, in one HTML file.")
public final class ReportCommand extends BaseCommand {
  @Parameters(arity = "1..*", paramLabel = "RUN", description = "Run directories, finished or not.")
  private List<RunDirectory> directories = new ArrayList<>();

  @Option(
      names = {"--out", "--to"},
      paramLabel = "FILE",
      description = "The output file (default: ${DEFAULT-VALUE}).")
  private Path outputFile = Path.of("report.html");

  @Mixin private KafkaOptions kafka = new KafkaOptions();

  @Override
  void run() {
    if (Files.exists(outputFile) && !outputFile.toString().matches("(?i).*\\.html?")) {
      throw new InputException(
          outputFile + " exists and is not an .html file; choose another --out");
    }
    HtmlReport.writeReport(directories, kafka, outputFile);
    printResult(
        JsonNodeFactory.instance.objectNode().put("report", outputFile.toString()),
        outputFile.toString());
  }
}
