package dev.freshet.learning.replay.storage;

import java.nio.ByteBuffer;

/**
 * A frame stack that a compacted page omits, because an earlier and a later stack of its episode
 * together hold all its frames. All offsets are those of the page before compaction. The encoding
 * is persisted in checkpoints.
 *
 * @param offset where the stack was
 * @param earlierShift how many bytes each group has moved since the stack at {@code earlierOffset}
 * @param laterShift how many more bytes each group moves until the stack at {@code laterOffset}
 */
record OmittedStack(
    int offset,
    int length,
    int groupBytes,
    int earlierOffset,
    int earlierShift,
    int laterOffset,
    int laterShift) {
  static final int ENCODED_BYTES = 7 * Integer.BYTES;

  static OmittedStack readFrom(ByteBuffer in) {
    return new OmittedStack(
        in.getInt(), in.getInt(), in.getInt(), in.getInt(), in.getInt(), in.getInt(), in.getInt());
  }

  void writeTo(ByteBuffer out) {
    out.putInt(offset).putInt(length).putInt(groupBytes);
    out.putInt(earlierOffset).putInt(earlierShift).putInt(laterOffset).putInt(laterShift);
  }
}
