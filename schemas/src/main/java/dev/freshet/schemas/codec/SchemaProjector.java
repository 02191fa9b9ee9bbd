package dev.freshet.schemas.codec;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.IndexedRecord;
import org.apache.avro.specific.SpecificData;
import org.jspecify.annotations.Nullable;

/**
 * Converts a record to an older version of its schema if no information is lost: every field that
 * the older schema lacks has its default value, and every enum symbol and union branch in use
 * exists there. Strings and byte buffers are shared, not copied. Thread-safe.
 */
final class SchemaProjector {
  /** The result for a value that the target schema cannot represent. Null is a valid Avro value. */
  private static final Object UNREPRESENTABLE = new Object();

  private final SpecificData model;

  SchemaProjector(SpecificData model) {
    this.model = model;
  }

  /** Returns {@code record} as a generic record of {@code target}, or empty if that is lossy. */
  Optional<IndexedRecord> projectOntoSchema(IndexedRecord record, Schema target) {
    return projectRecord(record, record.getSchema(), target) instanceof IndexedRecord projected
        ? Optional.of(projected)
        : Optional.empty();
  }

  private @Nullable Object projectValue(@Nullable Object value, Schema source, Schema target) {
    if (source.isUnion()) {
      return projectValue(value, source.getTypes().get(model.resolveUnion(source, value)), target);
    }
    if (target.isUnion()) {
      Integer branch = target.getIndexNamed(source.getFullName());
      return branch == null
          ? UNREPRESENTABLE
          : projectValue(value, source, target.getTypes().get(branch));
    }
    if (source.getType() != target.getType()) {
      return UNREPRESENTABLE;
    }
    return switch (source.getType()) {
      case RECORD -> projectRecord((IndexedRecord) requireNonNull(value), source, target);
      case ARRAY -> projectArray((Collection<?>) requireNonNull(value), source, target);
      case MAP -> projectMap((Map<?, ?>) requireNonNull(value), source, target);
      case ENUM -> projectSymbol(String.valueOf(value), target);
      default -> value;
    };
  }

  private Object projectRecord(IndexedRecord record, Schema source, Schema target) {
    GenericData.Record projected = new GenericData.Record(target);
    int projectedFieldCount = 0;
    for (Schema.Field field : source.getFields()) {
      Object value = record.get(field.pos());
      Schema.Field targetField = target.getField(field.name());
      if (targetField == null) {
        if (!field.hasDefaultValue() || !Objects.equals(value, model.getDefaultValue(field))) {
          return UNREPRESENTABLE;
        }
        continue;
      }
      Object projectedValue = projectValue(value, field.schema(), targetField.schema());
      if (UNREPRESENTABLE.equals(projectedValue)) {
        return UNREPRESENTABLE;
      }
      projected.put(targetField.pos(), projectedValue);
      projectedFieldCount++;
    }
    return projectedFieldCount == target.getFields().size() ? projected : UNREPRESENTABLE;
  }

  private Object projectArray(Collection<?> items, Schema source, Schema target) {
    List<@Nullable Object> projected = new ArrayList<>(items.size());
    for (Object item : items) {
      projected.add(projectValue(item, source.getElementType(), target.getElementType()));
    }
    return projected.contains(UNREPRESENTABLE) ? UNREPRESENTABLE : projected;
  }

  private Object projectMap(Map<?, ?> entries, Schema source, Schema target) {
    Map<Object, @Nullable Object> projected = new LinkedHashMap<>();
    entries.forEach((key, value) ->
        projected.put(key, projectValue(value, source.getValueType(), target.getValueType())));
    return projected.containsValue(UNREPRESENTABLE) ? UNREPRESENTABLE : projected;
  }

  private static Object projectSymbol(String symbol, Schema target) {
    return target.hasEnumSymbol(symbol)
        ? new GenericData.EnumSymbol(target, symbol)
        : UNREPRESENTABLE;
  }
}
