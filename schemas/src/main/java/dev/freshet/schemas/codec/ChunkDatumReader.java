package dev.freshet.schemas.codec;

import dev.freshet.schemas.wire.ChunkRecord;
import dev.freshet.schemas.wire.ColumnRecord;
import dev.freshet.schemas.wire.ElementType;
import dev.freshet.schemas.wire.TotalsRecord;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.avro.io.Decoder;

/**
 * Reads a record of {@code released/v1/chunk.avsc} field by field, which is several times faster
 * than Avro's generic readers. It applies only to {@link #SCHEMA_FINGERPRINT}, so a schema change
 * cannot make it misread a record.
 */
final class ChunkDatumReader {
  /** The fingerprint of the writer schema whose layout {@link #readChunk} implements. */
  static final long SCHEMA_FINGERPRINT = 0x7520e1eb813d21f0L;

  static final int MAX_ITEMS = 256;
  private static final ElementType[] TYPES = ElementType.values();

  private ChunkDatumReader() {}

  private interface ItemReader<T> {
    T read(Decoder in) throws IOException;
  }

  static ChunkRecord readChunk(Decoder in) throws IOException {
    return new ChunkRecord(
        in.readString(),
        in.readString(),
        in.readString(),
        in.readLong(),
        in.readLong(),
        readUnionIsNonNull(in) ? in.readString() : null,
        readUnionIsNonNull(in) ? Long.valueOf(in.readLong()) : null,
        in.readInt(),
        in.readBoolean(),
        in.readBoolean(),
        readUnionIsNonNull(in) ? new TotalsRecord(in.readDouble(), in.readLong()) : null,
        readList(in, ChunkDatumReader::readColumn));
  }

  @SuppressWarnings("EnumOrdinal") // Avro encodes a symbol as its ordinal.
  private static ColumnRecord readColumn(Decoder in) throws IOException {
    return new ColumnRecord(
        in.readString(), TYPES[in.readEnum()], readList(in, Decoder::readInt), in.readBytes(null));
  }

  private static boolean readUnionIsNonNull(Decoder in) throws IOException {
    return Objects.checkIndex(in.readIndex(), 2) == 1;
  }

  private static <T> List<T> readList(Decoder in, ItemReader<T> itemReader) throws IOException {
    List<T> items = new ArrayList<>();
    for (long blockSize = in.readArrayStart(); blockSize > 0; blockSize = in.arrayNext()) {
      BoundedDatumReader.checkItemCount(items.size() + blockSize, MAX_ITEMS);
      for (long remaining = blockSize; remaining > 0; remaining--) {
        items.add(itemReader.read(in));
      }
    }
    return items;
  }
}
