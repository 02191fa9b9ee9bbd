package dev.freshet.recordings.parquet;

import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.recordings.file.StepField;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.DatasetSettings;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Finds the columns of each step field, by {@code dataset.fields} or by their usual names. */
final class ColumnResolver {
  private static final int MAX_LISTED_COLUMNS = 40;
  private static final Pattern SEPARATORS = Pattern.compile("[ _.-]");
  private static final Pattern INDEXED_NAME = Pattern.compile("(.*?)[_. \\[]?(\\d{1,9})\\]?");

  /** The names that follow a field's own in order of preference. */
  private static final Map<StepField, List<String>> ALIASES =
      Map.of(
          StepField.EPISODE, List.of("episode_id", "episode_index"),
          StepField.OBS, List.of("observation", "observations"),
          StepField.ACTION, List.of("actions"),
          StepField.REWARD, List.of("rewards"),
          StepField.NEXT_OBS, List.of("next_observation", "next_observations"),
          StepField.TERMINATED, List.of("terminal", "terminals", "terminations", "done", "dones"),
          StepField.TRUNCATED, List.of("timeout", "timeouts", "truncations"));

  private final List<ParquetColumn> columns;
  private final DatasetSettings settings;

  ColumnResolver(List<ParquetColumn> columns, DatasetSettings settings) {
    this.columns = columns;
    this.settings = settings;
  }

  /**
   * Returns the arrays of {@code field} by part key, each as the columns to concatenate. The result
   * is empty if the file lacks the field.
   */
  Map<String, List<ParquetColumn>> findArrays(StepField field) {
    List<String> mappedNames = settings.fields().get(field.getKey());
    if (mappedNames != null) {
      return findMappedArrays(field, mappedNames);
    }
    Map<String, List<ParquetColumn>> arrays = findArrays(field.getKey());
    for (String alias : ALIASES.getOrDefault(field, List.of())) {
      arrays = arrays.isEmpty() ? findArrays(alias) : arrays;
    }
    return arrays;
  }

  private Map<String, List<ParquetColumn>> findMappedArrays(StepField field, List<String> names) {
    List<ParquetColumn> concatenated = new ArrayList<>();
    for (String name : names) {
      Map<String, List<ParquetColumn>> arrays = findArrays(name);
      if (arrays.isEmpty()) {
        throw new InputException(
            "dataset.fields.%s has %s, but the columns are %s"
                .formatted(field.getKey(), InputException.quote(name), listColumns()));
      }
      if (names.size() == 1) {
        return arrays;
      }
      arrays.values().forEach(concatenated::addAll);
    }
    return Map.of(ObservationPart.UNNAMED, concatenated);
  }

  /** Resolves {@code name} as one column, else as numbered columns, else as a struct. */
  private Map<String, List<ParquetColumn>> findArrays(String name) {
    List<ParquetColumn> matches =
        columns.stream().filter(column -> column.getName().equals(name)).toList();
    if (matches.isEmpty()) {
      matches = columns.stream().filter(column -> isSameName(column.getName(), name)).toList();
    }
    if (matches.size() > 1) {
      throw matches.get(1).createError("is duplicated");
    }
    if (matches.isEmpty()) {
      matches = findNumberedColumns(name);
    }
    return matches.isEmpty() ? findStructFields(name) : Map.of(ObservationPart.UNNAMED, matches);
  }

  private List<ParquetColumn> findNumberedColumns(String name) {
    SortedMap<Integer, ParquetColumn> byIndex = new TreeMap<>();
    for (ParquetColumn column : columns) {
      Matcher matcher = INDEXED_NAME.matcher(column.getName());
      if (matcher.matches()
          && isSameName(matcher.group(1), name)
          && byIndex.put(Integer.valueOf(matcher.group(2)), column) != null) {
        throw column.createError("is duplicated");
      }
    }
    for (int index = 0; index < byIndex.size(); index++) {
      if (!byIndex.containsKey(index)) {
        throw new InputException(
            "column " + InputException.quote(name + "_" + index) + " is missing");
      }
    }
    return List.copyOf(byIndex.values());
  }

  /** Also accepts top-level columns with dotted names, as {@code pandas.json_normalize} makes. */
  private Map<String, List<ParquetColumn>> findStructFields(String name) {
    // The order of a space's leaves: by name at each level.
    Map<String, List<ParquetColumn>> arrays =
        new TreeMap<>(Comparator.comparing(key -> key.replace('/', '\0')));
    for (ParquetColumn column : columns) {
      String path = String.join("/", column.path());
      if (column.getName().regionMatches(true, 0, name + ".", 0, name.length() + 1)) {
        arrays.put(path.substring(name.length() + 1), List.of(column));
      }
    }
    return arrays;
  }

  private static boolean isSameName(String first, String second) {
    return SEPARATORS
        .matcher(first)
        .replaceAll("")
        .equalsIgnoreCase(SEPARATORS.matcher(second).replaceAll(""));
  }

  String listColumns() {
    return columns.stream()
        .limit(MAX_LISTED_COLUMNS)
        .map(column -> InputException.quote(column.getName()))
        .collect(
            Collectors.joining(", ", "[", columns.size() > MAX_LISTED_COLUMNS ? ", ...]" : "]"));
  }
}
