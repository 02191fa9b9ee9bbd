package dev.freshet.schemas.codec;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.ChunkRecord;
import dev.freshet.schemas.wire.ColumnRecord;
import dev.freshet.schemas.wire.Credit;
import dev.freshet.schemas.wire.CreditWithPriority;
import dev.freshet.schemas.wire.ElementType;
import dev.freshet.schemas.wire.TotalsRecord;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.file.DataFileStream;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.avro.message.MissingSchemaException;
import org.junit.jupiter.api.Test;

class AvroCodecTest {
  private static final Credit CREDIT = new Credit("p", true, 7L, false, false, Map.of("g", 32L));
  private static final Schema RELEASED_CREDIT_SCHEMA =
      SchemaCatalog.loadReleasedSchemas("credit.avsc").getFirst();

  /** The codec of a future release in which {@link Credit} has gained a field. */
  private static final AvroCodec<CreditWithPriority> FUTURE_CREDIT_CODEC =
      new AvroCodec<>(
          new SchemaCatalog(List.of(RELEASED_CREDIT_SCHEMA), CreditWithPriority.SCHEMA),
          16,
          Map.of());

  private static final String CHUNK_SCHEMA_JSON =
      SchemaNormalization.toParsingForm(ChunkRecord.getClassSchema());

  /** A hypothetical past chunk schema, without the {@code label} field. */
  private static final Schema OLDEST_CHUNK_SCHEMA =
      parseChunkSchema("{\"name\":\"label\",\"type\":[\"null\",\"string\"]},", ",\"UINT8\"");

  /** Its successor, which still lacks the symbol {@code UINT8} in the nested column record. */
  private static final Schema OLDER_CHUNK_SCHEMA = parseChunkSchema(",\"UINT8\"");

  private static final AvroCodec<ChunkRecord> EVOLVED_CHUNK_CODEC =
      new AvroCodec<>(
          new SchemaCatalog(
              List.of(OLDEST_CHUNK_SCHEMA, OLDER_CHUNK_SCHEMA), ChunkRecord.getClassSchema()),
          ChunkDatumReader.MAX_ITEMS,
          Map.of(
              ChunkDatumReader.SCHEMA_FINGERPRINT, (in, source) -> ChunkDatumReader.readChunk(in)));

  private static Schema parseChunkSchema(String... removedFragments) {
    String json = CHUNK_SCHEMA_JSON;
    for (String fragment : removedFragments) {
      assertThat(json).contains(fragment);
      json = json.replace(fragment, "");
    }
    return new Schema.Parser().parse(json);
  }

  private static ChunkRecord createChunk(ElementType type, int columnCount) {
    ColumnRecord column = new ColumnRecord("obs", type, List.of(2), ByteBuffer.wrap(new byte[8]));
    return ChunkRecord.newBuilder()
        .setPolicy("p")
        .setActor("a")
        .setSession("s")
        .setSequence(3)
        .setEpisode(4)
        .setVersion(5L)
        .setSteps(1)
        .setTerminated(true)
        .setTruncated(false)
        .setTotals(new TotalsRecord(1.5, 6L))
        .setColumns(Collections.nCopies(columnCount, column))
        .build();
  }

  /** Decodes like a released client, which accepts only the fingerprint of {@code schema}. */
  private static GenericRecord decodeWithOnly(Schema schema, byte[] bytes) throws IOException {
    return new BinaryMessageDecoder<GenericRecord>(GenericData.get(), schema).decode(bytes);
  }

  @Test
  void readsReleasedBytesAfterFieldIsAdded() {
    byte[] releasedBytes = AvroCodec.CREDIT.encode(CREDIT);

    assertThat(FUTURE_CREDIT_CODEC.canDecode(releasedBytes)).isTrue();
    assertThat(FUTURE_CREDIT_CODEC.decode(releasedBytes))
        .isEqualTo(CreditWithPriority.copyOf(CREDIT, 0));
  }

  @Test
  void writesReleasedBytesWhileAddedFieldHasDefaultValue() throws IOException {
    byte[] bytes = FUTURE_CREDIT_CODEC.encode(CreditWithPriority.copyOf(CREDIT, 0));

    assertThat(bytes).isEqualTo(AvroCodec.CREDIT.encode(CREDIT));
    assertThat(decodeWithOnly(RELEASED_CREDIT_SCHEMA, bytes).get("published")).isEqualTo(7L);
  }

