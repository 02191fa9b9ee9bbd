package dev.freshet.schemas.codec;

import dev.freshet.schemas.wire.Freshness;
import dev.freshet.schemas.wire.Routed;
import dev.freshet.schemas.wire.RoutedKind;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.avro.io.BinaryData;
import org.apache.avro.io.Decoder;

/**
 * Reads and writes a record of {@code released/v1/routed.avsc} field by field. Every chunk passes
 * through one, so writing copies its payload once, and reading does not copy it. It applies only to
 * {@link #SCHEMA_FINGERPRINT}.
 */
@SuppressWarnings("EnumOrdinal") // Avro encodes a symbol as its ordinal.
final class RoutedDatumCodec {
  /** The fingerprint of the schema whose layout this class implements. */
  static final long SCHEMA_FINGERPRINT =
      SchemaCatalog.computeFingerprint(SchemaCatalog.loadReleasedSchemas("routed.avsc").getFirst());

  /** Six variable-length integers precede the payload. */
  private static final int MAX_FIELD_BYTES = 6 * 10;

  private static final RoutedKind[] KINDS = RoutedKind.values();
  private static final Freshness[] FRESHNESS_VALUES = Freshness.values();

  private RoutedDatumCodec() {}

  /** Returns a record whose payload is a view of the end of {@code source}. */
  static Routed readRouted(Decoder in, ByteBuffer source) throws IOException {
    return new Routed(
        KINDS[in.readEnum()],
        in.readInt(),
        in.readLong(),
        in.readLong(),
        FRESHNESS_VALUES[in.readEnum()],
        readFinalBytes(in, source));
  }

  /** The caller checks that no input remains, which makes these the last bytes of the source. */
  private static ByteBuffer readFinalBytes(Decoder in, ByteBuffer source) throws IOException {
    int length = in.readInt();
    ByteBuffer bytes = source.slice(source.limit() - length, length);
    in.skipFixed(length);
    return bytes;
  }

  /** Returns {@code header} followed by the encoding of {@code routed}. */
  static byte[] writeRouted(byte[] header, Routed routed) {
    ByteBuffer payload = routed.getPayload();
    byte[] prefix = Arrays.copyOf(header, header.length + MAX_FIELD_BYTES);
    int length = header.length;
    length += BinaryData.encodeInt(routed.getKind().ordinal(), prefix, length);
    length += BinaryData.encodeInt(routed.getPartition(), prefix, length);
    length += BinaryData.encodeLong(routed.getOffset(), prefix, length);
    length += BinaryData.encodeLong(routed.getCount(), prefix, length);
    length += BinaryData.encodeInt(routed.getFreshness().ordinal(), prefix, length);
    length += BinaryData.encodeInt(payload.remaining(), prefix, length);
    return ByteBuffer.allocate(length + payload.remaining())
        .put(prefix, 0, length)
        .put(payload.duplicate())
        .array();
  }
}
