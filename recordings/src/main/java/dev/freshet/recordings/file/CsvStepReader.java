package dev.freshet.recordings.file;

import static java.util.Objects.requireNonNullElse;

import de.siegmar.fastcsv.reader.CsvParseException;
import de.siegmar.fastcsv.reader.CsvReader;
import de.siegmar.fastcsv.reader.CsvRecord;
import de.siegmar.fastcsv.reader.CsvRecordHandler;
import de.siegmar.fastcsv.reader.FieldMismatchStrategy;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * Reads steps from a CSV file. The header is the first row that names every required field; the
 * separator is detected.
 */
final class CsvStepReader implements StepReader {
  private static final List<Character> SEPARATORS = List.of(',', ';', '\t', '|');
  private static final int MAX_HEADER_SEARCH_ROWS = 100;
  private static final int MAX_COLUMNS = 3 * Space.MAX_WIDTH;

  private final StepRowParser rowParser;
  private final CsvReader<CsvRecord> reader;
  private final Iterator<CsvRecord> records;
  private final Header header;
  private final ColumnMapping mapping;
  private List<Optional<StepField.Element>> elements = List.of();
  private int rewardCellIndex;
  private long lineNumber;

  private record Header(
      char separator, long lineNumber, List<String> names, long requiredFieldCount) {}

  /**
   * Opens {@code file}. {@code customMapping}, if present, applies when the file lacks the standard
   * columns.
   */
  CsvStepReader(TextFile file, StepRowParser rowParser, Optional<ColumnMapping> customMapping)
      throws IOException {
    this.rowParser = rowParser;
    Header defaultHeader = detectHeader(file, ColumnMapping.DEFAULT);
    boolean useCustomMapping =
        customMapping.isPresent()
            && defaultHeader.requiredFieldCount() < StepField.getRequiredFields().size();
    mapping = useCustomMapping ? customMapping.get() : ColumnMapping.DEFAULT;
    header = useCustomMapping ? detectHeader(file, mapping) : defaultHeader;
    if (useCustomMapping) {
      rowParser.enableDecisionMode(mapping);
    }
    if (header.requiredFieldCount() < 2) {
      rowParser.beginRow(1);
      throw rowParser.createError(
          "no header in the first "
              + MAX_HEADER_SEARCH_ROWS
              + " rows names the columns "
              + mapping.getRequiredFields().stream()
                  .map(field -> mapping.getColumnName(field, 0, rowParser.spaces))
                  .collect(Collectors.joining(", ")));
    }
    applyHeader(header.names(), header.lineNumber());
    reader = openReader(file, header.separator());
    records = reader.iterator();
  }

  private void applyHeader(List<String> names, long headerLine) {
    lineNumber = headerLine;
    rowParser.beginRow(lineNumber);
    elements = names.stream().map(mapping::findElement).toList();

    ColumnValidator validator = new ColumnValidator(rowParser);
    elements.stream()
        .flatMap(Optional::stream)
        .forEach(element -> validator.addColumn(element.field(), element.index()));
    validator.checkComplete();
    rewardCellIndex = elements.indexOf(Optional.of(new StepField.Element(StepField.REWARD, 0)));
  }

  private static long countRequiredFields(CsvRecord record, ColumnMapping mapping) {
    return record.getFields().stream()
        .flatMap(name -> mapping.findElement(name).stream())
        .map(StepField.Element::field)
        .filter(mapping.getRequiredFields()::contains)
        .distinct()
        .count();
  }

  private static CsvReader<CsvRecord> openReader(TextFile file, char separator) throws IOException {
    return CsvReader.builder()
        .fieldSeparator(separator)
        .extraFieldStrategy(FieldMismatchStrategy.IGNORE)
        .missingFieldStrategy(FieldMismatchStrategy.IGNORE)
        .trimWhitespacesAroundQuotes(true)
        .build(CsvRecordHandler.builder().maxFields(MAX_COLUMNS).build(), file.openReader());
  }

