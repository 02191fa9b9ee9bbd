package dev.freshet.schemas.config;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class PreviousDefaultTest {
  private static final int NEW_DEFAULT = 2;
  private static final int PREVIOUS_DEFAULT = 1;

  private static Section parse(String yaml) {
    return ConfigFile.parse("config", yaml, List.of());
  }

  private static int readSize(Section root) {
    return root.section("a")
        .getWithPreviousDefault("size", Setting.integer(0, 9), NEW_DEFAULT, PREVIOUS_DEFAULT);
  }

  @Test
  void newRunTakesNewDefault() {
    assertThat(readSize(parse("{}"))).isEqualTo(NEW_DEFAULT);
  }

  @Test
  void storedRunWithoutKeyTakesPreviousDefault() {
    assertThat(readSize(parse("{}").withStoredValues(Map.of()))).isEqualTo(PREVIOUS_DEFAULT);
  }

  @Test
  void storedValueReplacesDefaultButNotExplicitValue() {
    Map<String, String> stored = Map.of("a.size", "7");
    assertThat(readSize(parse("{}").withStoredValues(stored))).isEqualTo(7);
    assertThat(readSize(parse("a: {size: 2}").withStoredValues(stored))).isEqualTo(2);
  }

  @Test
  void explicitYamlOmitsDefaultsAndKeepsInheritedValues() {
    Section newRun = parse("seed: 3");
    for (Section root : List.of(newRun, newRun.withStoredValues(Map.of()))) {
      root.get("seed", Setting.integer(0, 9), 3);
      root.get("threads", Setting.integer(0, 9), 1);
      readSize(root);
      assertThat(ConfigFile.toExplicitYaml(root))
          .isEqualTo(root == newRun ? "seed: 3\na: {}\n" : "seed: 3\na:\n  size: 1\n");
    }
  }
}
