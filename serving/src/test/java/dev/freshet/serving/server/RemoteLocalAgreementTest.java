package dev.freshet.serving.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.policy.Predictor;
import dev.freshet.serving.RemotePolicy;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.assertj.core.data.Offset;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class RemoteLocalAgreementTest {
  private static final Offset<Float> TOLERANCE = within(1e-4f);

  @JsonIgnoreProperties(ignoreUnknown = true)
  record Row(float[] obs) {}

  private static float[][] readObservations(String name) throws IOException {
    return Stream.of(
            new ObjectMapper()
                .readValue(
                    ServerFixture.GOLDEN_DIRECTORY.resolve(name + ".json").toFile(), Row[].class))
        .map(Row::obs)
        .toArray(float[][]::new);
  }

  static Stream<String> kinds() {
    return Stream.of(ServerFixture.GOLDEN_DIRECTORY.toFile().list())
        .filter(file -> file.endsWith(".json"))
        .map(file -> file.replace(".json", ""));
  }

  @ParameterizedTest
  @MethodSource("kinds")
  void remotePredictionsMatchLocalPredictions(String name) throws Exception {
    float[][] observations = readObservations(name);
    try (ServerFixture fixture =
            new ServerFixture(
                ServerFixture.readGoldenPolicy(name), 32, ServerFixture.LONG_DEADLINE, 1024);
        ScriptRunner runner = new ScriptRunner(ServerFixture.GOLDEN_DIRECTORY.resolve("eye.pt"))) {
      Policy local = new Policy(ServerFixture.readGoldenPolicy(name), runner);
      RemotePolicy remote = fixture.connectClient();
      assertThat(remote.metadata()).isEqualTo(local.metadata());

      float[][] states = local.predict(observations).states();
      Predictor.Prediction actual = remote.predict(observations, states);
      Predictor.Prediction expected = local.predict(observations, states);
      for (int row = 0; row < observations.length; row++) {
        assertThat(actual.outputs()[row]).containsExactly(expected.outputs()[row], TOLERANCE);
        assertThat(actual.states()[row]).containsExactly(expected.states()[row], TOLERANCE);
        assertThat(remote.decide(observations[row], new float[0], false).action().values())
            .containsExactly(new Ensemble().act(local, observations[row]).values(), TOLERANCE);
      }
      assertThat(runEpisode(remote, observations))
          .containsExactly(runEpisode(local, observations), TOLERANCE);
    }
  }

  private static float[] runEpisode(Predictor policy, float[][] observations) {
    Ensemble ensemble = new Ensemble();
    RandomGenerator random = new SplittableRandom(0);
    FloatBuffer results =
        FloatBuffer.allocate(observations.length * (policy.spaces().action().width() + 1));
    for (float[] observation : observations) {
      Action action = ensemble.explore(policy, observation, random);
      results.put(action.values()).put(action.logProb());
    }
    return results.array();
  }

  @ParameterizedTest
  @ValueSource(strings = {"dqn", "bc-discrete", "alphazero"})
  void returnsSampledActionWithFullDistribution(String name) throws Exception {
    float[] observation = readObservations(name)[2];
    try (ServerFixture fixture =
        new ServerFixture(
            ServerFixture.readGoldenPolicy(name), 32, ServerFixture.LONG_DEADLINE, 1024)) {
      RemotePolicy remote = fixture.connectClient();
      float[] probabilities = remote.decide(observation, new float[0], true).probabilities();
      float[] frequencies = new float[probabilities.length];
      for (int sample = 0; sample < 3000; sample++) {
        Action action = remote.decide(observation, new float[0], true).action();
        assertThat(Math.exp(action.logProb()))
            .isCloseTo(probabilities[action.index()], within(1e-5));
        frequencies[action.index()] += 1 / 3000f;
      }
      assertThat(frequencies).containsExactly(probabilities, within(0.06f));
    }
  }

  @Test
  void returnsGameValueAndZeroProbabilityForIllegalMoves() throws Exception {
    float[] observation = readObservations("alphazero")[0];
    try (ServerFixture fixture =
        new ServerFixture(
            ServerFixture.readGoldenPolicy("alphazero"), 32, ServerFixture.LONG_DEADLINE, 1024)) {
      RemotePolicy.Decision decision =
          fixture.connectClient().decide(observation, new float[0], true);
      assertThat(decision.value().orElseThrow())
          .isCloseTo(
              Math.tanh(
                  new Policy(ServerFixture.readGoldenPolicy("alphazero")).outputs(observation)[2]),
              within(1e-5));
      assertThat(decision.probabilities()).containsExactly(0, 1);
    }
  }
}
