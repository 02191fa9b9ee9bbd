package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.freshet.learning.algorithms.Algorithms;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Checks the tables of {@code docs/configuration.md} against the keys and defaults in the code. */
class ConfigReferenceTest {
  /** Keys whose children are documented on other pages or in other tables. */
  private static final Set<String> DOCUMENTED_ELSEWHERE =
      Set.of(
          "observation",
          "action",
          "join",
          "source",
          "columns",
          "dataset.fields",
          "env_args",
          "algorithm.network.module");

  private static final String VALUE_PATTERN = "(\\d[\\d.,]*\\d|\\d|true|false|`\\w+`|\\[[\\d, ]*])";

  /** One key's default, in a column that is headed by an algorithm or by "Default". */
  private record Cell(String key, String column, String text) {
    Optional<String> getDefaultFor(String algorithm) {
      if (!column.equals("default") && !column.equals(algorithm)) {
        return Optional.empty();
      }
      String algorithmDefault =
          "(?i)" + VALUE_PATTERN + " for (?:\\w+ and (?:the )?)?" + algorithm + "\\b.*";
      String others = "(?:\\S+ for [\\w ]+, )+else ";
      return findValue(algorithmDefault)
          .or(() -> findValue("^(?:" + others + ")?" + VALUE_PATTERN + "$"));
    }

    private Optional<String> findValue(String regex) {
      return Optional.of(Pattern.compile(regex).matcher(text))
          .filter(Matcher::find)
          .map(found -> found.group(1).replace("`", "").replaceAll(",(?=\\d)", ""));
    }
  }

  @Test
  void documentsExactlyTheSupportedKeys() throws IOException {
    assertThat(readCells().stream().map(Cell::key).distinct())
        .containsExactlyInAnyOrderElementsOf(
            Algorithms.getNames().stream().flatMap(name -> listKeys(name, "")).distinct().toList());
  }

  @Test
  void documentedDefaultsMatchActualDefaults() throws IOException {
    int checked = 0;
    for (String algorithm : Algorithms.getNames()) {
      LearnerConfig defaults = createConfig(algorithm);
      for (Cell cell : readCells()) {
        Optional<String> value = cell.getDefaultFor(algorithm);
        if (value.isPresent() && defaults.values().containsKey(cell.key())) {
          assertThat(createConfig(algorithm, cell.key() + "=" + value.get()).values())
              .as("%s of %s", cell.key(), algorithm)
              .isEqualTo(defaults.values());
          checked++;
        }
      }
    }
    assertThat(checked).isGreaterThan(250);
  }

  private static LearnerConfig createConfig(String algorithm, String... overrides) {
    String image = "{shape: [16, 16, 3], dtype: uint8}";
    String spaces =
        switch (algorithm) {
          case "alphazero" ->
              "observation: {board: {shape: [3]}, legal: {shape: [2], dtype: uint8}}, action: {move: {discrete: 2}, probabilities: {low: [0, 0], high: [1, 1]}}";
          case "sac" ->
              "observation: "
                  + image
                  + ", action: {arm: {low: [-1], high: [1]}, grip: {discrete: 2}}";
          default -> "observation: " + image + ", action: {discrete: 2}";
        };
    return LearnerConfig.parse(
        "{policy: p, env: any, %s, algorithm: {name: %s}}".formatted(spaces, algorithm), overrides);
  }

  /** Lists the keys recursively, by parsing the error message for an unknown key. */
  private static Stream<String> listKeys(String algorithm, String section) {
    String error =
        catchThrowable(() -> createConfig(algorithm, section + "qqqqqqqq=1")).getMessage();
    Matcher listed = Pattern.compile("the keys are (.*)").matcher(error);
    if (!listed.find()) {
      return Stream.of(section.substring(0, section.length() - 1));
    }
    return Stream.of(listed.group(1).split(", ", -1))
        .map(key -> section + key)
        .flatMap(key ->
            DOCUMENTED_ELSEWHERE.contains(key) ? Stream.of(key) : listKeys(algorithm, key + "."));
  }

  private static List<Cell> readCells() throws IOException {
    List<Cell> cells = new ArrayList<>();
    String section = "";
    List<String> columns = List.of("");
    for (String line : Files.readAllLines(Path.of("../docs/configuration.md"))) {
      if (line.startsWith("## ")) {
        section = line.contains("`") ? line.replaceAll("[#` ]", "") + "." : "";
        columns = List.of("");
      } else if (line.startsWith("| Key ")) {
        columns = splitRow(line.toLowerCase(Locale.ROOT));
      } else if (line.startsWith("| `") && columns.get(0).equals("key")) {
        cells.addAll(parseRow(section, columns, splitRow(line)));
      }
    }
    return cells;
  }

  /**
   * A row may list several keys. A key that starts with a dot is a sibling of the row's first key.
   */
  private static List<Cell> parseRow(String section, List<String> columns, List<String> row) {
    List<Cell> cells = new ArrayList<>();
    String[] names = row.get(0).replace("`", "").split(", ", -1);
    for (int n = 0; n < names.length; n++) {
      String key = names[n].startsWith(".") ? names[0].replaceAll("\\.\\w+$", names[n]) : names[n];
      for (int column = 1; column < row.size() - 1; column++) {
        String[] cellValues = row.get(column).split("[,;] ", -1);
        String text =
            names.length == 1
                ? row.get(column)
                : cellValues.length == names.length ? cellValues[n] : "";
        cells.add(new Cell(section + key, columns.get(column), text));
      }
    }
    return cells;
  }

  private static List<String> splitRow(String line) {
    return Stream.of(line.substring(1, line.length() - 1).split("\\|", -1))
        .map(String::strip)
        .toList();
  }
}
