package dev.freshet.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import java.util.stream.Stream;

/**
 * The result of a command that ran in the test JVM, which is much faster than a {@link CliProcess}.
 */
public record CliInvocation(int exitCode, String out, String err) {
  /** Runs a command with {@code --json} to its end. Each argument is converted to one string. */
  public static CliInvocation runInProcess(Object... arguments) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    String[] commandLine =
        Stream.concat(Stream.of(arguments).map(String::valueOf), Stream.of("--json"))
            .toArray(String[]::new);
    int exitCode =
        Freshet.createCommandLine(commandLine)
            .setOut(new PrintWriter(out, true))
            .setErr(new PrintWriter(err, true))
            .execute(commandLine);
    return new CliInvocation(exitCode, out.toString(), err.toString());
  }

  /** Runs a command that must succeed, and returns its result. */
  public static JsonNode runForJson(Object... arguments) throws IOException {
    return runInProcess(arguments).parseJson();
  }

  /** Asserts exit code 0, and parses stdout. */
  public JsonNode parseJson() throws IOException {
    assertThat(exitCode).as(err).isZero();
    return new ObjectMapper().readTree(out);
  }

  /** Asserts exit code 2, an empty stdout and exactly one error line, and returns that line. */
  public String getValidationError() {
    assertThat(exitCode).as(err).isEqualTo(2);
    assertThat(out).isEmpty();
    List<String> lines = err.lines().filter(line -> !line.matches("checking \\S+ steps")).toList();
    assertThat(lines).hasSize(1);
    return lines.get(0);
  }
}
