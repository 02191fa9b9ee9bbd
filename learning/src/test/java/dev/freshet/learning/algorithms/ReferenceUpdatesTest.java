package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.DataType;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.BackendType;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.schemas.state.Snapshot;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Three updates, recorded from Stable-Baselines3 2.7.1 on PyTorch 2.10. */
class ReferenceUpdatesTest {
  private static final String BASE_CONFIG =
      "policy: p\nobservation: {shape: [3]}\nalgorithm: {gamma: 0.9, learning_rate: 0.01, batch_size: 8, network: {hidden: [8, 8]}}";

  @ParameterizedTest
  @EnumSource
  void dqnMatchesStableBaselines3(BackendType backendType) throws IOException {
    assertMatchesReference(
        "dqn",
        LearnerConfig.parse(
            BASE_CONFIG,
            "algorithm.name=dqn",
            "algorithm.double=false",
            "algorithm.loss=huber",
            "action.discrete=2"),
        backendType,
        Map.of(
            "q", getTensorNames("q_net.q_net"), "q_target", getTensorNames("q_net_target.q_net")));
  }

  @ParameterizedTest
  @EnumSource
  void sacMatchesStableBaselines3(BackendType backendType) throws IOException {
    List<String> actor = new ArrayList<>(getTensorNames("actor.latent_pi").subList(0, 4));
    actor.addAll(
        List.of("actor.mu.weight", "actor.log_std.weight", "actor.mu.bias", "actor.log_std.bias"));
    assertMatchesReference(
        "sac",
        LearnerConfig.parse(
            BASE_CONFIG, "algorithm.name=sac", "action={low: [-1, -1], high: [1, 1]}"),
        backendType,
        Map.of(
            "actor", actor,
            "critic0", getTensorNames("critic.qf0"),
            "critic1", getTensorNames("critic.qf1"),
            "critic0_target", getTensorNames("critic_target.qf0"),
            "critic1_target", getTensorNames("critic_target.qf1"),
            "log_temperature", List.of("log_alpha")));
  }

  private static List<String> getTensorNames(String prefix) {
    return Stream.of(".0", ".2", ".4")
        .flatMap(l -> Stream.of(prefix + l + ".weight", prefix + l + ".bias"))
        .toList();
  }

  private void assertMatchesReference(
      String name, LearnerConfig config, BackendType backendType, Map<String, List<String>> tensors)
      throws IOException {
    JsonNode recorded =
        new ObjectMapper()
            .readTree(getClass().getResourceAsStream("/reference/" + name + "-updates.json"));
    try (Trainer trainer = new Trainer(backendType.createBackend(1), 0)) {
      Agent agent = config.algorithm().build(trainer);
      trainer.setLearningRate(config.algorithm().common().schedule().getLearningRate(0));
      Snapshot state = new Snapshot();
      trainer.saveState(state);
      assertThat(state.sections().keySet())
          .filteredOn(section -> section.startsWith("parameters/") && !section.contains("/metric/"))
          .map(section -> section.substring("parameters/".length()))
          .containsExactlyInAnyOrderElementsOf(tensors.keySet());
      tensors.forEach((key, names) ->
          state.writeSection(
              "parameters/" + key,
              1,
              out -> Snapshot.writeFloats(out, readFloats(recorded.get("before"), names))));
      trainer.restoreState(state);

      for (JsonNode batch : recorded.get("batches")) {
        assertThat(trainer.runUpdate(() -> agent.update(createBatch(trainer, batch))))
            .isEqualTo(Trainer.UpdateResult.APPLIED);
      }
      trainer.saveState(state);
      tensors.forEach((key, names) ->
          state.readSection(
              "parameters/" + key,
              1,
              in ->
                  assertThat(Snapshot.readFloats(in))
                      .as(key)
                      .containsExactly(readFloats(recorded.get("after"), names), within(1e-5f))));
    }
  }

  private static Batch createBatch(Trainer trainer, JsonNode batch) {
    Function<String, NDArray> column =
        key -> trainer.constant(readFloats(batch, List.of(key))).reshape(8, -1);

    NDArray actions = column.apply("action");
    return new Batch(
        0,
        new Observations(List.of(column.apply("obs"))),
        batch.has("noise") ? actions : actions.toType(DataType.INT32, false),
        Optional.empty(),
        column.apply("reward").onesLike(),
        column.apply("reward"),
        column.apply("terminated").neg().add(1).mul(0.9f),
        new Observations(List.of(column.apply("next_obs"))),
        column.apply("reward").onesLike(),
        Optional.empty(),
        Optional.empty(),
        Stream.of("next_noise", "noise").filter(batch::has).map(column).toList(),
        new SplittableRandom(0),
        Optional.empty());
  }

  private static float[] readFloats(JsonNode parent, List<String> keys) {
    List<JsonNode> leaves =
        keys.stream().map(parent::get).flatMap(ReferenceUpdatesTest::flattenArrays).toList();
    float[] values = new float[leaves.size()];
    for (int i = 0; i < values.length; i++) {
      values[i] = leaves.get(i).floatValue();
    }
    return values;
  }

  private static Stream<JsonNode> flattenArrays(JsonNode node) {
    return node.isArray()
        ? node.valueStream().flatMap(ReferenceUpdatesTest::flattenArrays)
        : Stream.of(node);
  }
}
