package dev.freshet.schemas.config;

import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * The {@code dataset} section: how a dataset's contents become steps.
 *
 * @param observations the keys of the observation parts to read; empty for the default parts
 * @param imageSize the height and width to which images are resized; empty to keep their size
 * @param fields by field name, such as {@code obs}, the columns or arrays that hold the field
 * @param algorithm the lowercase {@code algorithm.name}, which decides the fields that a dataset
 *     must have; empty if unknown
 * @param format one of {@link #FORMATS}, or empty if the name of a file gives its format
 */
public record DatasetSettings(
    List<String> observations,
    List<Integer> imageSize,
    Map<String, List<String>> fields,
    String algorithm,
    String format)
    implements Serializable {
  public static final String KEY = "dataset";
  public static final DatasetSettings DEFAULT =
      new DatasetSettings(List.of(), List.of(), Map.of(), "");

  /** The formats of Vowpal Wabbit's logs, whose file names are arbitrary. */
  public static final List<String> FORMATS = List.of("vw", "dsjson");

  private static final List<String> FIELD_NAMES =
      List.of("episode", "obs", "action", "reward", "next_obs", "terminated", "truncated");

  public DatasetSettings(
      List<String> observations,
      List<Integer> imageSize,
      Map<String, List<String>> fields,
      String algorithm) {
    this(observations, imageSize, fields, algorithm, "");
  }

  /** Returns the settings that read the same steps, but validate them for {@code newAlgorithm}. */
  public DatasetSettings withAlgorithm(String newAlgorithm) {
    return new DatasetSettings(observations, imageSize, fields, newAlgorithm, format);
  }

  /** Reads the section from the top-level section {@code root}. */
  public static DatasetSettings read(Section root) {
    String algorithm =
        root.section("algorithm").find("name", Setting.TEXT).orElse("").toLowerCase(Locale.ROOT);
    if (!root.has(KEY)) {
      return DEFAULT.withAlgorithm(algorithm);
    }
    Section section = root.section(KEY);
    List<String> observations =
        section.find("observations", Setting.TEXT.oneOrMore(64)).orElse(List.of());
    List<Integer> imageSize =
        section.find("image_size", Setting.integer(1, 4096).list(2)).orElse(List.of());
    if (section.has("image_size") && imageSize.size() != 2) {
      throw section.error("image_size", "must be [HEIGHT, WIDTH], not " + imageSize);
    }
    Map<String, List<String>> fields = new HashMap<>();
    if (section.has("fields")) {
      for (String name : FIELD_NAMES) {
        section
            .section("fields")
            .find(name, Setting.TEXT.oneOrMore(4096))
            .ifPresent(columns -> fields.put(name, columns));
      }
    }
    return new DatasetSettings(
        observations,
        imageSize,
        Map.copyOf(fields),
        algorithm,
        section.find("format", Setting.oneOf(FORMATS)).orElse(""));
  }
}
