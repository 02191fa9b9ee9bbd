package dev.freshet.recordings.file;

import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.config.CsvColumns;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Maps the column names that a config declares for a CSV file of decisions. Matching ignores case,
 * whitespace, dashes and underscores.
 */
final class DecisionColumnMapping implements ColumnMapping {
  private final Map<String, StepField.Element> elementsByName = new HashMap<>();
  private final Map<StepField.Element, String> namesByElement = new HashMap<>();
  private final Set<StepField> requiredFields = EnumSet.noneOf(StepField.class);

  DecisionColumnMapping(CsvColumns columns, Spaces spaces) {
    if (!(spaces.action() instanceof Space.Discrete)) {
      throw new InputException("columns needs discrete actions, not " + spaces.action());
    }
    addColumn(columns.action(), StepField.ACTION, 0);
    addColumn(columns.reward(), StepField.REWARD, 0);
    addColumn(columns.probability(), StepField.LOG_PROB, 0);
    addColumn(columns.id(), StepField.EPISODE, 0);
    addColumn(columns.allowed(), StepField.ALLOWED, 0);
    for (Space.Leaf leaf : spaces.observation().leaves(Column.OBSERVATION)) {
      String name = leaf.column().name().replaceFirst("^obs/", "");
      int size = leaf.column().getElementCount();
      for (int i = 0; i < size; i++) {
        addColumn(size == 1 ? name : name + "_" + i, StepField.OBS, leaf.offset() + i);
      }
    }
  }

  private void addColumn(@Nullable String name, StepField field, int index) {
    if (name != null) {
      StepField.Element element = new StepField.Element(field, index);
      if (elementsByName.put(normalizeName(name), element) != null) {
        throw new InputException(
            "the config maps column " + InputException.quote(name) + " to two fields");
      }
      namesByElement.put(element, name);
      requiredFields.add(field);
    }
  }

  private static String normalizeName(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[\\h_-]", "");
  }

  @Override
  public Optional<StepField.Element> findElement(String column) {
    return Optional.ofNullable(elementsByName.get(normalizeName(column)));
  }

  @Override
  public Set<StepField> getRequiredFields() {
    return requiredFields;
  }

  @Override
  public String getColumnName(StepField field, int index, Spaces spaces) {
    return requireNonNull(namesByElement.get(new StepField.Element(field, index)));
  }
}
