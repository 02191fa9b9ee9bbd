package dev.freshet.runtime.storage;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.config.ConfigFile;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * Reads the configs of runs for display, with a placeholder for each value that may be a secret.
 * One instance gives equal values of a key the same placeholder, so that runs remain comparable.
 */
public final class ConfigRedactor {
  private static final Pattern SECRET_KEY =
      Pattern.compile(
          "(?i)passw|passphrase|secret|token(?!s)|credential|auth|(api|[._])key\\b|[._]pin\\b");

  /** Keys below which users name their own arguments, so that any text may be a secret. */
  private static final Pattern ARGUMENT_KEY = Pattern.compile("args\\.|wrappers\\.\\d+\\.");

  private static final Pattern URL_WITH_CREDENTIALS = Pattern.compile(":\\S*@|://.*\\?");

  private final Map<String, Map<JsonNode, String>> placeholdersByKey = new HashMap<>();

  /** Returns the run's values as text, by dotted key. It is empty if there is no config file. */
  public ObjectNode readRedactedConfig(RunDirectory directory) {
    ObjectNode values = JsonNodeFactory.instance.objectNode();
    if (directory.isInitialized()) {
      directory.verifyFile(directory.getConfigFile());
      try {
        flattenValue(
            "",
            new ObjectMapper().readTree(ConfigFile.readAsJson(directory.getConfigFile())),
            values);
      } catch (JsonProcessingException e) {
        throw new IllegalStateException("cannot convert " + directory.getConfigFile(), e);
      }
    }
    return values;
  }

  private void flattenValue(String key, JsonNode value, ObjectNode values) {
    String prefix = key.isEmpty() ? "" : key + ".";
    if (value.isObject() && !value.isEmpty()) {
      value.forEachEntry((name, child) -> flattenValue(prefix + name, child, values));
    } else if (value
        .valueStream()
        .anyMatch(element -> element.isObject() || element.isTextual() || element.isArray())) {
      for (int index = 0; index < value.size(); index++) {
        flattenValue(prefix + index, value.get(index), values);
      }
    } else {
      values.put(key, formatValue(key, value));
    }
  }

  private static String formatPlainValue(JsonNode value) {
    if (value.isArray()) {
      return value.valueStream().map(ConfigRedactor::formatPlainValue).toList().toString();
    }
    if (value.isFloatingPointNumber() && Math.abs(value.asDouble()) < 1) {
      // 0.0005 instead of 5.0E-4.
      return value.decimalValue().stripTrailingZeros().toString();
    }
    return value.isTextual() ? value.asText() : value.toString();
  }

  private String formatValue(String key, JsonNode value) {
    if (key.equals("algorithm.network.module.file")) {
      // Each run stores the path of its own copy, which is not a difference between settings.
      return RunDirectory.MODULE_FILE_NAME;
    }
    String text = formatPlainValue(value);
    boolean mayBeSecret =
        SECRET_KEY.matcher(key).find()
            || (value.isTextual()
                && (ARGUMENT_KEY.matcher(key).find() || URL_WITH_CREDENTIALS.matcher(text).find()));
    if (!mayBeSecret) {
      return text;
    }
    Map<JsonNode, String> placeholders =
        placeholdersByKey.computeIfAbsent(key, _ -> new HashMap<>());
    String nextPlaceholder = "(hidden " + (placeholders.size() + 1) + ")";
    return placeholders.computeIfAbsent(value, _ -> nextPlaceholder);
  }
}
