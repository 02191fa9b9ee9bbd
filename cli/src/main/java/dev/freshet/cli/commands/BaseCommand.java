package dev.freshet.cli.commands;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.cli.EventPrinter;
import dev.freshet.cli.LoggingSetup;
import dev.freshet.cli.StdinWatcher;
import dev.freshet.cli.options.PluginOptions;
import java.io.PrintWriter;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Option;

/** The options and output streams that all commands share. */
abstract class BaseCommand implements Callable<Integer> {
  @CommandLine.Spec CommandLine.Model.@Nullable CommandSpec spec;

  @Option(names = "--json", order = 100, description = "Print the result as JSON.")
  boolean json;

  @CommandLine.Mixin PluginOptions plugins = new PluginOptions();

  @Option(
      names = "--supervised",
      hidden = true,
      description =
          "For the Python package: print events as JSON lines, and stop when stdin has input or is closed.")
  boolean supervised;

  final StdinWatcher stdinWatcher = new StdinWatcher();

  abstract void run() throws Exception;

  @Override
  public final Integer call() throws Exception {
    if (supervised) {
      stdinWatcher.start();
    }
    plugins.validateJars();
    run();
    LoggingSetup.deleteTemporaryFile();
    return CommandLine.ExitCode.OK;
  }

  final PrintWriter getErrorWriter() {
    return requireNonNull(spec).commandLine().getErr();
  }

  final PrintWriter getOutputWriter() {
    return requireNonNull(spec).commandLine().getOut();
  }

  final void printResult(JsonNode data, String text) {
    JsonNode output = supervised ? EventPrinter.createEvent("result").set("result", data) : data;
    getOutputWriter().println(json || supervised ? output.toString() : text);
  }
}
