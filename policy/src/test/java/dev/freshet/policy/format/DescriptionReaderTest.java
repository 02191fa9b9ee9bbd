package dev.freshet.policy.format;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.FactoredSelector;
import dev.freshet.policy.action.MctsActionSelector;
import dev.freshet.policy.action.MixtureSelector;
import dev.freshet.policy.action.RankingSelector;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.policy.layers.Lstm;
import dev.freshet.schemas.ImageShape;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DescriptionReaderTest {
  private static final List<Space> SPACES =
      List.of(
          new Space.Array(List.of(2, 3)),
          new Space.Integers(List.of(4), ElementType.UINT8),
          new Space.Box(List.of(-0f, 1e-30f), List.of(0.1f, 3e30f)),
          new Space.Box(List.of(Float.NEGATIVE_INFINITY, 1f), List.of(Float.POSITIVE_INFINITY, 1f)),
          new Space.MultiDiscrete(List.of(3, 2)),
          new Space.Discrete(3, true),
          new Space.Parts(Map.of("type", new Space.Discrete(2))));
  private static final List<Layer> LAYERS =
      List.of(
          new Layer.Normalize("\"\\\n\u0001\u00e9", Float.POSITIVE_INFINITY),
          new Layer.Dense("dense", 1, true),
          new Layer.Dueling(),
          new Layer.Softmax(2),
          new Layer.Tanh(),
          new InputLayer.Branches(List.of(new InputLayer.Branch(3, List.of(new Layer.Tanh())))),
          new InputLayer.OneHot(4),
          new InputLayer.Pixels(new ImageShape(1, 16, 32, 3)),
          new InputLayer.Conv("conv", 16, 32, 8, 3, 2, 1),
          new InputLayer.LayerNorm("norm"),
          new InputLayer.Script("digest", List.of(List.of(1, 2), List.of()), 5),
          new Lstm("memory", 6));
  private static final List<ActionSelector> SELECTORS =
      List.of(
          new ActionSelector.EpsilonGreedy(0.1),
          new ActionSelector.EpsilonLadder(0.4, 7),
          new ActionSelector.SquashedGaussian(true),
          new ActionSelector.Categorical(new Ensemble.Settings(2, 0.5)),
          new ActionSelector.Scaled(new Ensemble.Settings(3, 1e-5)),
          new FactoredSelector(
              FactoredSelector.Continuous.CLIPPED_GAUSSIAN, true, new Ensemble.Settings(2, 0.5)),
          new RankingSelector(1, 0.1, 0.05),
          new MixtureSelector(3, 4),
          new MctsActionSelector(10, 0.1, 0.3, 0.25, 2));

  private static PolicyFile.Description createDescription(Space space, ActionSelector selector) {
    return new PolicyFile.Description(
        Long.MAX_VALUE, new Spaces(space, SPACES.getFirst()), LAYERS, selector);
  }

  private static void assertCoversSubtypes(List<?> examples, Class<?> type) {
    assertThat(examples.stream().<Object>map(Object::getClass))
        .containsAll(
            Stream.of(type.getAnnotation(JsonSubTypes.class).value())
                .map(JsonSubTypes.Type::value)
                .toList());
  }

  @Test
  void readsEverySubtypeThatMapperWrites() throws IOException {
    assertCoversSubtypes(SPACES, Space.class);
    assertCoversSubtypes(LAYERS, Layer.class);
    assertCoversSubtypes(SELECTORS, ActionSelector.class);
    for (Space space : SPACES) {
      for (ActionSelector selector : SELECTORS) {
        PolicyFile.Description description = createDescription(space, selector);
        String json =
            PolicyJson.MAPPER.writerWithDefaultPrettyPrinter().writeValueAsString(description);
        assertThat(DescriptionReader.readDescription(json)).isEqualTo(description);
      }
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          "epsilon_greedy" | "new"        | unknown rule type new
          "relu"           | "new"        | unknown properties [new]
          "rule"           | "new"        | property rule is missing
          "relu":true      | "relu":"yes" | expected true or false
          "relu":true      | "relu":yes   | Unrecognized token
          [2,3]            | [2,null]     | property shape is missing or has the wrong type
          [2,3]            | [2 3]        | expecting comma
          [2,3]            | [2,]         | expected a valid value
          "dense"          | "\\x"        | Unrecognized character escape
          """)
  void rejectsInvalidJson(String original, String replacement, String expectedMessage)
      throws IOException {
    String json =
        PolicyJson.MAPPER.writeValueAsString(
            createDescription(SPACES.getFirst(), SELECTORS.getFirst()));

    assertThatIOException()
        .isThrownBy(() -> DescriptionReader.readDescription(json.replace(original, replacement)))
        .withMessageContaining(expectedMessage);
  }

  @Test
  void rejectsEveryTruncation() throws IOException {
    String json =
        PolicyJson.MAPPER.writeValueAsString(
            createDescription(SPACES.getFirst(), SELECTORS.getFirst()));
    for (int length = 0; length < json.length(); length++) {
      String truncated = json.substring(0, length);
      assertThatIOException().isThrownBy(() -> DescriptionReader.readDescription(truncated));
    }
  }

  @Test
  void rejectsDeepNesting() {
    assertThatIOException()
        .isThrownBy(() -> DescriptionReader.readDescription("{\"a\":" + "[".repeat(100_000)))
        .withMessageContaining("nested more than");
  }
}
