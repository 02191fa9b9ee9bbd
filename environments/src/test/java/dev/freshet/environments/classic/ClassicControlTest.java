package dev.freshet.environments.classic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.environments.Environment;
import dev.freshet.environments.Environments;
import dev.freshet.schemas.config.Config;
import java.io.IOException;
import java.util.SplittableRandom;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ClassicControlTest {
  /**
   * The reference episodes come from Gymnasium 1.2.3. Acrobot is chaotic, so rounding errors limit
   * its comparison to 50 steps.
   */
  @ParameterizedTest
  @CsvSource({"CartPole-v1, 500", "Pendulum-v1, 200", "MountainCar-v0, 200", "Acrobot-v1, 50"})
  void reproducesGymnasiumEpisodes(String name, int comparedSteps) throws IOException {
    JsonNode episodes =
        new ObjectMapper().readTree(getClass().getResourceAsStream("/reference/" + name + ".json"));
    ClassicControl environment =
        (ClassicControl) Environments.create(new Config.Env(name, Config.Env.NO_ARGUMENTS));
    assertThat(episodes).hasSize(2);
    for (JsonNode episode : episodes) {
      double[] start =
          episode.get("initial_state").valueStream().mapToDouble(JsonNode::doubleValue).toArray();
      assertThat(environment.resetToState(start))
          .containsExactly(toFloatArray(episode.get("initial_obs")), within(1e-6f));
      for (JsonNode expected : episode.get("steps").valueStream().limit(comparedSteps).toList()) {
        Environment.Step step = environment.step(toFloatArray(expected.get("action")));
        assertThat(step.observation())
            .containsExactly(toFloatArray(expected.get("obs")), within(1e-5f));
        assertThat(step.reward()).isCloseTo(expected.get("reward").doubleValue(), within(1e-5));
        assertThat(step.terminated()).isEqualTo(expected.get("terminated").booleanValue());
        assertThat(step.truncated()).isEqualTo(expected.get("truncated").booleanValue());
      }
    }
  }

  /** The reference episodes of these environments never reach the goal. */
  @ParameterizedTest
  @CsvSource({"MountainCar-v0, 1, -1", "Acrobot-v1, 5, 0"})
  void reachesGoalWhenForceFollowsVelocity(String name, int velocityIndex, double lastReward) {
    Environment environment = Environments.create(new Config.Env(name, Config.Env.NO_ARGUMENTS));
    Environment.Step step =
        new Environment.Step(environment.reset(new SplittableRandom(0)), 0, false, false);
    while (!step.endsEpisode()) {
      step = environment.step(new float[] {step.observation()[velocityIndex] < 0 ? 0 : 2});
    }
    assertThat(step.terminated()).isTrue();
    assertThat(step.reward()).isEqualTo(lastReward);
  }

  private static float[] toFloatArray(JsonNode node) {
    return new ObjectMapper()
        .enable(DeserializationFeature.ACCEPT_SINGLE_VALUE_AS_ARRAY)
        .convertValue(node, float[].class);
  }
}
