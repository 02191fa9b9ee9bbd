package dev.freshet.schemas.codec;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.wire.ChunkRecord;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Enforces the compatibility rules between the current and the released schemas. */
class SchemaCatalogTest {
  private static final Path RELEASES = Path.of("src/main/avro/released");

  static Stream<Path> listReleasedFiles() {
    return Stream.of(RELEASES.toFile().listFiles())
        .flatMap(release -> Stream.of(release.listFiles()))
        .map(file -> file.toPath());
  }

  private static SchemaCatalog findCatalog(String fullName) throws IllegalAccessException {
    List<SchemaCatalog> catalogs = new ArrayList<>();
    for (Field field : AvroCodec.class.getFields()) {
      catalogs.add(((AvroCodec<?>) field.get(null)).getCatalog());
    }
    return catalogs.stream()
        .filter(catalog -> catalog.getCurrentSchema().getFullName().equals(fullName))
        .findAny()
        .orElseThrow(() -> new AssertionError("no codec for released record " + fullName));
  }

  @Test
  void releaseCountMatchesReleaseDirectories() {
    assertThat(RELEASES.toFile().list())
        .containsExactlyInAnyOrderElementsOf(
            IntStream.rangeClosed(1, SchemaCatalog.RELEASE_COUNT).mapToObj(n -> "v" + n).toList());
  }

  @ParameterizedTest
  @MethodSource("listReleasedFiles")
  void currentSchemaReadsReleasedSchema(Path file) throws IOException, IllegalAccessException {
    Schema released = new Schema.Parser().parse(file.toFile());
    long fingerprint = SchemaCatalog.computeFingerprint(released);
    SchemaCatalog catalog = findCatalog(released.getFullName());
    Schema current = catalog.getCurrentSchema();

    assertThat(SchemaCatalog.loadReleasedSchemas(file.getFileName().toString()))
        .as("class path resources")
        .contains(released);
    assertThat(catalog.findByFingerprint(fingerprint)).isNotNull();
    assertThat(
            SchemaCompatibility.checkReaderWriterCompatibility(current, released)
                .getResult()
                .getIncompatibilities())
        .isEmpty();
    assertThat(current.getFields().stream().map(Schema.Field::name))
        .as("a released field cannot be removed, or released clients could read no record")
        .containsAll(released.getFields().stream().map(Schema.Field::name).toList());
  }

  /** Deployed clients accept only these fingerprints, so the frozen files must not change. */
  @ParameterizedTest
  @CsvSource({
    "answer.avsc, a890d3166ce21128",
    "chunk.avsc, 7520e1eb813d21f0",
    "command.avsc, 8c3263b325f1e2e6",
    "credit.avsc, 96f2071586532e89",
    "dead-letter.avsc, c6a5e2026bf6ef3a",
    "episode.avsc, a70c2725c492be0e",
    "import-mark.avsc, 94fd9b8fd9d855b9",
    "inference-reply.avsc, f2c39b1c8f0969e6",
    "inference-request.avsc, b784ce831b8d957f",
    "join-counts.avsc, 4687f034a6407a3a",
    "journal-page.avsc, c1cd2686ef44ba6e",
    "load.avsc, f31cdd84c7a9cc29",
    "progress.avsc, f2d155e25d3267ed",
    "routed.avsc, 78d380b7b10b3744",
    "vitals.avsc, afcd58f327e54e55",
  })
  void firstReleaseKeepsItsFingerprints(String fileName, String expectedFingerprint) {
    Schema schema = SchemaCatalog.loadReleasedSchemas(fileName).getFirst();

    assertThat(HexFormat.of().toHexDigits(SchemaCatalog.computeFingerprint(schema)))
        .isEqualTo(expectedFingerprint);
  }

  @Test
  void currentChunkSchemaHasFastReader() {
    assertThat(SchemaCatalog.computeFingerprint(ChunkRecord.getClassSchema()))
        .as("add a fast reader for the new chunk schema, and keep the existing one")
        .isEqualTo(ChunkDatumReader.SCHEMA_FINGERPRINT);
  }
}
