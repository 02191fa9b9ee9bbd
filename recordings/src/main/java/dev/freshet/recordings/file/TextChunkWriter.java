package dev.freshet.recordings.file;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.io.NumberOutput;
import de.siegmar.fastcsv.writer.CsvWriter;
import de.siegmar.fastcsv.writer.LineDelimiter;
import de.siegmar.fastcsv.writer.QuoteStrategy;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Writes one step per row. Each float uses the shortest decimal form that parses back to the same
 * value.
 */
abstract sealed class TextChunkWriter implements ChunkWriter {
  private static final Pattern INTEGER_PATTERN = Pattern.compile("0|-?[1-9]\\d{0,14}");

  final Spaces spaces;

  private final List<Column> observationColumns;
  private final List<Column> actionColumns;

  private TextChunkWriter(Spaces spaces) {
    this.spaces = spaces;
    observationColumns = spaces.observationColumns();
    actionColumns = spaces.actionColumns();
  }

  /** The formatted values of one chunk, shared by both text formats. */
  final class ChunkCells {
    private final Chunk chunk;
    private final FormattedNumbers observationValues;
    private final FormattedNumbers actionValues;
    private final FormattedNumbers rewards;
    private final Optional<FormattedNumbers> logProbs;

    ChunkCells(Chunk chunk) {
      this.chunk = chunk;
      observationValues = FormattedNumbers.fromColumns(chunk, observationColumns);
      actionValues = FormattedNumbers.fromColumns(chunk, actionColumns);
      rewards = FormattedNumbers.fromColumns(chunk, List.of(Column.REWARD));
      logProbs =
          Optional.of(Column.LOG_PROB)
              .filter(chunk.columns()::containsKey)
              .map(column -> FormattedNumbers.fromColumns(chunk, List.of(column)));
    }

    /** Returns the cell's text, or an empty string if the chunk has no value for {@code field}. */
    String formatCell(int step, StepField field, int index) {
      boolean isLastStep = step == chunk.steps() - 1;
      return switch (field) {
        case EPISODE -> chunk.label().orElseThrow();
        case OBS -> observationValues.getText(step, index);
        case NEXT_OBS -> observationValues.getText(step + 1, index);
        case ACTION -> actionValues.getText(step, index);
        case REWARD -> rewards.getText(step, 0);
        case TERMINATED -> String.valueOf(isLastStep && chunk.ending().terminated());
        case TRUNCATED -> String.valueOf(isLastStep && chunk.ending().truncated());
        case VERSION ->
            chunk.version().isPresent() ? String.valueOf(chunk.version().getAsLong()) : "";
        case LOG_PROB -> logProbs.map(numbers -> numbers.getText(step, 0)).orElse("");
        case ALLOWED -> formatActions(ActionMask.findAllowedActions(chunk, step, spaces.action()));
        case NEXT_ALLOWED ->
            formatActions(ActionMask.findNextAllowedActions(chunk, step, spaces.action()));
        case INTERVENTION, DEMONSTRATION ->
            StepField.fromSource(chunk.getSource()).equals(Optional.of(field)) ? "true" : "";
      };
    }
  }

  private static String formatActions(Optional<int[]> actions) {
    return actions.stream()
        .flatMapToInt(IntStream::of)
        .mapToObj(String::valueOf)
        .collect(Collectors.joining(" "));
  }

  private record FormattedNumbers(String[] texts, int rowSize) {
    static FormattedNumbers fromColumns(Chunk chunk, List<Column> columns) {
      List<ByteBuffer> data = columns.stream().map(chunk::getColumnBuffer).toList();
      List<String> texts = new ArrayList<>();
      while (data.get(0).hasRemaining()) {
        for (int c = 0; c < columns.size(); c++) {
          Column column = columns.get(c);
          for (int remaining = column.getElementCount(); remaining > 0; remaining--) {
            float number = column.readElement(data.get(c));
            texts.add(
                column.type() == ElementType.FLOAT32
                    ? NumberOutput.toString(number, true)
                    : String.valueOf((int) number));
          }
        }
      }
      return new FormattedNumbers(
          texts.toArray(String[]::new), columns.stream().mapToInt(Column::getElementCount).sum());
    }

