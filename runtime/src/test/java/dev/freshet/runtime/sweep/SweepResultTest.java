package dev.freshet.runtime.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.sweep.SweepResult.TrialResult;
import dev.freshet.runtime.sweep.SweepState.Status;
import dev.freshet.runtime.sweep.SweepState.TrialState;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class SweepResultTest {
  private static TrialResult createTrial(
      String setting, Status status, String metric, Double score) {
    return new TrialResult(
        new TrialState(
            setting,
            JsonNodeFactory.instance.objectNode().put("key", setting),
            0,
            status,
            status == Status.ELIMINATED ? 0 : 1,
            null),
        Optional.of(JsonNodeFactory.instance.objectNode().put(metric, score)));
  }

  private static JsonNode rankSettings(TrialResult... trials) {
    return new SweepResult(new RunDirectory(Path.of("sweep")), List.of(trials))
        .toJson()
        .get("settings");
  }

  @Test
  void ranksFinishedSettingsByMeanAndAboveAllOthers() {
    JsonNode settings =
        rankSettings(
            createTrial("eliminated", Status.ELIMINATED, "mean_return", 99.0),
            createTrial("failed", Status.FINISHED, "mean_return", 50.0),
            createTrial("failed", Status.FAILED, "mean_return", null),
            createTrial("unscored", Status.FINISHED, "mean_return", null),
            createTrial("worse", Status.FINISHED, "mean_return", -1.0),
            createTrial("worse", Status.FINISHED, "mean_return", -9.0),
            createTrial("worse", Status.FINISHED, "mean_return", -5.0),
            createTrial("better", Status.FINISHED, "mean_return", -4.0));

    assertThat(settings.findValuesAsText("key"))
        .containsExactly("better", "worse", "unscored", "failed", "eliminated");
    assertThat(settings.at("/1/mean").asDouble()).isEqualTo(-5);
    assertThat(settings.at("/1/std").asDouble()).isEqualTo(4);
    assertThat(settings.at("/0/std").isNull()).isTrue();
  }

  @Test
  void prefersLowerValidationLoss() {
    JsonNode settings =
        rankSettings(
            createTrial("high", Status.FINISHED, "validation_loss", 2.0),
            createTrial("low", Status.FINISHED, "validation_loss", 1.0));

    assertThat(settings.findValuesAsText("key")).containsExactly("low", "high");
  }
}
