package dev.freshet.recordings.lerobot;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The contents of {@code meta/info.json}. Each method throws {@link InputException}. */
final class DatasetInfo {
  static final String FILE_NAME = "meta/info.json";
  static final String CURRENT_VERSION = "v3.0";
  static final ObjectMapper MAPPER = new ObjectMapper();
  private static final String LEGACY_VERSION = "v2.1";
  private static final int MAX_FILE_BYTES = 16 << 20;

  /** A Python replacement field, such as {@code {file_index:03d}}. */
  private static final Pattern PLACEHOLDER = Pattern.compile("\\{(\\w+)(?::0(\\d)d)?}");

  private final Path root;
  private final JsonNode json;
  private final Map<String, Feature> features = new LinkedHashMap<>();

  DatasetInfo(Path root) {
    this.root = root;
    try {
      json = MAPPER.readTree(readSmallFile(root.resolve(FILE_NAME)));
    } catch (JsonProcessingException e) {
      throw createError("invalid JSON: " + e.getOriginalMessage());
    }
    if (!isLegacy() && !getText("codebase_version").equals(CURRENT_VERSION)) {
      throw createError(
          "codebase_version is %s; expected %s or %s"
              .formatted(
                  InputException.quote(getText("codebase_version")),
                  LEGACY_VERSION,
                  CURRENT_VERSION));
    }
    json.path("features")
        .properties()
        .forEach(entry -> addFeature(entry.getKey(), entry.getValue()));
  }

  /** Reads a metadata file as UTF-8. */
  static String readSmallFile(Path file) {
    try {
      if (Files.size(file) > MAX_FILE_BYTES) {
        throw new InputException(file + " is larger than " + (MAX_FILE_BYTES >> 20) + " MiB");
      }
      return Files.readString(file);
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    }
  }

  /** Omits text and depth maps. */
  private void addFeature(String key, JsonNode entry) {
    List<Integer> shape = new ArrayList<>();
    entry.path("shape").forEach(size -> shape.add(size.asInt()));
    Feature feature = new Feature(key, entry.path("dtype").asText(), shape);
    boolean isDepthMap =
        entry.findValues("is_depth_map").stream().anyMatch(JsonNode::asBoolean)
            || entry.findValues("video.is_depth_map").stream().anyMatch(JsonNode::asBoolean);
    if (isDepthMap || !(feature.isVisual() || feature.isNumeric())) {
      return;
    }
    if (shape.stream().anyMatch(size -> size < 1) || (feature.isVisual() && shape.size() != 3)) {
      throw createError("feature " + InputException.quote(key) + " has the invalid shape " + shape);
    }
    if (feature.isVisual() && shape.get(0) <= 4 && shape.get(2) > 4) {
      // Some datasets declare the channel axis first.
      Collections.rotate(shape, -1);
    }
    if (feature.isVideo()) {
      shape.set(2, 3);
    }
    features.put(key, new Feature(key, feature.dtype(), List.copyOf(shape)));
  }

  Path getRoot() {
    return root;
  }

  Map<String, Feature> getFeatures() {
    return features;
  }

  /** Returns whether each episode has its own files, as in version 2.1. */
  boolean isLegacy() {
    return getText("codebase_version").equals(LEGACY_VERSION);
  }

  double getFramesPerSecond() {
    double rate = json.path("fps").asDouble();
    if (!(rate > 0 && Double.isFinite(rate))) {
      throw createError("fps must be a positive number");
    }
    return rate;
  }

  long getCount(String key, long min) {
    JsonNode value = json.path(key);
    if (!value.isIntegralNumber() || value.asLong() < min) {
      throw createError(key + " must be an integer of at least " + min);
    }
    return value.asLong();
  }

  private String getText(String key) {
    if (!json.path(key).isTextual()) {
      throw createError(key + " is missing");
    }
    return json.path(key).asText();
  }

  /** Returns the file that the template {@code key}, such as {@code data_path}, names. */
  Path resolveTemplate(String key, Map<String, Object> values) {
    try {
      return resolveFile(formatTemplate(getText(key), values));
    } catch (InputException e) {
      throw createError(key + ": " + e.getMessage());
    }
  }

  static String formatTemplate(String template, Map<String, Object> values) {
    return PLACEHOLDER
        .matcher(template)
        .replaceAll(field -> {
          Object value = values.get(field.group(1));
          if (value == null) {
            throw new InputException("unknown placeholder " + InputException.quote(field.group()));
          }
          int width = field.group(2) == null ? 0 : Integer.parseInt(field.group(2));
          String text = value.toString();
          return Matcher.quoteReplacement("0".repeat(Math.max(0, width - text.length())) + text);
        });
  }

  /**
   * Resolves a path from the dataset's metadata, which must not leave the dataset. Symbolic links
   * are followed, because every file in Hugging Face's cache is one.
   */
  Path resolveFile(String name) {
    try {
      Path relative = Path.of(name).normalize();
      if (relative.isAbsolute() || relative.startsWith("..")) {
        throw new InputException(
            "the path " + InputException.quote(name) + " is outside the dataset");
      }
      return root.resolve(relative);
    } catch (InvalidPathException e) {
      throw new InputException("the path " + InputException.quote(name) + " is invalid", e);
    }
  }

  InputException createError(String description) {
    return new InputException(root.resolve(FILE_NAME) + ": " + description);
  }
}
