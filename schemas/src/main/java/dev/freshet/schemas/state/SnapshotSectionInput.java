package dev.freshet.schemas.state;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;

/** The content of one {@link Snapshot} section, with the format version it was written in. */
public final class SnapshotSectionInput extends DataInputStream {
  private final int formatVersion;

  SnapshotSectionInput(byte[] section) throws IOException {
    super(new ByteArrayInputStream(section));
    formatVersion = readShort();
  }

  /** Returns the stored format version. Read a field only if this version contains it. */
  public int getFormatVersion() {
    return formatVersion;
  }
}
