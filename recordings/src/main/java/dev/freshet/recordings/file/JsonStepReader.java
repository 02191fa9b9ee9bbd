package dev.freshet.recordings.file;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.util.LruMap;
import java.io.IOException;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Reads steps from a JSON Lines file, or from one JSON array of the same objects. A vector may be
 * nested, and a composite space is an object.
 */
final class JsonStepReader implements StepReader {
  private static final JsonFactory JSON =
      JsonFactory.builder().enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS).build();
  private static final int MAX_CACHED_KEYS = 1 << 12;

  private final StepRowParser rowParser;
  private final JsonParser parser;
  private final ColumnValidator validator;
  private final Map<String, Optional<StepField.Element>> elementsByKey =
      new LruMap<>(MAX_CACHED_KEYS);

  JsonStepReader(TextFile file, StepRowParser rowParser) throws IOException {
    this.rowParser = rowParser;
    validator = new ColumnValidator(rowParser);
    parser = JSON.createParser(file.openReader());
  }

  @Override
  public boolean readNextStep() throws IOException {
    try {
      JsonToken token = parser.nextToken();
      while (token == JsonToken.END_ARRAY
          || (token == JsonToken.START_ARRAY
              && parser.getParsingContext().getNestingDepth() == 1)) {
        token = parser.nextToken();
      }
      if (token == null) {
        return false;
      }
      rowParser.beginRow(parser.currentTokenLocation().getLineNr());
      if (token != JsonToken.START_OBJECT) {
        throw rowParser.createError("a step must be a JSON object");
      }
      while (parser.nextToken() == JsonToken.FIELD_NAME) {
        readMember(parser.currentName());
      }
      validator.checkComplete();
      return true;
    } catch (JsonProcessingException e) {
      rowParser.beginRow(parser.currentLocation().getLineNr());
      throw rowParser.createError(
          "not valid JSON at column "
              + parser.currentLocation().getColumnNr()
              + ": "
              + InputException.stripControlCharacters(e.getOriginalMessage()));
    }
  }

  private void readMember(String key) throws IOException {

    Optional<StepField.Element> element =
        elementsByKey.computeIfAbsent(key, StepField::parseColumnName);
    parser.nextToken();
    if (element.isPresent() && element.get().field().hasElements() && element.get().index() == 0) {
      readSubSpace(
          element.get().field(),
          element.get().field().getSpace(rowParser.spaces),
          0,
          element.get().field().getKey());
    } else if (element.isPresent()) {
      readValues(element.get().field(), element.get().index());
    } else {
      parser.skipChildren();
    }
  }

  /** Reads the value of a sub-space whose first element is at {@code startIndex}. */
  private void readSubSpace(StepField field, Space space, int startIndex, String path)
      throws IOException {
    if (!(space instanceof Space.Parts tree) || parser.currentToken() != JsonToken.START_OBJECT) {
      int count = readValues(field, startIndex) - startIndex;
      if (!path.equals(field.getKey()) && count != space.width()) {
        throw rowParser.createError(
            path + " must have " + space.width() + " elements, not " + count);
      }
      return;
    }
    Set<String> seenNames = new HashSet<>();
    while (parser.nextToken() == JsonToken.FIELD_NAME) {
      String name = parser.currentName();
      parser.nextToken();
      int offset = startIndex;
      for (Map.Entry<String, Space> subSpace : tree.parts().entrySet()) {
        if (subSpace.getKey().equals(name)) {
          seenNames.add(name);
          readSubSpace(field, subSpace.getValue(), offset, path + "/" + name);
        }
        offset += subSpace.getValue().width();
      }
      parser.skipChildren();
    }
    for (String name : tree.parts().keySet()) {
      if (!seenNames.contains(name)) {
        throw rowParser.createError(path + "/" + name + " is missing");
      }
    }
  }

  /**
   * Reads a scalar or a nested array into {@code field} from {@code startIndex}, and returns the
   * next index.
   */
  private int readValues(StepField field, int startIndex) throws IOException {
    JsonToken token = parser.currentToken();
    if (token == JsonToken.START_ARRAY && !field.isOptional()) {
      int index = startIndex;
      while (parser.nextToken() != JsonToken.END_ARRAY) {
        index = readValues(field, index);
      }
      return index;
    }
    if (startIndex > 0 && rowParser.getSize(field) == 1) {
      throw rowParser.createError(field, 0, "must be one value");
    }
    if (!token.isScalarValue()) {
      throw rowParser.createError(
          field, startIndex, "must be a scalar, with one object for each step");
    }
    validator.addColumn(field, startIndex);
    rowParser.parseCell(field, startIndex, token == JsonToken.VALUE_NULL ? "" : parser.getText());
    return startIndex + 1;
  }

  @Override
  public void close() throws IOException {
    parser.close();
  }
}