  @Test
  void writesCurrentSchemaWhenAddedFieldIsUsed() {
    CreditWithPriority credit = CreditWithPriority.copyOf(CREDIT, 2);

    byte[] bytes = FUTURE_CREDIT_CODEC.encode(credit);

    assertThat(FUTURE_CREDIT_CODEC.decode(bytes)).isEqualTo(credit);
    assertThatThrownBy(() -> decodeWithOnly(RELEASED_CREDIT_SCHEMA, bytes))
        .isInstanceOf(MissingSchemaException.class);
  }

  @Test
  void writesOldestSchemaThatRepresentsFieldsAndNestedEnumSymbols() throws IOException {
    ChunkRecord unlabeled = createChunk(ElementType.INT32, 2);
    ChunkRecord labeled = createChunk(ElementType.INT32, 2);
    labeled.setLabel("label");
    ChunkRecord withNewSymbol = createChunk(ElementType.UINT8, 2);

    assertRoundTripUsesSchema(unlabeled, OLDEST_CHUNK_SCHEMA);
    assertRoundTripUsesSchema(labeled, OLDER_CHUNK_SCHEMA);
    assertRoundTripUsesSchema(withNewSymbol, ChunkRecord.getClassSchema());
  }

  private static void assertRoundTripUsesSchema(ChunkRecord chunk, Schema schema)
      throws IOException {
    byte[] bytes = EVOLVED_CHUNK_CODEC.encode(chunk);

    assertThat(decodeWithOnly(schema, bytes).get("sequence")).isEqualTo(3L);
    assertThat(EVOLVED_CHUNK_CODEC.decode(bytes)).isEqualTo(chunk);
  }

  @Test
  void resolvesSchemaEmbeddedInContainerFile() throws IOException {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    try (DataFileWriter<Credit> writer = new DataFileWriter<>(AvroCodec.CREDIT.getWriter())) {
      writer.create(Credit.getClassSchema(), file).append(CREDIT);
    }

    try (DataFileStream<CreditWithPriority> records =
        new DataFileStream<>(
            new ByteArrayInputStream(file.toByteArray()), FUTURE_CREDIT_CODEC.newReader())) {
      assertThat(records.next()).isEqualTo(CreditWithPriority.copyOf(CREDIT, 0));
    }
  }

  @Test
  void rejectsUnknownFingerprintAndNamesExpectedType() {
    byte[] bytes = FUTURE_CREDIT_CODEC.encode(CreditWithPriority.copyOf(CREDIT, 2));

    assertThat(AvroCodec.CREDIT.canDecode(bytes)).isFalse();
    assertThatThrownBy(() -> AvroCodec.CREDIT.decode(bytes))
        .isInstanceOf(InputException.class)
        .hasMessageContainingAll(
            "fingerprint " + HexFormat.of().formatHex(bytes, 2, 10),
            "version of Credit",
            "needs a newer Freshet");
  }

  @Test
  void limitsArrayLengthInFastAndResolvingReaders() {
    for (ElementType type : List.of(ElementType.UINT8, ElementType.INT32)) {
      byte[] bytes = EVOLVED_CHUNK_CODEC.encode(createChunk(type, ChunkDatumReader.MAX_ITEMS + 1));

      assertThatThrownBy(() -> EVOLVED_CHUNK_CODEC.decode(bytes))
          .isInstanceOf(InputException.class)
          .hasMessageContaining("more than 256 items");
    }
  }

  @Test
  void rejectsTruncatedAndTrailingBytesOfReleasedSchema() {
    byte[] bytes = AvroCodec.CREDIT.encode(CREDIT);

    for (int length : new int[] {bytes.length - 1, bytes.length + 1}) {
      assertThatThrownBy(() -> FUTURE_CREDIT_CODEC.decode(Arrays.copyOf(bytes, length)))
          .isInstanceOf(InputException.class)
          .hasMessageContaining("truncated or corrupt");
    }
  }
}
