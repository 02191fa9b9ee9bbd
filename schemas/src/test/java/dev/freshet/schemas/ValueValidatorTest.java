package dev.freshet.schemas;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.ChunkValidator;
import java.io.File;
import java.io.IOException;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs the cases that the Python tests also run. */
class ValueValidatorTest {
  record Case(String name, String role, Space space, float[] values, @Nullable String error) {
    boolean isAction() {
      return role.equals("action");
    }

    Spaces getSpaces() {
      Space other = new Space.Discrete(1);
      return isAction() ? new Spaces(other, space) : new Spaces(space, other);
    }

    @Override
    public String toString() {
      return name;
    }
  }

  static Stream<Case> cases() throws IOException {
    return Stream.of(
        new ObjectMapper()
            .readValue(new File("src/test/resources/validation-cases.json"), Case[].class));
  }

  @ParameterizedTest
  @MethodSource("cases")
  void reportsExpectedMessage(Case testCase) {
    ValueValidator validator =
        testCase.isAction()
            ? ValueValidator.forActions(testCase.getSpaces())
            : ValueValidator.forObservations(testCase.getSpaces());
    Throwable error = catchThrowable(() -> validator.validateValue(testCase.values()));
    assertThat(error == null ? null : error.getMessage()).isEqualTo(testCase.error());
    assertThat(validator.isValid(testCase.values())).isEqualTo(testCase.error() == null);
  }

  @ParameterizedTest
  @MethodSource("cases")
  void chunkPathAcceptsSameValues(Case testCase) {
    float[] observation = testCase.isAction() ? new float[1] : testCase.values();
    float[] action = testCase.isAction() ? testCase.values() : new float[1];
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("policy", "actor", "session"),
            testCase.getSpaces(),
            1,
            new ChunkValidator(testCase.getSpaces())::validateChunk);
    Throwable error =
        catchThrowable(() ->
            builder.addStep(
                new ChunkBuilder.Step(observation, action, 0, 0, observation, false, false),
                OptionalLong.of(0)));
    assertThat(error instanceof InputException).isEqualTo(testCase.error() != null);
  }
}
