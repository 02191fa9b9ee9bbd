package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.client.FailureException;
import dev.freshet.learning.diagnostics.CheckResult;
import dev.freshet.learning.diagnostics.Diagnostics;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;
import picocli.CommandLine.Command;

@Command(name = "doctor", description = "Check Java, the native libraries and the GPUs.")
public final class DoctorCommand extends BaseCommand {
  @Override
  void run() {
    List<CheckResult> results = Diagnostics.runChecks();
    long failureCount = results.stream().filter(result -> !result.hasPassed()).count();
    ObjectNode report = JsonNodeFactory.instance.objectNode().put("passed", failureCount == 0);
    ArrayNode checks = report.putArray("checks");
    StringJoiner text = new StringJoiner(System.lineSeparator());
    for (CheckResult result : results) {
      checks
          .addObject()
          .put("name", result.name())
          .put("passed", result.hasPassed())
          .put("detail", result.detail())
          .put("remedy", result.remedy().orElse(null));
      text.add(
          String.format(
              Locale.ROOT,
              "%-6s  %-22s  %s",
              result.hasPassed() ? "ok" : "FAILED",
              result.name(),
              result.detail()));
      result.remedy().ifPresent(remedy -> text.add("        remedy: " + remedy));
    }
    printResult(report, text.toString());
    if (failureCount > 0) {
      throw new FailureException(failureCount + " of " + results.size() + " checks failed");
    }
  }
}
