package dev.freshet.environments;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.ConfigFile;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EnvironmentsTest {
  private static Config.Env readEnv(String name, String yaml) {
    return Config.Env.read(name, ConfigFile.parse("config", yaml, List.of()));
  }

  @ParameterizedTest
  @ValueSource(ints = {7, 250})
  void timeLimitReplacesBuiltInLimitInEveryEpisode(int timeLimit) {
    try (Environment environment =
        Environments.create(readEnv("Pendulum-v1", "time_limit: " + timeLimit))) {
      for (int episode = 0; episode < 2; episode++) {
        environment.reset(new SplittableRandom(0));
        int stepCount = 1;
        while (!environment.step(new float[] {0}).truncated()) {
          stepCount++;
        }
        assertThat(stepCount).isEqualTo(timeLimit);
      }
    }
  }

  @Test
  void frameStackHoldsOldestFrameFirstAndRestartsWithEachEpisode() {
    try (Environment environment =
        Environments.create(readEnv("MemoryChain-v0", "frame_stack: 3"))) {
      float[] first = environment.reset(new SplittableRandom(0));
      float cue = first[0];
      environment.step(new float[] {0});

      assertThat(environment.spaces().observation()).isEqualTo(new Space.Array(List.of(3, 2)));
      assertThat(environment.step(new float[] {0}).observation())
          .containsExactly(cue, 0, 0, 0.05f, 0, 0.1f);
      assertThat(Arrays.asList(first, environment.reset(new SplittableRandom(0))))
          .allSatisfy(stack -> assertThat(stack).containsExactly(cue, 0, cue, 0, cue, 0));
    }
  }

  @Test
  void wrappersSelectPythonAndHaveOneJsonForm() {
    Config.Env env = readEnv("CartPole-v1", "env_wrappers: [a.B, {ClipReward: {max_reward: 1}}]");

    assertThat(env.wrappers())
        .contains(List.of("{\"a.B\":{}}", "{\"ClipReward\":{\"max_reward\":1}}"));
    assertThat(Environments.requiresPython(env)).isTrue();
    assertThat(Environments.requiresPython(readEnv("CartPole-v1", "env_wrappers: []"))).isFalse();
  }

  @Test
  void rejectsMalformedWrapperAndFrameStackOfGame() {
    assertThatThrownBy(() -> readEnv("CartPole-v1", "env_wrappers: [{ClipReward: 1}]"))
        .hasMessageContaining("NAME or {NAME: {ARGUMENT: VALUE}}");
    assertThatThrownBy(
            () -> Environments.spaces().spaces(readEnv("TicTacToe-v0", "frame_stack: 2"), false))
        .hasMessageContaining("do not apply to the game TicTacToe-v0");
  }
}
