package dev.freshet.schemas.codec;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.message.SchemaStore;
import org.jspecify.annotations.Nullable;

/**
 * The known writer schemas of one record type: every released schema and the current one.
 * Immutable.
 *
 * <p>Released schemas are frozen copies in {@code schemas/src/main/avro/released/vN}. To release a
 * changed schema, copy the {@code .avsc} files to the next directory and increment {@link
 * #RELEASE_COUNT}.
 */
final class SchemaCatalog implements SchemaStore {
  /** The number of {@code released/vN} directories. A class path cannot be listed portably. */
  static final int RELEASE_COUNT = 1;

  private static final String RELEASE_PATH_PREFIX = "/dev/freshet/schemas/avro/released/v";

  private final Schema currentSchema;
  private final Map<Long, Schema> schemasByFingerprint = new LinkedHashMap<>();

  /** Creates a catalog from {@code releasedSchemas}, oldest first, and {@code currentSchema}. */
  SchemaCatalog(List<Schema> releasedSchemas, Schema currentSchema) {
    this.currentSchema = currentSchema;
    for (Schema schema : releasedSchemas) {
      schemasByFingerprint.putIfAbsent(computeFingerprint(schema), schema);
    }
    // Replaces a released schema with the same fingerprint, which lacks the Java string hints.
    schemasByFingerprint.put(computeFingerprint(currentSchema), currentSchema);
  }

  /** Loads {@code fileName} from every release that contains it, oldest first. */
  static List<Schema> loadReleasedSchemas(String fileName) {
    List<Schema> schemas = new ArrayList<>();
    for (int release = 1; release <= RELEASE_COUNT; release++) {
      String path = RELEASE_PATH_PREFIX + release + "/" + fileName;
      try (InputStream in = SchemaCatalog.class.getResourceAsStream(path)) {
        if (in != null) {
          schemas.add(new Schema.Parser().parse(in));
        }
      } catch (IOException e) {
        throw new UncheckedIOException("cannot read resource " + path, e);
      }
    }
    return schemas;
  }

  /** Returns the CRC-64-AVRO fingerprint that identifies {@code schema} in a record's header. */
  static long computeFingerprint(Schema schema) {
    return SchemaNormalization.parsingFingerprint64(schema);
  }

  Schema getCurrentSchema() {
    return currentSchema;
  }

  /** Returns the known schemas in iteration order from oldest to newest. */
  Map<Long, Schema> getSchemasByFingerprint() {
    return Collections.unmodifiableMap(schemasByFingerprint);
  }

  @Override
  public @Nullable Schema findByFingerprint(long fingerprint) {
    return schemasByFingerprint.get(fingerprint);
  }
}