  private static Header detectHeader(TextFile file, ColumnMapping mapping) throws IOException {
    Header best = new Header(',', 1, List.of(), 0);
    for (char separator : SEPARATORS) {
      try (CsvReader<CsvRecord> reader = openReader(file, separator)) {
        for (Iterator<CsvRecord> leadingRecords =
                reader.stream().limit(MAX_HEADER_SEARCH_ROWS).iterator();
            leadingRecords.hasNext(); ) {
          CsvRecord record = leadingRecords.next();
          long requiredFieldCount = countRequiredFields(record, mapping);
          if (requiredFieldCount > best.requiredFieldCount()) {
            best =
                new Header(
                    separator,
                    record.getStartingLineNumber(),
                    record.getFields(),
                    requiredFieldCount);
          }
        }
      } catch (CsvParseException e) {
        // Either this is the wrong separator, or readNextStep will report the line.
      }
    }

    return best;
  }

  @Override
  public boolean readNextStep() {
    try {
      while (records.hasNext()) {
        CsvRecord record = records.next();
        if (record.getStartingLineNumber() <= header.lineNumber() || isBlank(record, 0)) {
          continue;
        }
        if (!isHeader(record)) {
          parseRecord(record);
          return true;
        }
        applyHeader(record.getFields(), record.getStartingLineNumber());
      }
      return false;
    } catch (CsvParseException e) {
      rowParser.beginRow(lineNumber + 1);
      throw rowParser.createError(
          "not valid CSV from here on: "
              + InputException.stripControlCharacters(
                  String.valueOf(requireNonNullElse(e.getCause(), e).getMessage())));
    }
  }

  /**
   * Detects a repeated header in concatenated files. The check of the reward cell is only a fast
   * path.
   */
  private boolean isHeader(CsvRecord record) {
    String reward =
        rewardCellIndex < record.getFieldCount() ? record.getField(rewardCellIndex) : "";
    boolean isNumeric =
        !reward.isEmpty() && (reward.charAt(0) == '-' || Character.isDigit(reward.charAt(0)));
    return !isNumeric && countRequiredFields(record, mapping) == mapping.getRequiredFields().size();
  }

  /**
   * Detects an unclosed quote, which makes the parser read the following rows as part of one cell.
   */
  private void checkQuoteClosed(String text, int cellIndex) {
    if ((text.indexOf('\n') >= 0 || text.indexOf('\r') >= 0)
        && text.lines()
            .skip(1)
            .anyMatch(embeddedLine ->
                embeddedLine.chars().filter(c -> c == header.separator()).count()
                    >= mapping.getRequiredFields().size() - 1)) {
      throw rowParser.createError(
          "a quote in cell " + (cellIndex + 1) + " is not closed before the next row");
    }
  }

  private static boolean isBlank(CsvRecord record, int fromIndex) {
    for (int cellIndex = fromIndex; cellIndex < record.getFieldCount(); cellIndex++) {
      if (!record.getField(cellIndex).isBlank()) {
        return false;
      }
    }
    return true;
  }

  private void parseRecord(CsvRecord record) {
    lineNumber = record.getStartingLineNumber();
    rowParser.beginRow(lineNumber);
    int cellCount = record.getFieldCount();
    if (!isBlank(record, elements.size())) {
      throw rowParser.createError(
          "the row has " + cellCount + " cells, and the header has " + elements.size());
    }
    for (int cellIndex = 0; cellIndex < elements.size(); cellIndex++) {
      StepField.Element element = elements.get(cellIndex).orElse(null);
      if (element != null && cellIndex >= cellCount && rowParser.isRequired(element.field())) {
        throw rowParser.createError(
            element.field(),
            element.index(),
            "is missing, because the row ends after " + cellCount + " cells");
      }
      String text = cellIndex < cellCount ? record.getField(cellIndex) : "";
      if (element == null
          || element.field() == StepField.EPISODE
          || !mapping.equals(ColumnMapping.DEFAULT)) {
        checkQuoteClosed(text, cellIndex);
      }
      if (element != null) {
        rowParser.parseCell(
            element.field(),
            element.index(),
            element.field() == StepField.EPISODE ? CsvFormulaEscaper.unescape(text) : text);
      }
    }
    rowParser.endRow();
  }

  @Override
  public void close() throws IOException {
    reader.close();
  }
}
