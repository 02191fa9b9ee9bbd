package dev.freshet.recordings.file;

import dev.freshet.schemas.Spaces;
import java.util.Optional;
import java.util.Set;

/** Maps the column names of a text file to step fields. */
interface ColumnMapping {
  /** The standard column names of a recording. */
  ColumnMapping DEFAULT =
      new ColumnMapping() {
        @Override
        public Optional<StepField.Element> findElement(String column) {
          return StepField.parseColumnName(column);
        }

        @Override
        public Set<StepField> getRequiredFields() {
          return StepField.getRequiredFields();
        }

        @Override
        public String getColumnName(StepField field, int index, Spaces spaces) {
          return field.getColumnName(spaces, index);
        }
      };

  Optional<StepField.Element> findElement(String column);

  Set<StepField> getRequiredFields();

  /** Returns the name of a column, for error messages. */
  String getColumnName(StepField field, int index, Spaces spaces);
}
