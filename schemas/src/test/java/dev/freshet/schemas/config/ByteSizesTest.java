package dev.freshet.schemas.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ByteSizesTest {
  @ParameterizedTest
  @CsvSource({
    "10GiB, 10737418240, 10GiB",
    "500 mb, 500000000, 500MB",
    "1.5GiB, 1610612736, 1536MiB",
    "1000001B, 1000001, 1000001B"
  })
  void parsesAndFormatsWithoutLoss(String text, long expectedBytes, String expectedText) {
    assertThat(ByteSizes.parseSize(text)).contains(expectedBytes);
    assertThat(ByteSizes.formatExact(expectedBytes)).isEqualTo(expectedText);
  }

  @ParameterizedTest
  @ValueSource(strings = {"10", "-1GB", "1XB", "999kB", "999999999999TB"})
  void rejectsInvalidSize(String text) {
    Section root = ConfigFile.parse("config", "max_size: " + text, List.of());
    assertThatThrownBy(() -> root.get("max_size", Setting.SIZE))
        .hasMessageContaining("must be a size of at least 1MB");
  }
}
