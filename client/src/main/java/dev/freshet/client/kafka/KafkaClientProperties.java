package dev.freshet.client.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.EnvironmentReferences;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.provider.EnvVarConfigProvider;

/** Loads user-supplied Kafka client properties from a file and from environment variables. */
public final class KafkaClientProperties {
  private static final String VARIABLE_PREFIX = "FRESHET_KAFKA_";
  private static final String CONFIG_FILE_VARIABLE = VARIABLE_PREFIX + "CONFIG";
  private static final int MAX_FILE_BYTES = 1 << 20;

  private static final Pattern SECRET_KEY =
      Pattern.compile(".*(\\.password|\\.secret|\\.passphrase|jaas\\.config|keystore\\.key)");

  private KafkaClientProperties() {}

  /**
   * Reads the properties. A variable such as {@code FRESHET_KAFKA_SASL_MECHANISM} overrides the
   * file's {@code sasl.mechanism}.
   *
   * @param file the properties file; if empty, the file named by {@code FRESHET_KAFKA_CONFIG}, if
   *     any
   * @param environment the environment variables
   */
  public static Map<String, String> read(Optional<Path> file, Map<String, String> environment) {
    Map<String, String> settings = new TreeMap<>();
    file.or(() ->
            Optional.ofNullable(environment.get(CONFIG_FILE_VARIABLE))
                .filter(name -> !name.isEmpty())
                .map(Path::of))
        .map(KafkaClientProperties::loadFile)
        .ifPresent(loaded ->
            loaded.forEach((key, value) -> settings.put(key.toString(), value.toString().strip())));
    environment.forEach((name, value) -> {
      if (name.startsWith(VARIABLE_PREFIX) && !name.equals(CONFIG_FILE_VARIABLE)) {
        settings.put(
            name.substring(VARIABLE_PREFIX.length()).toLowerCase(Locale.ROOT).replace('_', '.'),
            value.strip());
      }
    });
    return settings;
  }

  /** Returns the keys of the secrets that {@code settings} holds as values, not as references. */
  public static List<String> listLiteralSecrets(Map<String, String> settings) {
    return settings.entrySet().stream()
        .filter(entry ->
            SECRET_KEY.matcher(entry.getKey()).matches() && !entry.getValue().contains("${"))
        .map(Map.Entry::getKey)
        .sorted()
        .toList();
  }

  /**
   * Replaces each secret that came from a {@code FRESHET_KAFKA_*} variable with a reference to that
   * variable.
   *
   * @param settings the result of {@link #read}
   * @param environment the environment variables
   */
  public static Map<String, String> replaceSecretsWithReferences(
      Map<String, String> settings, Map<String, String> environment) {
    Map<String, String> replaced = new TreeMap<>(settings);
    for (String key : listLiteralSecrets(settings)) {
      String variable = VARIABLE_PREFIX + key.toUpperCase(Locale.ROOT).replace('.', '_');
      String value = environment.get(variable);
      if (value != null && value.strip().equals(settings.get(key))) {
        replaced.put(key, EnvironmentReferences.formatReference(variable));
      }
    }
    return replaced;
  }

  /**
   * Returns the additional properties with which Kafka resolves the references in {@code settings}.
   * Flink's connectors create their own clients, so references must still be in their properties.
   */
  static Map<String, String> getProviderProperties(Map<String, String> settings) {
    String providers = settings.getOrDefault(AbstractConfig.CONFIG_PROVIDERS_CONFIG, "");
    if (settings.values().stream().noneMatch(EnvironmentReferences::containsReference)
        || List.of(providers.split("\\s*,\\s*")).contains("env")) {
      return Map.of();
    }
    return Map.of(
        AbstractConfig.CONFIG_PROVIDERS_CONFIG,
        providers.isEmpty() ? "env" : providers + ",env",
        AbstractConfig.CONFIG_PROVIDERS_CONFIG + ".env.class",
        EnvVarConfigProvider.class.getName());
  }

  private static Properties loadFile(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] bytes = in.readNBytes(MAX_FILE_BYTES + 1);
      String text = new String(bytes, UTF_8).replaceFirst("^\uFEFF", "");
      if (bytes.length > MAX_FILE_BYTES || text.indexOf(0) >= 0) {
        throw new InputException(
            file + ": a Kafka properties file must be UTF-8 text of at most 1 MiB");
      }
      Properties properties = new Properties();
      // Strip whitespace after a trailing backslash, which would break the line continuation.
      properties.load(new StringReader(text.replaceAll("(?m)(?<=\\\\)[ \\t]++$", "")));
      return properties;
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    } catch (IllegalArgumentException e) {
      throw new InputException(
          file + ": malformed Unicode escape; write a literal backslash as two backslashes", e);
    }
  }
}
