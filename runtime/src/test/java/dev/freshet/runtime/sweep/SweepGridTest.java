package dev.freshet.runtime.sweep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.runtime.ConfigLoader;
import dev.freshet.schemas.InputException;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SweepGridTest {
  private static SweepGrid expandGrid(List<Long> seeds, String... axes) {
    return SweepGrid.expand(
        List.of(axes),
        seeds,
        assignments ->
            ConfigLoader.parse(
                "policy: p\nenv: CartPole-v1\nseed: 5\nalgorithm: {name: dqn}",
                assignments.toArray(String[]::new)));
  }

  @Test
  void expandsEveryCombinationWithEverySeed() {
    List<Trial> trials =
        expandGrid(
                List.of(0L, 3L),
                "algorithm.learning_rate=1e-3, 0.5",
                "algorithm.network.hidden=[8,8],[4]")
            .trials();

    assertThat(trials)
        .map(Trial::getName)
        .startsWith("p-0-seed0", "p-0-seed3", "p-1-seed0")
        .hasSize(8);
    Trial sixth = trials.get(5);
    assertThat(sixth.overrides().toString())
        .isEqualTo("{\"algorithm.learning_rate\":0.5,\"algorithm.network.hidden\":[8,8]}");
    assertThat(sixth.config().algorithm().policyNetwork().hidden()).containsExactly(8, 8);
    assertThat(sixth.config().values())
        .containsEntry("algorithm.learning_rate", "0.5")
        .containsEntry("seed", "3");
  }

  @Test
  void usesConfigSeedWithoutSeeds() {
    assertThat(expandGrid(List.of(), "algorithm.name=dqn,ppo").trials())
        .map(Trial::getName)
        .containsExactly("p-0-seed5", "p-1-seed5");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          algorithm.gamma             | expected KEY=VALUE,VALUE
          algorithm.gamma=            | expected KEY=VALUE,VALUE
          =1,2                        | expected KEY=VALUE,VALUE
          algorithm.gamma=0.9,[       | not valid YAML
          algorithm.gamma=0.9,9e-1    | the value 9e-1 is repeated
          algorithm.gamma=0.9,7       | algorithm.gamma=7
          algorithm.gama=0.9          | gama
          seed=1,2                    | use --seeds
          topics.prefix=a,b           | which all trials share
          """)
  void rejectsInvalidAxis(String axis, String expectedMessage) {
    assertThatThrownBy(() -> expandGrid(List.of(), axis))
        .isInstanceOf(InputException.class)
        .hasMessageContaining(expectedMessage);
  }

  @Test
  void rejectsRepeatedSeedsAndTooManyTrials() {
    assertThatThrownBy(() -> expandGrid(List.of(1L, 1L))).hasMessageContaining("expected distinct");
    assertThatThrownBy(
            () -> expandGrid(LongStream.range(0, 129).boxed().toList(), "algorithm.gamma=0.5,0.9"))
        .hasMessageContaining("258 trials; expected at most 256");
  }
}
