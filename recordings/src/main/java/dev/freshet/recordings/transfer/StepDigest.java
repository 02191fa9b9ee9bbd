package dev.freshet.recordings.transfer;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.recordings.FileRecording;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.util.Sha256;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;

/**
 * Hashes recorded steps independently of their file format, chunk boundaries and sessions. The
 * hashed bytes determine import ids, which are persisted: changing them would import files twice.
 */
final class StepDigest {
  private final List<Column> columns;
  private final int[] rowSizes;
  private final MessageDigest prefixDigest = Sha256.createDigest();
  private final MessageDigest stepDigest = Sha256.createDigest();

  StepDigest(String policy, Spaces spaces) {
    columns =
        Stream.of(
                spaces.observationColumns(),
                spaces.actionColumns(),
                List.of(
                    Column.REWARD,
                    Column.LOG_PROB,
                    Column.SOURCE,
                    ActionMask.getColumn(spaces.action())))
            .flatMap(List::stream)
            .toList();
    rowSizes = columns.stream().mapToInt(Column::getRowBytes).toArray();
    prefixDigest.update(policy.getBytes(UTF_8));
  }

  /** Adds the chunk's steps to the import id, and runs {@code afterStep} after each. */
  void addSteps(Chunk chunk, Runnable afterStep) {
    byte[] name = encodeName(chunk);
    byte[][] data = getColumnData(chunk);
    for (int step = 0; step < chunk.steps(); step++) {
      prefixDigest.update(name);
      digestValues(chunk, data, step, prefixDigest);
      afterStep.run();
    }
  }

  /** Returns the id of an import of the steps that were added so far. */
  String getImportId() {
    try {
      byte[] hash = ((MessageDigest) prefixDigest.clone()).digest();
      return FileRecording.IMPORT_ID_PREFIX + HexFormat.of().formatHex(hash, 0, 12);
    } catch (CloneNotSupportedException e) {
      throw new IllegalStateException("the SHA-256 provider cannot copy a digest", e);
    }
  }

  /** Returns a 64-bit hash of each step's values, without its episode name and version. */
  long[] hashValues(Chunk chunk) {
    byte[][] data = getColumnData(chunk);
    long[] hashes = new long[chunk.steps()];
    for (int step = 0; step < hashes.length; step++) {
      digestValues(chunk, data, step, stepDigest);
      hashes[step] = ByteBuffer.wrap(stepDigest.digest()).getLong();
    }
    return hashes;
  }

  /** Returns a 64-bit hash of the chunk's episode name and version. */
  long hashName(Chunk chunk) {
    return ByteBuffer.wrap(stepDigest.digest(encodeName(chunk))).getLong();
  }

  private static byte[] encodeName(Chunk chunk) {
    return (chunk.label().orElse("") + "/" + chunk.version().orElse(-1) + "/").getBytes(UTF_8);
  }

  private byte[][] getColumnData(Chunk chunk) {
    return columns.stream().map(chunk.columns()::get).toArray(byte[][]::new);
  }

  private void digestValues(Chunk chunk, byte[][] data, int step, MessageDigest digest) {
    for (int c = 0; c < data.length; c++) {
      if (data[c] != null) {
        int rowBytes = rowSizes[c];
        // An observation column has an extra row, so this includes the next observation.
        digest.update(data[c], step * rowBytes, data[c].length - (chunk.steps() - 1) * rowBytes);
      }
    }
    if (step == chunk.steps() - 1 && chunk.ending().endsEpisode()) {
      digest.update((byte) (chunk.ending().terminated() ? 1 : 0));
      digest.update((byte) (chunk.ending().truncated() ? 1 : 0));
    }
  }
}
