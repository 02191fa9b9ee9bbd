package dev.freshet.schemas;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class SpaceTest {
  static Stream<Arguments> listPersistedForms() {
    return Stream.of(
        arguments(
            new Space.Array(List.of(2, 3)), "{shape: [2, 3]}", "{'type':'array','shape':[2,3]}"),
        arguments(
            new Space.Integers(List.of(4), ElementType.UINT8),
            "{shape: [4], dtype: uint8}",
            "{'type':'integers','shape':[4],'dtype':'UINT8'}"),
        arguments(
            new Space.Box(List.of(-1f, 0f), List.of(1f, 0.5f)),
            "{low: [-1.0, 0.0], high: [1.0, 0.5]}",
            "{'type':'box','low':[-1.0,0.0],'high':[1.0,0.5]}"),
        arguments(
            new Space.Box(
                List.of(Float.NEGATIVE_INFINITY, 1f), List.of(Float.POSITIVE_INFINITY, 1f)),
            "{low: [-Infinity, 1.0], high: [Infinity, 1.0]}",
            "{'type':'box','low':['-Infinity',1.0],'high':['Infinity',1.0]}"),
        arguments(
            new Space.MultiDiscrete(List.of(3, 2)),
            "{multi_discrete: [3, 2]}",
            "{'type':'multi_discrete','counts':[3,2]}"),
        arguments(new Space.Discrete(3), "{discrete: 3}", "{'type':'discrete','count':3}"),
        arguments(
            new Space.Discrete(8, true),
            "{hashed: 8}",
            "{'type':'discrete','count':8,'hashed':true}"),
        arguments(
            new Space.Parts(Map.of("b", new Space.Discrete(2), "a", new Space.Array(List.of()))),
            "{a: {shape: []}, b: {discrete: 2}}",
            "{'type':'parts','parts':{'a':{'type':'array','shape':[]},'b':{'type':'discrete','count':2}}}"));
  }

  /** Checkpoints store {@code toString()}, and policy files store the JSON. */
  @ParameterizedTest
  @MethodSource("listPersistedForms")
  void keepsPersistedTextAndJson(Space space, String expectedText, String singleQuotedJson)
      throws IOException {
    String expectedJson = singleQuotedJson.replace('\'', '"');
    ObjectMapper mapper = new ObjectMapper();

    assertThat(space).hasToString(expectedText);
    assertThat(mapper.writeValueAsString(space)).isEqualTo(expectedJson);
    assertThat(mapper.readValue(expectedJson, Space.class)).isEqualTo(space);
  }

  @Test
  void unboundedBoxAllowsOnlyFiniteValues() {
    Space.Box box = new Space.Box(List.of(0f), List.of(Float.POSITIVE_INFINITY));

    assertThat(box.allows(0, Float.MAX_VALUE)).isTrue();
    assertThat(box.allows(0, Float.POSITIVE_INFINITY)).isFalse();
  }

  @Test
  void rejectsInvertedBoundsAndReportsTheirIndex() {
    assertThatThrownBy(() -> new Space.Box(List.of(0f, 2f), List.of(1f, 1f)))
        .isInstanceOf(InputException.class)
        .hasMessageStartingWith("invalid bounds at index 1: low=2.0, high=1.0");
  }
}
