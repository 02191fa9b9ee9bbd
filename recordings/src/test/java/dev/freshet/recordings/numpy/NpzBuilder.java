package dev.freshet.recordings.numpy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Writes {@code .npz} files whose elements appear uncompressed. */
final class NpzBuilder {
  private final Map<String, byte[]> entries = new LinkedHashMap<>();

  /** Adds or replaces an array. {@code type} and {@code shape} are written as NumPy writes them. */
  NpzBuilder putArray(String name, String type, String shape, double... values) {
    String header =
        "{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n".formatted(type, shape);
    ByteBuffer buffer = ByteBuffer.allocate(256 + 8 * values.length).order(ByteOrder.LITTLE_ENDIAN);
    buffer.put("\u0093NUMPY\1\0".getBytes(ISO_8859_1)).putShort((short) header.length());
    buffer.put(header.getBytes(ISO_8859_1));
    buffer.order(type.startsWith(">") ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
    for (double value : values) {
      switch (type.substring(1)) {
        case "f2" -> buffer.putShort(Float.floatToFloat16((float) value));
        case "f4" -> buffer.putFloat((float) value);
        case "f8" -> buffer.putDouble(value);
        case "i8" -> buffer.putLong((long) value);
        default -> buffer.put((byte) value);
      }
    }
    byte[] bytes = new byte[buffer.position()];
    buffer.flip().get(bytes);
    entries.put(name + ".npy", bytes);
    return this;
  }

  NpzBuilder putVector(String name, String type, double... values) {
    return putArray(name, type, "(" + values.length + ",)", values);
  }

  Path write(Path file) throws IOException {
    try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(file))) {
      zip.setLevel(Deflater.NO_COMPRESSION);
      for (Map.Entry<String, byte[]> entry : entries.entrySet()) {
        zip.putNextEntry(new ZipEntry(entry.getKey()));
        zip.write(entry.getValue());
      }
    }
    return file;
  }
}
