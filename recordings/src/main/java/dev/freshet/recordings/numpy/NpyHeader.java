package dev.freshet.recordings.numpy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.freshet.recordings.dataset.NumberType;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.io.EndianUtils;
import org.apache.commons.io.IOUtils;

/**
 * The header of an array in the {@code .npy} format, versions 1.0 to 3.0, as {@code
 * numpy.lib.format} specifies it.
 *
 * @param rowShape the axes after the first
 * @param byteCount the size of the header, after which the elements start
 */
record NpyHeader(
    NumberType type, ByteOrder order, long rowCount, List<Integer> rowShape, int byteCount) {
  private static final String MAGIC = "\u0093NUMPY";

  /** The limit that {@code numpy.load} applies by default. */
  private static final int MAX_HEADER_BYTES = 10_000;

  private static final Pattern DESCRIPTOR = Pattern.compile("'descr': *'([<>|=]?)(\\w)(\\d{0,4})");
  private static final Pattern SHAPE = Pattern.compile("'shape': *\\(([\\dL, ]*)\\)");
  private static final Pattern AXIS = Pattern.compile("\\d+");

  /** Reads a header. The message of an {@link InputException} follows the array's name. */
  static NpyHeader read(InputStream in) throws IOException {
    String prefix = new String(IOUtils.toByteArray(in, MAGIC.length() + 2), ISO_8859_1);
    int version = prefix.charAt(MAGIC.length());
    if (!prefix.startsWith(MAGIC) || version < 1 || version > 3) {
      throw new InputException("is not in the .npy format, version 1 to 3");
    }
    int length =
        version == 1
            ? EndianUtils.readSwappedUnsignedShort(in)
            : EndianUtils.readSwappedInteger(in);
    if (length < 0 || length > MAX_HEADER_BYTES) {
      throw new InputException("has a header of more than " + MAX_HEADER_BYTES + " bytes");
    }
    String text = new String(IOUtils.toByteArray(in, length), ISO_8859_1).replace('"', '\'');
    return parse(text, prefix.length() + (version == 1 ? Short.BYTES : Integer.BYTES) + length);
  }

  private static NpyHeader parse(String text, int byteCount) {
    Matcher descriptor = DESCRIPTOR.matcher(text);
    boolean isScalarType = descriptor.find();
    if (isScalarType && descriptor.group(2).equals("O")) {
      throw new InputException(
          "holds pickled Python objects, which are never loaded; save it as an array of numbers");
    }
    Optional<NumberType> type =
        isScalarType
            ? NumberType.find(
                descriptor.group(2).charAt(0), Integer.parseInt("0" + descriptor.group(3)))
            : Optional.empty();
    if (type.isEmpty()) {
      throw new InputException(
          "does not hold floats, integers or booleans: " + InputException.quote(text.strip()));
    }
    if (Pattern.compile("'fortran_order': *True").matcher(text).find()) {
      throw new InputException("is in Fortran order; save numpy.ascontiguousarray of it");
    }
    List<Integer> axes = parseAxes(text);
    return new NpyHeader(
        type.get(),
        descriptor.group(1).equals(">") ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN,
        axes.getFirst(),
        axes.subList(1, axes.size()),
        byteCount);
  }

  private static List<Integer> parseAxes(String text) {
    Matcher shape = SHAPE.matcher(text);
    List<String> axes =
        AXIS.matcher(shape.find() ? shape.group(1) : "").results().map(MatchResult::group).toList();
    if (axes.isEmpty() || axes.size() > 9 || axes.stream().anyMatch(axis -> axis.length() > 9)) {
      throw new InputException(
          "must have 1 to 9 axes, each shorter than a billion: "
              + InputException.quote(text.strip()));
    }
    return axes.stream().map(Integer::valueOf).toList();
  }

  /** Returns the number of elements in a row, saturated at {@link Integer#MAX_VALUE}. */
  int getRowWidth() {
    return (int) rowShape.stream().mapToDouble(n -> n).reduce(1, (a, b) -> a * b);
  }
}
