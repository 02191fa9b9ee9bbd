package dev.freshet.jobs.checkpoint;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.state.Snapshot;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The CRC-32C of each section, or of each page, of a stored snapshot. Flink's heap state backend
 * has no checksums, so it would restore corrupt bytes.
 */
final class StateChecksums {
  private final String section;
  private final Map<String, Integer> checksumsByName = new TreeMap<>();

  /** Creates an empty set of checksums, which is stored as the section named {@code section}. */
  StateChecksums(String section) {
    this.section = section;
  }

  private static int computeChecksum(byte[] bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    return (int) crc.getValue();
  }

  void recordEntry(String name, byte[] bytes) {
    checksumsByName.put(name, computeChecksum(bytes));
  }

  Set<String> getNames() {
    return checksumsByName.keySet();
  }

  /** Returns {@code bytes}, unless they are missing or differ from the recorded entry. */
  byte[] verifyEntry(String name, byte @Nullable [] bytes) {
    Integer expected = checksumsByName.get(name);
    if (bytes == null || (expected != null && expected != computeChecksum(bytes))) {
      throw new InputException(
          "the checkpoint is corrupt: its entry "
              + InputException.quote(name)
              + (bytes == null ? " is missing" : " does not match its checksum")
              + "; restore an earlier checkpoint");
    }
    return bytes;
  }

  /** Writes the checksums to {@code snapshot}, and returns the bytes of that section. */
  byte[] writeTo(Snapshot snapshot) {
    snapshot.writeSection(
        section,
        1,
        out -> {
          out.writeInt(checksumsByName.size());
          for (Map.Entry<String, Integer> entry : checksumsByName.entrySet()) {
            out.writeUTF(entry.getKey());
            out.writeInt(entry.getValue());
          }
        });
    return snapshot.getSection(section);
  }

  /** Reads the checksums, which the snapshots of the first release do not have. */
  void readFrom(Snapshot snapshot) {
    if (snapshot.sections().containsKey(section)) {
      snapshot.readSection(
          section,
          1,
          in -> {
            for (int count = in.readInt(); count > 0; count--) {
              checksumsByName.put(in.readUTF(), in.readInt());
            }
          });
    }
  }
}
