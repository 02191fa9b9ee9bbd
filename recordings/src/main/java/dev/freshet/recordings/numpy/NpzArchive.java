package dev.freshet.recordings.numpy;

import dev.freshet.recordings.dataset.ArrayCursor;
import dev.freshet.schemas.InputException;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import org.apache.commons.io.IOUtils;

/**
 * An open {@code .npz} file: a ZIP archive with one {@code .npy} entry for each array. Only the
 * arrays that are asked for are read. An {@link InputException} names the array, but not the file.
 */
final class NpzArchive implements Closeable {
  private static final String SUFFIX = ".npy";

  private final ZipFile zip;

  NpzArchive(Path file) throws IOException {
    try {
      zip = new ZipFile(file.toFile());
    } catch (ZipException | EOFException e) {
      throw new IOException("the file is truncated or is not a .npz archive", e);
    }
  }

  /** Returns the names of the arrays, sorted. */
  List<String> listArrays() {
    return zip.stream()
        .map(ZipEntry::getName)
        .filter(name -> name.endsWith(SUFFIX))
        .map(name -> name.substring(0, name.length() - SUFFIX.length()))
        .sorted()
        .toList();
  }

  boolean hasArray(String name) {
    return zip.getEntry(name + SUFFIX) != null;
  }

  NpyHeader readHeader(String name) throws IOException {
    ZipEntry entry = getEntry(name);
    try (InputStream in = zip.getInputStream(entry)) {
      NpyHeader header = NpyHeader.read(in);
      double expectedBytes =
          (double) header.rowCount() * header.getRowWidth() * header.type().getByteCount();
      long actualBytes = entry.getSize() - header.byteCount();
      if (expectedBytes != (double) actualBytes) {
        throw new InputException(
            "has %d bytes, which does not match its %d rows of shape %s"
                .formatted(actualBytes, header.rowCount(), header.rowShape()));
      }
      return header;
    } catch (InputException e) {
      throw new InputException(describeArray(name) + " " + e.getMessage(), e);
    } catch (ZipException | EOFException e) {
      throw createCorruptionError(name, e);
    }
  }

  /** Throws unless the array has {@code rowCount} rows. */
  void validateRowCount(String name, long rowCount) throws IOException {
    long actual = readHeader(name).rowCount();
    if (actual != rowCount) {
      throw new InputException(
          describeArray(name) + " has " + actual + " rows; expected " + rowCount);
    }
  }

  /** Throws unless the array has {@code rowCount} rows of one element. */
  void validateVector(String name, long rowCount) throws IOException {
    validateRowCount(name, rowCount);
    NpyHeader header = readHeader(name);
    if (header.getRowWidth() != 1) {
      throw new InputException(
          describeArray(name)
              + " has rows of shape "
              + header.rowShape()
              + "; expected one number");
    }
  }

  /** Opens a cursor, which is valid until this archive is closed. It verifies the CRC-32. */
  ArrayCursor openCursor(String name) throws IOException {
    NpyHeader header = readHeader(name);
    ZipEntry entry = getEntry(name);
    CheckedInputStream in = new CheckedInputStream(zip.getInputStream(entry), new CRC32());
    in.skipNBytes(header.byteCount());
    int rowWidth = header.getRowWidth();
    return new ArrayCursor(
        describeArray(name),
        header.type(),
        header.rowCount(),
        rowWidth,
        (firstRow, rowCount) -> {
          try {
            byte[] bytes =
                IOUtils.toByteArray(in, rowCount * rowWidth * header.type().getByteCount());
            if (firstRow + rowCount == header.rowCount()
                && in.getChecksum().getValue() != entry.getCrc()) {
              throw new ZipException("invalid CRC-32");
            }
            return ByteBuffer.wrap(bytes).order(header.order());
          } catch (ZipException | EOFException e) {
            throw createCorruptionError(name, e);
          }
        });
  }

  private ZipEntry getEntry(String name) {
    ZipEntry entry = zip.getEntry(name + SUFFIX);
    if (entry == null) {
      throw new InputException(
          "%s is missing; the archive has %s"
              .formatted(
                  describeArray(name),
                  listArrays().stream().limit(32).map(InputException::quote).toList()));
    }
    return entry;
  }

  private static InputException createCorruptionError(String name, IOException cause) {
    return new InputException(
        describeArray(name) + " is truncated or corrupt: " + cause.getMessage(), cause);
  }

  static String describeArray(String name) {
    return "array " + InputException.quote(name);
  }

  @Override
  public void close() throws IOException {
    zip.close();
  }
}
