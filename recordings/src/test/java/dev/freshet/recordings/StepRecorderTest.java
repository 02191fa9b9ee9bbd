package dev.freshet.recordings;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

class StepRecorderTest {
  private final ByteArrayOutputStream out = new ByteArrayOutputStream();
  private final StepRecorder recorder =
      new StepRecorder(
          out,
          RecordingFormat.CSV,
          new Spaces(new Space.Array(List.of(1)), new Space.Discrete(3)),
          false);

  private static ChunkBuilder.Step createStep(float action, double reward, float nextObservation) {
    return new ChunkBuilder.Step(
        new float[1],
        new float[] {action},
        Float.NaN,
        reward,
        new float[] {nextObservation},
        false,
        true);
  }

  @Test
  void rejectsStepsThatTheLearnerWouldReject() {
    assertThatThrownBy(() -> recorder.addStep(createStep(3, 0, 0)))
        .hasMessage("action is 3; expected an integer from 0 to 2");
    assertThatThrownBy(() -> recorder.addStep(createStep(0, 1e39, 0)))
        .hasMessage("reward is Infinity; expected a finite number");
    assertThatThrownBy(() -> recorder.addStep(createStep(0, 0, Float.NaN)))
        .hasMessage("obs[0] is NaN; expected a finite number");
  }

  @Test
  void writesMaskColumnsForMaskedSteps() throws IOException {
    recorder.addStep(createStep(2, 0, 0).withMasks(new int[] {2}, new int[] {1}));
    recorder.flush();
    List<String> lines = out.toString(UTF_8).lines().toList();
    assertThat(lines.getFirst()).endsWith(",allowed,next_allowed");
    assertThat(lines.getLast()).endsWith(",2,1");
  }

  @Test
  void rejectsMaskAfterHeaderWithoutMaskColumns() {
    recorder.addStep(createStep(2, 0, 0));
    assertThatThrownBy(() -> recorder.addStep(createStep(2, 0, 0).withMasks(new int[] {2}, null)))
        .hasMessageContaining("record to a .jsonl or .avro file");
  }
}
