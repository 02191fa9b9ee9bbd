package dev.freshet.schemas.state;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.schemas.InputException;
import java.io.ByteArrayOutputStream;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * The complete state of a learner or a reward join, as named sections of bytes.
 *
 * <p>Each section has its own format version, starting at 1. To change a section's layout,
 * increment the version passed to {@link #writeSection} and {@link #readSection}, and branch on
 * {@link SnapshotSectionInput#getFormatVersion} in the reader. Section names are persisted.
 *
 * @param sections serialized sections by name. The arrays are never modified, so snapshots can
 *     share the array of an unchanged section.
 * @param pages lazily loaded sections whose content is fixed for a given name, and whose total size
 *     may exceed the heap. Read them before the owner processes its next input.
 */
public record Snapshot(Map<String, byte[]> sections, Map<String, Supplier<byte[]>> pages) {
  private static final int FIRST_FORMAT_VERSION = 1;

  /** Serializes one section in its current format version. */
  public interface SectionWriter {
    void writeTo(DataOutput out) throws IOException;
  }

  /** Deserializes one section in any format version up to the current one. */
  public interface SectionReader {
    void readFrom(SnapshotSectionInput in) throws IOException;
  }

  /** Creates an empty snapshot. */
  public Snapshot() {
    this(new TreeMap<>(), new TreeMap<>());
  }

  /** Stores the output of {@code writer} as section {@code name}, after {@code formatVersion}. */
  public void writeSection(String name, int formatVersion, SectionWriter writer) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (DataOutputStream out = new DataOutputStream(bytes)) {
      out.writeShort(formatVersion);
      writer.writeTo(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    sections.put(name, bytes.toByteArray());
  }

  /**
   * Passes section {@code name} and its stored format version to {@code reader}.
   *
   * @param maxFormatVersion the newest version that {@code reader} supports
   * @throws InputException if the section is missing, truncated or in an unsupported version
   */
  public void readSection(String name, int maxFormatVersion, SectionReader reader) {
    try (SnapshotSectionInput in = new SnapshotSectionInput(getSection(name))) {
      int version = in.getFormatVersion();
      if (version < FIRST_FORMAT_VERSION || version > maxFormatVersion) {
        throw new InputException(
            "checkpoint section \""
                + name
                + "\" has format version "
                + version
                + "; expected "
                + FIRST_FORMAT_VERSION
                + " to "
                + maxFormatVersion
                + (version > maxFormatVersion
                    ? ", so it needs a newer Freshet"
                    : ", so the checkpoint is corrupt"));
      }
      reader.readFrom(in);
    } catch (IOException e) {
      throw new InputException("checkpoint section \"" + name + "\" is truncated", e);
    }
  }

  /** Returns the raw bytes of section {@code name}; throws {@link InputException} if missing. */
  public byte[] getSection(String name) {
    return getRequiredEntry(sections, name);
  }

  /** Returns the loader of page {@code name}; throws {@link InputException} if missing. */
  public Supplier<byte[]> getPage(String name) {
    return getRequiredEntry(pages, name);
  }

  private static <T> T getRequiredEntry(Map<String, T> entries, String name) {
    T entry = entries.get(name);
    if (entry == null) {
      throw new InputException("the checkpoint has no section \"" + name + "\"");
    }
    return entry;
  }

  /** Returns the sections and pages whose names start with {@code prefix}, without the prefix. */
  public Snapshot extractPrefixed(String prefix) {
    return new Snapshot(extractPrefixed(sections, prefix), extractPrefixed(pages, prefix));
  }

  private static <T> Map<String, T> extractPrefixed(Map<String, T> entries, String prefix) {
    Map<String, T> matches = new TreeMap<>();
    entries.forEach((name, entry) -> {
      if (name.startsWith(prefix)) {
        matches.put(name.substring(prefix.length()), entry);
      }
    });
    return matches;
  }

  /** Adds the sections and pages of {@code nested}, with {@code prefix} before each name. */
  public void putPrefixed(String prefix, Snapshot nested) {
    nested.sections.forEach((name, bytes) -> sections.put(prefix + name, bytes));
    nested.pages.forEach((name, page) -> pages.put(prefix + name, page));
  }

  public static void writeBytes(DataOutput out, byte[] bytes) throws IOException {
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  public static byte[] readBytes(DataInput in) throws IOException {
    byte[] bytes = new byte[in.readInt()];
    in.readFully(bytes);
    return bytes;
  }

  public static void writeLongs(DataOutput out, List<Long> values) throws IOException {
    out.writeInt(values.size());
    for (long value : values) {
      out.writeLong(value);
    }
  }

  public static List<Long> readLongs(DataInput in) throws IOException {
    List<Long> values = new ArrayList<>();
    for (int count = in.readInt(); count > 0; count--) {
      values.add(in.readLong());
    }
    return values;
  }

  public static void writeMap(DataOutput out, Map<String, String> map) throws IOException {
    out.writeInt(map.size());
    for (Map.Entry<String, String> entry : map.entrySet()) {
      out.writeUTF(entry.getKey());
      writeBytes(out, entry.getValue().getBytes(UTF_8));
    }
  }

  public static Map<String, String> readMap(DataInput in) throws IOException {
    Map<String, String> map = new LinkedHashMap<>();
    for (int count = in.readInt(); count > 0; count--) {
      map.put(in.readUTF(), new String(readBytes(in), UTF_8));
    }
    return map;
  }

  public static void writeFloats(DataOutput out, float[] values) throws IOException {
    ByteBuffer bytes =
        ByteBuffer.allocate(values.length * Float.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    bytes.asFloatBuffer().put(values);
    out.writeInt(values.length);
    out.write(bytes.array());
  }

  public static float[] readFloats(DataInput in) throws IOException {
    float[] values = new float[in.readInt()];
    byte[] bytes = new byte[values.length * Float.BYTES];
    in.readFully(bytes);
    ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(values);
    return values;
  }
}
