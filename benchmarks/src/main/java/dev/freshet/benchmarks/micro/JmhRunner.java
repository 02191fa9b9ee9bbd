package dev.freshet.benchmarks.micro;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import java.time.Duration;
import java.util.function.ObjDoubleConsumer;
import java.util.regex.Pattern;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.Options;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Runs a JMH class with the launcher's JVM options. */
final class JmhRunner {
  private static final int WARM_UP_ITERATIONS = 2;

  private JmhRunner() {}

  /**
   * Passes each iteration's score to {@code listener}, with the value of the class's {@code
   * parameter}.
   */
  static void runClass(
      BenchmarkContext context, Class<?> type, String parameter, ObjDoubleConsumer<String> listener)
      throws RunnerException {
    Duration iteration = context.options().getRoundDuration();
    Options options =
        new OptionsBuilder()
            .include(Pattern.quote(type.getName() + "."))
            .jvmArgs(context.getJvmOptionsArgument(), "-Djava.io.tmpdir=" + context.tempDirectory())
            .forks(1)
            .warmupIterations(WARM_UP_ITERATIONS)
            .warmupTime(TimeValue.milliseconds(iteration.toMillis()))
            .measurementIterations(context.options().getRoundCount())
            .measurementTime(TimeValue.milliseconds(iteration.toMillis()))
            .shouldFailOnError(true)
            .verbosity(VerboseMode.SILENT)
            .build();
    for (RunResult run : new Runner(options).run()) {
      run.getAggregatedResult()
          .getIterationResults()
          .forEach(result ->
              listener.accept(
                  run.getParams().getParam(parameter), result.getPrimaryResult().getScore()));
    }
  }
}
