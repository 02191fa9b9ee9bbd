package dev.freshet.cli;

import dev.freshet.cli.commands.ActCommand;
import dev.freshet.cli.commands.ControlCommand;
import dev.freshet.cli.commands.DashboardCommand;
import dev.freshet.cli.commands.DeadLettersCommand;
import dev.freshet.cli.commands.DoctorCommand;
import dev.freshet.cli.commands.EstimateCommand;
import dev.freshet.cli.commands.EvaluateCommand;
import dev.freshet.cli.commands.ExportCommand;
import dev.freshet.cli.commands.ImportCommand;
import dev.freshet.cli.commands.InspectCommand;
import dev.freshet.cli.commands.ReplayCommand;
import dev.freshet.cli.commands.ReportCommand;
import dev.freshet.cli.commands.SavesCommand;
import dev.freshet.cli.commands.ServeCommand;
import dev.freshet.cli.commands.StatusCommand;
import dev.freshet.cli.commands.SubmitCommand;
import dev.freshet.cli.commands.SweepCommand;
import dev.freshet.cli.commands.TrainCommand;
import dev.freshet.client.FailureException;
import dev.freshet.runtime.RunCancelledException;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.nio.file.Path;
import java.util.List;
import org.apache.flink.util.ExceptionUtils;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;

/** The command line. Results go to stdout, and progress and errors to stderr. */
@Command(
    name = "freshet",
    description = "Online reinforcement learning on Apache Kafka and Apache Flink.",
    versionProvider = Freshet.Version.class,
    mixinStandardHelpOptions = true,
    sortOptions = false,
    scope = CommandLine.ScopeType.INHERIT,
    exitCodeListHeading = "%nExit codes:%n",
    exitCodeList = {"0:done", "1:failed", "2:bad usage or input"})
public final class Freshet {
  private static final List<Class<?>> COMMANDS =
      List.of(
          TrainCommand.class,
          ReplayCommand.class,
          SweepCommand.class,
          SubmitCommand.class,
          ActCommand.class,
          ServeCommand.class,
          EvaluateCommand.class,
          EstimateCommand.class,
          InspectCommand.class,
          ImportCommand.class,
          ExportCommand.class,
          StatusCommand.class,
          DashboardCommand.class,
          ReportCommand.class,
          ControlCommand.class,
          SavesCommand.class,
          DeadLettersCommand.class,
          DoctorCommand.class,
          CommandLine.HelpCommand.class);

  private Freshet() {}

  public static void main(String[] arguments) {
    HeapTrimmer.startDaemon();
    System.exit(createCommandLine(arguments).execute(arguments));
  }

  /**
   * Creates the parser for {@code arguments}. Only the commands that they name are fully
   * initialized, because reflecting on every command's options takes longer than starting the JVM.
   */
  static CommandLine createCommandLine(String... arguments) {
    CommandLine root = new CommandLine(new Freshet());
    for (Class<?> type : COMMANDS) {
      Command annotation = type.getAnnotation(Command.class);
      root.addSubcommand(
          annotation.name(),
          List.of(arguments).contains(annotation.name()) ? type : createSummarySpec(annotation));
    }
    return root.setExpandAtFiles(false)
        .registerConverter(RunDirectory.class, text -> new RunDirectory(Path.of(text)))
        .setParameterExceptionHandler(Freshet::handleUsageError)
        .setExecutionExceptionHandler((error, command, parsed) -> handleFailure(error, command));
  }

  private static CommandSpec createSummarySpec(Command annotation) {
    CommandSpec spec = CommandSpec.create();
    spec.usageMessage().header(annotation.header()).description(annotation.description());
    return spec;
  }

  private static int handleUsageError(CommandLine.ParameterException error, String[] arguments) {
    CommandLine command = error.getCommandLine();
    if (arguments.length == 0) {
      command.usage(command.getErr());
    } else {
      command
          .getErr()
          .println(
              "freshet: "
                  + error.getMessage()
                  + "; see \""
                  + command.getCommandSpec().qualifiedName()
                  + " --help\"");
      CommandLine.UnmatchedArgumentException.printSuggestions(error, command.getErr());
    }
    return CommandLine.ExitCode.USAGE;
  }

  private static int handleFailure(Exception thrown, CommandLine command) {
    Throwable error = ExceptionUtils.stripExecutionException(thrown);
    if (error instanceof InputException) {
      printError(command, "invalid_input", String.valueOf(error.getMessage()));
      return CommandLine.ExitCode.USAGE;
    }
    LoggerFactory.getLogger(Freshet.class).error("the command failed", error);
    printError(
        command,
        error instanceof RunCancelledException ? "cancelled" : "failed",
        (error instanceof FailureException ? error.getMessage() : error)
            + LoggingSetup.getLogPath().map(path -> " (the log is " + path + ")").orElse(""));
    return CommandLine.ExitCode.SOFTWARE;
  }

  private static void printError(CommandLine command, String eventType, String message) {
    if (command.getParseResult().hasMatchedOption("--supervised")) {
      command.getOut().println(EventPrinter.createEvent(eventType).put("message", message));
    } else {
      command.getErr().println("freshet: " + message);
    }
  }

  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"freshet " + Freshet.class.getPackage().getImplementationVersion()};
    }
  }
}
