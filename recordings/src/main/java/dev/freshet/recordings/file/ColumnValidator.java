package dev.freshet.recordings.file;

import java.util.BitSet;
import java.util.EnumMap;
import java.util.Map;

/** Checks that a CSV header or a JSON object contains each element of a step exactly once. */
final class ColumnValidator {
  private final StepRowParser rowParser;
  private final Map<StepField, BitSet> seenIndexes = new EnumMap<>(StepField.class);

  ColumnValidator(StepRowParser rowParser) {
    this.rowParser = rowParser;
  }

  void addColumn(StepField field, int index) {
    int size = rowParser.getSize(field);
    if (index >= size) {
      throw rowParser.createError(
          "column "
              + field.getKey()
              + "_"
              + index
              + " is out of range, because "
              + field.getKey()
              + " is "
              + field.getSpace(rowParser.spaces));
    }
    BitSet indexes = seenIndexes.computeIfAbsent(field, any -> new BitSet());
    if (indexes.get(index)) {
      throw rowParser.createError(field, index, "is duplicated");
    }
    indexes.set(index);
  }

  /** Throws if a required element is missing, and resets the validator for the next row. */
  void checkComplete() {
    for (StepField field : StepField.values()) {
      BitSet indexes = seenIndexes.computeIfAbsent(field, any -> new BitSet());
      int missingIndex = indexes.nextClearBit(0);
      if (rowParser.isRequired(field) && missingIndex < field.getSize(rowParser.spaces)) {
        throw rowParser.createError(
            field,
            missingIndex,
            "is missing"
                + (field.getSize(rowParser.spaces) > 1
                    ? "; "
                        + field.getKey()
                        + " takes "
                        + field.getSize(rowParser.spaces)
                        + " elements, with one column for each in CSV"
                    : ""));
      }
      indexes.clear();
    }
  }
}
