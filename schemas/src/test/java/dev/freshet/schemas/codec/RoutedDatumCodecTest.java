package dev.freshet.schemas.codec;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.Freshness;
import dev.freshet.schemas.wire.Routed;
import dev.freshet.schemas.wire.RoutedKind;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;

class RoutedDatumCodecTest {
  private final RandomGenerator random = new SplittableRandom(0);

  private <T> T pickValue(T[] values) {
    return values[random.nextInt(values.length)];
  }

  private Routed createRecord(int payloadBytes) {
    byte[] payload = new byte[payloadBytes];
    random.nextBytes(payload);
    return new Routed(
        pickValue(RoutedKind.values()),
        random.nextInt(),
        random.nextLong(),
        random.nextLong() >> random.nextInt(Long.SIZE),
        pickValue(Freshness.values()),
        ByteBuffer.wrap(payload));
  }

  @Test
  void matchesAvrosGeneratedEncoding() {
    AvroCodec<Routed> reference = new AvroCodec<>(AvroCodec.ROUTED.getCatalog(), 0, Map.of());
    for (int payloadBytes = 0; payloadBytes < 200; payloadBytes++) {
      Routed record = createRecord(payloadBytes);
      byte[] bytes = AvroCodec.ROUTED.encode(record);

      assertThat(bytes).isEqualTo(reference.encode(record));
      assertThat(AvroCodec.ROUTED.decode(bytes)).isEqualTo(record);
    }
  }

  @Test
  void decodesNestedRecordWithoutCopyingPayloads() {
    Routed inner = createRecord(100);
    Routed outer = createRecord(0);
    outer.setPayload(ByteBuffer.wrap(AvroCodec.ROUTED.encode(inner)));
    byte[] bytes = AvroCodec.ROUTED.encode(outer);

    Routed decoded = AvroCodec.ROUTED.decode(AvroCodec.ROUTED.decode(bytes).getPayload());

    assertThat(decoded).isEqualTo(inner);
    assertThat(decoded.getPayload().array()).isSameAs(bytes);
  }

  @Test
  void rejectsTruncatedAndExtendedRecords() {
    byte[] bytes = AvroCodec.ROUTED.encode(createRecord(5));
    for (int length = 0; length <= bytes.length + 2; length++) {
      byte[] resized = Arrays.copyOf(bytes, length);
      if (length != bytes.length) {
        assertThatThrownBy(() -> AvroCodec.ROUTED.decode(resized))
            .isInstanceOf(InputException.class);
      }
    }
  }
}
