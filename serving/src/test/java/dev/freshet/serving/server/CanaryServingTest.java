package dev.freshet.serving.server;

import static dev.freshet.serving.server.ServerFixture.readGoldenPolicy;
import static dev.freshet.serving.server.ServerFixture.waitUntil;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.client.actor.PredictorSubscription;
import dev.freshet.client.actor.TrialAssignment;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.policy.Policy;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.Trial;
import dev.freshet.policy.format.Canary;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.InputException;
import dev.freshet.serving.RemotePolicy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CanaryServingTest {
  private static final float[][] OBSERVATIONS = {{0, 1, 0}};

  /** A subscription, and the first predictor that it delivered. */
  private record Subscriber(PredictorSubscription subscription, Predictor stable)
      implements AutoCloseable {
    static Subscriber subscribe(ServerFixture fixture) throws Exception {
      CompletableFuture<Predictor> first = new CompletableFuture<>();
      PredictorSubscription subscription =
          RemotePolicy.at(fixture.getAddress()).subscribe("", first::complete);
      return new Subscriber(subscription, first.get(1, TimeUnit.MINUTES));
    }

    @Override
    public void close() {
      subscription.close();
    }
  }

  /** Returns the golden policy {@code name} as {@code version}, with tensors that depend on it. */
  private static PolicyFile createVersion(String name, int version) {
    PolicyFile golden = readGoldenPolicy(name);
    Map<String, Tensor> tensors = new HashMap<>();
    golden
        .tensors()
        .forEach((tensorName, tensor) -> {
          float[] values = tensor.values().clone();
          for (int i = 0; i < values.length; i++) {
            values[i] *= 1 - 0.1f * version;
          }
          tensors.put(tensorName, new Tensor(tensor.shape(), values));
        });
    PolicyFile.Description description = golden.description();
    return new PolicyFile(
        new PolicyFile.Description(
            version, description.spaces(), description.layers(), description.rule()),
        tensors);
  }

  private static PolicyFile createRecord(String name, int trialId, double traffic) {
    return createVersion(name, 1).withCanary(new Canary(trialId, traffic, createVersion(name, 2)));
  }

  private static ServerFixture startServer(PolicyFile file) {
    return new ServerFixture(file, 32, Duration.ofMillis(5), 1024);
  }

  @ParameterizedTest
  @ValueSource(strings = {"dqn", "r2d2", "script"})
  void servesConcurrentRequestsWithTheirOwnVersions(String name) throws Exception {
    try (ServerFixture fixture = startServer(createRecord(name, 7, 0.5));
        Subscriber subscriber = Subscriber.subscribe(fixture);
        ScriptRunner runner = new ScriptRunner(ServerFixture.GOLDEN_DIRECTORY.resolve("eye.pt"))) {
      List<Callable<Void>> episodes = new ArrayList<>();
      for (int index = 0; index < 6; index++) {
        int version = 1 + index % 2;
        Predictor remote = version == 1 ? subscriber.stable() : subscriber.stable().getCandidate(7);
        Policy local = new Policy(createVersion(name, version), runner);
        float[][] observations = new float[1][local.spaces().observation().width()];
        Arrays.fill(observations[0], index < 3 ? 0 : 1);
        episodes.add(() -> assertEpisodeMatches(remote, local, observations));
      }
      for (Future<Void> episode : fixture.executor.invokeAll(episodes)) {
        episode.get();
      }
    }
  }

  private static Void assertEpisodeMatches(Predictor remote, Policy local, float[][] observations) {
    float[][] states = new float[1][local.metadata().stateWidth()];
    for (int step = 0; step < 10; step++) {
      Predictor.Prediction expected = local.predict(observations, states);
      Predictor.Prediction actual = remote.predict(observations, states);
      assertThat(actual.metadata().version()).isEqualTo(local.version());
      assertThat(actual.metadata().trial()).contains(new Trial(7, 0.5));
      assertThat(actual.outputs()[0]).containsExactly(expected.outputs()[0], within(1e-4f));
      assertThat(actual.states()[0]).containsExactly(expected.states()[0], within(1e-4f));
      states = actual.states();
    }
    return null;
  }

  @Test
  void usesStableVersionWithoutMarkIfTrialChangesAfterAssignment() throws Exception {
    try (ServerFixture fixture = startServer(createRecord("dqn", 7, 1));
        Subscriber subscriber = Subscriber.subscribe(fixture)) {
      TrialAssignment assignment = TrialAssignment.assignKey(subscriber.stable().metadata(), "id");
      Predictor candidate = assignment.selectPredictor(subscriber.stable());
      assertThat(assignment.confirmWith(candidate.predict(OBSERVATIONS).metadata()).isCandidate())
          .isTrue();

      for (PolicyFile next :
          List.of(createRecord("dqn", 8, 1), createRecord("dqn", 7, 0), createVersion("dqn", 1))) {
        fixture.server.loadPolicy(next);
        Predictor.Prediction prediction = candidate.predict(OBSERVATIONS);
        assertThat(prediction.metadata().version()).isOne();
        assertThat(prediction.outputs()[0])
            .containsExactly(new Policy(next).outputs(OBSERVATIONS[0]), within(1e-4f));
        assertThat(assignment.confirmWith(prediction.metadata())).isEqualTo(TrialAssignment.NONE);
      }
    }
  }

  @Test
  void announcesFirstTrialToSubscribersButNotToDirectCallers() throws Exception {
    List<Predictor> announced = new CopyOnWriteArrayList<>();
    try (ServerFixture fixture = startServer(createVersion("dqn", 1));
        PredictorSubscription _ =
            RemotePolicy.at(fixture.getAddress()).subscribe("", announced::add)) {
      waitUntil(() -> announced.size() == 1);
      fixture.server.loadPolicy(createRecord("dqn", 7, 1));
      waitUntil(() -> announced.getLast().metadata().hasTrial(7));

      assertThat(announced.getLast().getCandidate(7).predict(OBSERVATIONS).metadata().version())
          .isEqualTo(2);
      assertThat(fixture.connectClient().predict(OBSERVATIONS).metadata())
          .isEqualTo(Policy.validateFile(createVersion("dqn", 1)));
    }
  }

  @Test
  void keepsWeightsIfCandidateHasAnotherArchitecture() throws Exception {
    try (ServerFixture fixture = startServer(createVersion("dqn", 1))) {
      PolicyFile invalid =
          createVersion("dqn", 3).withCanary(new Canary(7, 0.5, createVersion("r2d2", 4)));

      assertThatThrownBy(() -> fixture.server.loadPolicy(invalid))
          .isInstanceOf(InputException.class);
      assertThat(fixture.connectClient().predict(OBSERVATIONS).metadata().version()).isOne();
    }
  }
}
