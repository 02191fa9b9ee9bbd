package dev.freshet.recordings.parquet;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.recordings.file.StepField;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.DatasetSettings;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** The columns and shapes of a Parquet dataset's step fields, which its first row determines. */
final class ParquetLayout {
  /** A column that supplies {@code elementCount} consecutive elements of an array. */
  record Segment(String column, int elementCount) {}

  /** One array of a field, and the columns that are concatenated to form it. */
  record ArrayColumns(ObservationPart part, List<Segment> segments) {}

  private final Map<StepField, String> scalarColumns = new EnumMap<>(StepField.class);
  private final Map<StepField, Map<String, ArrayColumns>> arrays = new EnumMap<>(StepField.class);
  private final Optional<Spaces> declaredSpaces;
  private final DatasetSettings settings;
  private final Set<StepField> absentFields = EnumSet.noneOf(StepField.class);

  /** Reads the first row of {@code file}, which must have one. */
  ParquetLayout(ParquetFile file, DatasetSettings settings) throws IOException {
    this.settings = settings;
    ColumnResolver resolver = new ColumnResolver(file.getColumns(), settings);
    Map<StepField, Map<String, List<ParquetColumn>>> arrayColumns = new EnumMap<>(StepField.class);
    for (StepField field : StepField.values()) {
      Map<String, List<ParquetColumn>> found = resolver.findArrays(field);
      List<ParquetColumn> columns = found.values().stream().flatMap(List::stream).toList();
      if (field.hasElements()) {
        arrayColumns.put(field, found);
        columns.forEach(column -> file.selectColumn(column.getName()));
      } else if (columns.size() == 1) {
        scalarColumns.put(field, columns.getFirst().getName());
      } else if (!columns.isEmpty() && settings.fields().containsKey(field.getKey())) {
        throw new InputException("dataset.fields." + field.getKey() + " must name one column");
      }
      if (columns.isEmpty()) {
        absentFields.add(field);
      }
      if (columns.isEmpty() && (field == StepField.OBS || field == StepField.ACTION)) {
        throw createMissingFieldError(field, resolver);
      }
    }
    if (!scalarColumns.containsKey(StepField.EPISODE) && !hasEndFlags()) {
      throw createMissingFieldError(StepField.EPISODE, resolver);
    }
    declaredSpaces = file.findMetadata(SpacesJson.METADATA_KEY).map(SpacesJson::parseSpaces);
    if (!file.readOnlyFirstRow()) {
      throw new InputException("the file has fewer rows than its footer states");
    }
    arrayColumns.forEach((field, found) -> {
      Map<String, ArrayColumns> byKey = new LinkedHashMap<>();
      found.forEach((key, columns) -> byKey.put(key, measureArray(file, key, columns)));
      arrays.put(field, byKey);
    });
    validateNextObservation();
  }

  /** Throws {@link InputException} if a later part file has a field that would not be read. */
  void validateNoOtherFields(ParquetFile file) {
    ColumnResolver resolver = new ColumnResolver(file.getColumns(), settings);
    for (StepField field : absentFields) {
      if (!resolver.findArrays(field).isEmpty()) {
        throw new InputException(
            "it has the field %s, which the first part file lacks; import the files separately"
                .formatted(field.getKey()));
      }
    }
  }

  private static InputException createMissingFieldError(StepField field, ColumnResolver resolver) {
    return new InputException(
        "no column holds %1$s; set dataset.fields.%1$s to one of %2$s"
            .formatted(field.getKey(), resolver.listColumns()));
  }

  private static ArrayColumns measureArray(
      ParquetFile file, String key, List<ParquetColumn> columns) {
    List<Segment> segments = new ArrayList<>();
    Set<ElementType> types = EnumSet.noneOf(ElementType.class);
    List<Integer> shape = List.of();
    for (ParquetColumn column : columns) {
      types.add(column.getElementType());
      shape = file.selectColumn(column.getName()).getShape();
      int elementCount = new ObservationPart(key, shape, ElementType.FLOAT32).getElementCount();
      segments.add(new Segment(column.getName(), elementCount));
    }
    if (columns.size() > 1 || shape.isEmpty()) {
      shape = List.of(segments.stream().mapToInt(Segment::elementCount).sum());
    }
    ElementType type = types.size() == 1 ? types.iterator().next() : ElementType.FLOAT32;
    return new ArrayColumns(new ObservationPart(key, shape, type), segments);
  }

  private void validateNextObservation() {
    Map<String, Integer> sizes = getSizes(StepField.OBS);
    Map<String, Integer> nextSizes = getSizes(StepField.NEXT_OBS);
    if (!nextSizes.isEmpty() && !nextSizes.equals(sizes)) {
      throw new InputException(
          "obs has %s elements, but next_obs has %s; set dataset.fields.next_obs to the matching columns"
              .formatted(describeSizes(sizes), describeSizes(nextSizes)));
    }
  }

  private static Object describeSizes(Map<String, Integer> sizes) {
    Integer size = sizes.get(ObservationPart.UNNAMED);
    return size == null ? sizes : size;
  }

  private Map<String, Integer> getSizes(StepField field) {
    Map<String, Integer> sizes = new LinkedHashMap<>();
    getArrays(field).forEach((key, array) -> sizes.put(key, array.part().getElementCount()));
    return sizes;
  }

  /** Returns the arrays of {@code field} by part key; empty if the dataset lacks the field. */
  Map<String, ArrayColumns> getArrays(StepField field) {
    return requireNonNull(arrays.get(field));
  }

  Optional<String> findScalarColumn(StepField field) {
    return Optional.ofNullable(scalarColumns.get(field));
  }

  private boolean hasEndFlags() {
    return scalarColumns.containsKey(StepField.TERMINATED)
        || scalarColumns.containsKey(StepField.TRUNCATED);
  }

  DatasetSchema createSchema() {
    Set<DatasetSchema.Field> fields = EnumSet.noneOf(DatasetSchema.Field.class);
    if (scalarColumns.containsKey(StepField.REWARD)) {
      fields.add(DatasetSchema.Field.REWARD);
    }
    if (!getArrays(StepField.NEXT_OBS).isEmpty()) {
      fields.add(DatasetSchema.Field.NEXT_OBS);
    }
    if (hasEndFlags()) {
      fields.add(DatasetSchema.Field.END_FLAGS);
    }
    List<ObservationPart> observations =
        getArrays(StepField.OBS).values().stream()
            .map(array -> applyDeclaredSpace(array.part()))
            .toList();
    return new DatasetSchema(observations, createActionSpace(), fields);
  }

  /** Ignores a declared space that does not fit, because a tool may edit columns and keep it. */
  private ObservationPart applyDeclaredSpace(ObservationPart part) {
    return declaredSpaces.stream()
        .flatMap(spaces -> spaces.observation().leaves("").stream())
        .filter(leaf ->
            SpacesJson.getPartKey(leaf).equals(part.key())
                && leaf.space().width() == part.getElementCount())
        .findFirst()
        .map(leaf -> ObservationPart.fromSpace(part.key(), leaf.space(), /* isDefault= */ true))
        .orElse(part);
  }

  private Space createActionSpace() {
    List<ObservationPart> parts =
        getArrays(StepField.ACTION).values().stream().map(ArrayColumns::part).toList();
    int width = parts.stream().mapToInt(ObservationPart::getElementCount).sum();
    boolean hasFloats = parts.stream().anyMatch(part -> part.type() == ElementType.FLOAT32);
    return SpacesJson.resolveActionSpace(declaredSpaces, width, hasFloats);
  }
}
