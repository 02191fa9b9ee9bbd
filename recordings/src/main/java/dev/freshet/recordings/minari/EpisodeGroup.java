package dev.freshet.recordings.minari;

import dev.freshet.recordings.dataset.ArrayCursor;
import dev.freshet.recordings.dataset.NumberType;
import dev.freshet.schemas.InputException;
import io.jhdf.api.Group;
import io.jhdf.api.Node;
import io.jhdf.dataset.DatasetBase;
import io.jhdf.object.datatype.DataType;
import io.jhdf.object.datatype.EnumDataType;
import io.jhdf.object.datatype.FixedPoint;
import io.jhdf.object.datatype.FloatingPoint;
import io.jhdf.object.datatype.OrderedDataType;
import java.io.IOException;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Optional;

/**
 * The arrays of one episode's HDF5 group. Links, which may lead to other files, are not followed.
 */
record EpisodeGroup(Group group) {
  /** Reads an array row by row. */
  interface RowSource {
    void readRow(float[] target) throws IOException;
  }

  /** Returns the length of an array's first axis, which is at least 1. */
  int countRows(String path) {
    int[] shape = getArray(path).getDimensions();
    if (shape.length == 0 || shape[0] == 0) {
      throw createError(path, "has no rows");
    }
    return shape[0];
  }

  /** Opens the values of {@code leaf}, which are stored as numbers or as JPEG images. */
  RowSource openRows(MinariLeaf leaf, int rowCount, int rowWidth) {
    String path = leaf.arrayPath();
    DatasetBase array = getArray(path);
    // Images whose encodings have equal lengths are stored as a matrix of bytes.
    if (leaf.getShape().size() > 1 && array.getDimensions().length <= 2) {
      validateRowCount(path, rowCount);
      return new JpegFrameReader(path, array, leaf.getShape())::readFrame;
    }
    ArrayCursor cursor = openCursor(path, rowCount, rowWidth);
    return target -> cursor.readRow(target, 0);
  }

  /** Opens an array of numbers, which must have {@code rowCount} rows of {@code rowWidth}. */
  ArrayCursor openCursor(String path, int rowCount, int rowWidth) {
    validateRowCount(path, rowCount);
    DatasetBase array = getArray(path);
    if (array.getSize() != (long) rowCount * rowWidth) {
      throw createError(
          path,
          "has the shape %s; expected %d elements in each row"
              .formatted(Arrays.toString(array.getDimensions()), rowWidth));
    }
    // h5py stores a boolean as an enumeration.
    DataType type =
        array.getDataType() instanceof EnumDataType enumeration
            ? enumeration.getBaseType()
            : array.getDataType();
    NumberType numberType =
        findNumberType(type).orElseThrow(() -> createError(path, "does not hold numbers"));
    ByteOrder order = ((OrderedDataType) type).getByteOrder();
    return new ArrayCursor(
        InputException.quote(path),
        numberType,
        rowCount,
        rowWidth,
        (firstRow, blockRows) -> {
          int[] shape = array.getDimensions().clone();
          long[] offset = new long[shape.length];
          shape[0] = blockRows;
          offset[0] = firstRow;
          return array.getSliceDataBuffer(offset, shape).order(order);
        });
  }

  private static Optional<NumberType> findNumberType(DataType type) {
    return switch (type) {
      case FloatingPoint floats -> NumberType.find('f', floats.getSize());
      case FixedPoint integers -> NumberType.find(integers.isSigned() ? 'i' : 'u', type.getSize());
      default -> Optional.empty();
    };
  }

  private void validateRowCount(String path, int rowCount) {
    if (countRows(path) != rowCount) {
      throw createError(path, "has " + countRows(path) + " rows; expected " + rowCount);
    }
    if (getArray(path).isEmpty()) {
      throw createError(path, "was never written");
    }
  }

  private DatasetBase getArray(String path) {
    Node node = group;
    for (String name : path.split("/", -1)) {
      node = node instanceof Group parent ? parent.getChild(name) : null;
    }
    if (node instanceof DatasetBase array) {
      return array;
    }
    throw createError(path, "is missing");
  }

  static InputException createError(String path, String problem) {
    return new InputException("array " + InputException.quote(path) + " " + problem);
  }
}