    String getText(int row, int index) {
      return texts[row * rowSize + index];
    }
  }

  static final class Csv extends TextChunkWriter {
    private final CsvWriter writer;
    private final List<StepField.Element> elements;

    Csv(OutputStream out, Spaces spaces, Set<StepField> fields) {
      super(spaces);
      // Quote episode ids, so that they stay one cell in a spreadsheet that uses another separator.
      QuoteStrategy quoteStrategy =
          new QuoteStrategy() {
            @Override
            public boolean quoteValue(int line, int cell, String value) {
              return cell == 0 && !value.chars().allMatch(Character::isLetterOrDigit);
            }
          };
      writer =
          CsvWriter.builder()
              .lineDelimiter(LineDelimiter.LF)
              .quoteStrategy(quoteStrategy)
              .build(out, UTF_8);
      elements =
          fields.stream()
              .flatMap(field ->
                  IntStream.range(0, field.getSize(spaces))
                      .mapToObj(index -> new StepField.Element(field, index)))
              .toList();
      writer.writeRecord(
          elements.stream()
              .map(element -> element.field().getColumnName(spaces, element.index()))
              .toList());
    }

    @Override
    public void write(Chunk chunk) {
      String[] cells = new String[elements.size()];
      ChunkCells values = new ChunkCells(chunk);
      cells[0] = CsvFormulaEscaper.escape(values.formatCell(0, StepField.EPISODE, 0));
      for (int step = 0; step < chunk.steps(); step++) {
        for (int cell = 1; cell < cells.length; cell++) {
          cells[cell] =
              values.formatCell(step, elements.get(cell).field(), elements.get(cell).index());
        }
        writer.writeRecord(cells);
      }
    }

    @Override
    public void flush() throws IOException {
      writer.flush();
    }
  }

  static final class JsonLines extends TextChunkWriter {
    private final JsonGenerator json;

    JsonLines(OutputStream out, Spaces spaces) throws IOException {
      super(spaces);
      json = new JsonFactory().setRootValueSeparator("").createGenerator(out);
    }

    @Override
    public void write(Chunk chunk) throws IOException {
      ChunkCells values = new ChunkCells(chunk);
      for (int step = 0; step < chunk.steps(); step++) {
        json.writeStartObject();
        for (StepField field : StepField.values()) {
          writeMember(values, step, field);
        }
        json.writeEndObject();
        json.writeRaw('\n');
      }
    }

    private void writeMember(ChunkCells values, int step, StepField field) throws IOException {
      if (field.hasElements()) {
        json.writeFieldName(field.getKey());
        writeValue(field.getSpace(spaces), 0, index -> values.formatCell(step, field, index));
        return;
      }
      String text = values.formatCell(step, field, 0);
      if (field == StepField.EPISODE
          ? !INTEGER_PATTERN.matcher(text).matches()
          : field.isActionMask() && !text.isEmpty()) {
        json.writeStringField(field.getKey(), text);
      } else if (!text.isEmpty()) {
        json.writeFieldName(field.getKey());
        json.writeRawValue(text);
      }
    }

    private void writeValue(Space space, int startIndex, IntFunction<String> numbers)
        throws IOException {
      if (space instanceof Space.Parts tree) {
        json.writeStartObject();
        int offset = startIndex;
        for (Map.Entry<String, Space> subSpace : tree.parts().entrySet()) {
          json.writeFieldName(subSpace.getKey());
          writeValue(subSpace.getValue(), offset, numbers);
          offset += subSpace.getValue().width();
        }
        json.writeEndObject();
      } else if (space instanceof Space.Discrete) {
        json.writeRawValue(numbers.apply(startIndex));
      } else {
        json.writeStartArray();
        for (int index = startIndex, end = startIndex + space.width(); index < end; index++) {
          json.writeRawValue(numbers.apply(index));
        }
        json.writeEndArray();
      }
    }

    @Override
    public void flush() throws IOException {
      json.flush();
    }
  }
}
