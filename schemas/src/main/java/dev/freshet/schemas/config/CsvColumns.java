package dev.freshet.schemas.config;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/**
 * The {@code columns} section: the header names in a CSV file of decisions. Feature columns use the
 * names of the observation's sub-spaces.
 */
public record CsvColumns(
    String action,
    String reward,
    @Nullable String probability,
    @Nullable String id,
    @Nullable String allowed)
    implements Serializable {
  static CsvColumns read(Section section) {
    return new CsvColumns(
        section.get("action", Setting.TEXT),
        section.get("reward", Setting.TEXT),
        section.find("probability", Setting.TEXT).orElse(null),
        section.find("id", Setting.TEXT).orElse(null),
        section.find("allowed", Setting.TEXT).orElse(null));
  }
}
