package dev.freshet.benchmarks.results;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Generates the tables of {@code docs/performance.md}. The text between {@code <!-- results:
 * NAME... -->} and {@code <!-- end -->} is replaced by one table of the named benchmarks' stored
 * results. If none of them has a stored result, the text is retained.
 */
public record PerformancePage(Path projectRoot) {
  private static final Pattern BLOCK =
      Pattern.compile("(<!-- results: ([^>]+) -->\n).*?(<!-- end -->)", Pattern.DOTALL);

  public Path getFile() {
    return projectRoot.resolve("docs/performance.md");
  }

  /** Returns the names of the benchmarks that have a table. */
  public List<String> listBenchmarkNames() throws IOException {
    return BLOCK
        .matcher(Files.readString(getFile()))
        .results()
        .flatMap(block -> splitNames(block.group(2)).stream())
        .toList();
  }

  /** Returns the page's text with its tables regenerated. */
  public String generateText() throws IOException {
    Matcher block = BLOCK.matcher(Files.readString(getFile()));
    StringBuilder text = new StringBuilder();
    while (block.find()) {
      List<BenchmarkResult> results = new ArrayList<>();
      for (String name : splitNames(block.group(2))) {
        BenchmarkResult.find(projectRoot, name).ifPresent(results::add);
      }
      if (!results.isEmpty()) {
        String table = "\n" + ResultTable.formatResults(results) + "\n";
        block.appendReplacement(text, "$1" + Matcher.quoteReplacement(table) + "$3");
      }
    }
    return block.appendTail(text).toString();
  }

  public void rewriteTables() throws IOException {
    Files.writeString(getFile(), generateText());
  }

  private static List<String> splitNames(String names) {
    return List.of(names.split(" ", -1));
  }
}
