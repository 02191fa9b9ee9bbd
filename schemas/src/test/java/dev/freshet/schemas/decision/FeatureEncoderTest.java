package dev.freshet.schemas.decision;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.Space;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

class FeatureEncoderTest {
  private static final Space SPACE =
      new Space.Parts(new TreeMap<>(Map.of("user", new Space.Discrete(1000, true))));

  private static float hashToBucket(Object value) {
    return FeatureEncoder.encodeObservation(SPACE, Map.of("user", value))[0];
  }

  @Test
  void hashesEquivalentRepresentationsToSameBucket() {
    assertThat(List.of(12_345_678, 12_345_678.0, 12_345_678f, " 12345678.0"))
        .map(FeatureEncoderTest::hashToBucket)
        .containsOnly(hashToBucket("12345678"));
    assertThat(List.of(true, "True", "TRUE"))
        .map(FeatureEncoderTest::hashToBucket)
        .containsOnly(hashToBucket("true"));
    assertThat(hashToBucket("Ann")).isNotEqualTo(hashToBucket("ann"));
  }

  @Test
  void rejectsArrayForHashedFeature() {
    assertThatThrownBy(() -> hashToBucket(new float[1])).hasMessageContaining("cannot be an array");
  }
}
