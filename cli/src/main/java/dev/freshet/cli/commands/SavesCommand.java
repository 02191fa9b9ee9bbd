package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.cli.options.JobOptions;
import dev.freshet.client.FailureException;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.schemas.wire.SavedVersion;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.StringJoiner;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "saves", description = "List a live job's saved versions.")
public final class SavesCommand extends BaseCommand {
  @Mixin private JobOptions job = new JobOptions();

  @Override
  void run() {
    LearnerStatus status = LearnerStatus.readOnce(job.resolveTopics(), job.resolvePolicy());
    List<SavedVersion> savedVersions =
        status
            .vitals()
            .orElseThrow(() ->
                new FailureException(
                    "the job is not running; its saved versions are in its saves directory"))
            .getSaves();
    ArrayNode json = JsonNodeFactory.instance.arrayNode();
    StringJoiner text = new StringJoiner(System.lineSeparator()).setEmptyValue("no saves");
    for (SavedVersion savedVersion : savedVersions) {
      boolean pinned = Objects.equals(status.progress().getPinned(), savedVersion.getVersion());
      json.addObject()
          .put("name", savedVersion.getName())
          .put("version", savedVersion.getVersion())
          .put("periodic", savedVersion.getPeriodic())
          .put("pinned", pinned)
          .put("path", savedVersion.getPath());
      text.add(
          String.format(
              Locale.ROOT,
              "%10d  %-16s %-8s  %s",
              savedVersion.getVersion(),
              savedVersion.getName(),
              pinned ? "pinned" : savedVersion.getPeriodic() ? "periodic" : "",
              savedVersion.getPath()));
    }
    printResult(json, text.toString());
  }
}
