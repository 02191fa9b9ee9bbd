package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.cli.options.JobOptions;
import dev.freshet.cli.options.PurgeOptions;
import dev.freshet.client.FailureException;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.PurgeCriteria;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Setting;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Verb;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "control",
    description = "Send a command to a live job, and wait for its response.",
    footerHeading = "%nVerbs:%n",
    footer = {
      "  pause [--collect]  Pause updates. Steps that arrive are stored.",
      "  resume             Undo a pause or a stop.",
      "  train N            Make N more updates, even while paused.",
      "  save [NAME]        Save the current version. \"freshet saves\" lists them.",
      "  drop VERSION       Delete a saved version.",
      "  set KEY=VALUE      Change a setting, such as algorithm.learning_rate=1e-4.",
      "  pin VERSION        Keep actors on a saved version while training continues.",
      "  unpin              Let actors use the latest version again.",
      "  rollback VERSION   Restore a saved version's parameters, as a new version.",
      "    [--purge]        Also purge every step since that save.",
      "  purge CRITERIA     Remove the steps that meet all of --actor, --id, --since",
      "                     and --until, also from later exports and replays.",
      "  promote VERSION    Make the candidate or a saved version the stable one.",
      "  stop               Stop training, end the actors, and take a checkpoint.",
      "A VERSION is the number or name of a saved version."
    })
public final class ControlCommand extends BaseCommand {
  private static final Map<Verb, String> REQUIRED_ARGUMENTS =
      Map.of(
          Verb.TRAIN,
          "N",
          Verb.SET,
          "KEY=VALUE",
          Verb.DROP,
          "VERSION",
          Verb.PIN,
          "VERSION",
          Verb.ROLLBACK,
          "VERSION",
          Verb.PROMOTE,
          "VERSION");
  private static final Set<Verb> INTERNAL_VERBS =
      EnumSet.of(
          Verb.COLLECT,
          Verb.START,
          Verb.FINISH,
          Verb.CHECKPOINT,
          Verb.END,
          Verb.CLAIM,
          Verb.EVALUATE,
          Verb.EVALUATED,
          Verb.ROLLBACK_PURGE);

  @Parameters(index = "0", paramLabel = "VERB", description = "One of the verbs below.")
  private String verbName = "";

  @Parameters(
      index = "1",
      arity = "0..1",
      paramLabel = "ARGUMENT",
      description = "The verb's argument, if it takes one.")
  private String argument = "";

  @Mixin private JobOptions job = new JobOptions();

  @Option(names = "--collect", description = "With pause: simulators keep sending steps.")
  private boolean collect;

  @Option(names = "--purge", description = "With rollback: also purge every step since the save.")
  private boolean purgeOnRollback;

  @Mixin private PurgeOptions purgeOptions = new PurgeOptions();

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      description =
          "The maximum time to wait for the response, such as 10s or 5m (default: ${DEFAULT-VALUE}).")
  private String timeout = "30s";

  @Override
  void run() throws InterruptedException {
    Verb verb = parseVerb();
    Optional<PurgeCriteria> criteria =
        verb == Verb.PURGE ? Optional.of(purgeOptions.toCriteria()) : Optional.empty();
    Duration responseTimeout =
        Setting.parseDuration(timeout)
            .or(() -> Setting.parseDuration(timeout + "s"))
            .orElseThrow(() ->
                new InputException(
                    "--timeout must be a time such as 10s, not " + InputException.quote(timeout)));
    Answer response;
    try (ControlClient control =
        new ControlClient(job.resolveTopics(), job.resolvePolicy(), responseTimeout)) {
      response =
          switch (verb) {
            case PURGE -> control.purgeSteps(criteria.orElseThrow(), responseTimeout);
            case ROLLBACK_PURGE -> control.rollBackAndPurge(argument, responseTimeout);
            default -> control.executeCommand(verb, argument, responseTimeout);
          };
    }
    String message = InputException.stripControlCharacters(response.getMessage());
    if (response.getOutcome() == Outcome.INTERRUPTED) {
      throw new FailureException(verbName + " did not finish: " + message);
    }
    if (response.getOutcome() == Outcome.REFUSED) {
      throw new InputException(verbName + " was rejected: " + message);
    }
    printResult(
        JsonNodeFactory.instance
            .objectNode()
            .put("policy", response.getPolicy())
            .put("version", response.getVersion())
            .put("message", response.getMessage()),
        response.getPolicy()
            + ": "
            + message
            + "; the learner is at version "
            + response.getVersion());
  }

  private Verb parseVerb() {
    List<Verb> verbs =
        Stream.of(Verb.values()).filter(verb -> !INTERNAL_VERBS.contains(verb)).toList();
    Verb verb =
        verbs.stream()
            .filter(candidate -> candidate.name().equalsIgnoreCase(verbName))
            .findFirst()
            .orElseThrow(() ->
                new InputException(
                    InputException.quote(verbName)
                        + " is not one of "
                        + verbs.toString().toLowerCase(Locale.ROOT)));
    if (verb != Verb.SAVE && REQUIRED_ARGUMENTS.containsKey(verb) == argument.isEmpty()) {
      throw new InputException(
          verbName + " takes " + REQUIRED_ARGUMENTS.getOrDefault(verb, "no argument"));
    }
    if (collect && verb != Verb.PAUSE) {
      throw new InputException("--collect can be used only with pause");
    }
    if (purgeOnRollback && verb != Verb.ROLLBACK) {
      throw new InputException("--purge can be used only with rollback");
    }
    if (purgeOptions.hasCriteria() && verb != Verb.PURGE) {
      throw new InputException("--actor, --id, --since and --until can be used only with purge");
    }
    if (purgeOnRollback) {
      return Verb.ROLLBACK_PURGE;
    }
    return collect ? Verb.COLLECT : verb;
  }
}
