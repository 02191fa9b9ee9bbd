package dev.freshet.serving;

import dev.freshet.schemas.InputException;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Map;
import java.util.Optional;

/** Defines the gRPC inference service. Messages are Avro records in single-object encoding. */
public final class InferenceProtocol {
  public static final String SERVICE = "freshet.Inference";
  public static final int MAX_REQUEST_BYTES = 16 << 20;
  public static final String TOKEN_VARIABLE = "FRESHET_SERVE_TOKEN";
  public static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  /**
   * Requests the environment's spaces in each reply's profile. They are opt-in, because released
   * clients reject unknown properties.
   */
  public static final Metadata.Key<String> ENV_SPACES =
      Metadata.Key.of("freshet-env-spaces", Metadata.ASCII_STRING_MARSHALLER);

  /** Requests the active canary trial in each reply's profile. Opt-in, like {@link #ENV_SPACES}. */
  public static final Metadata.Key<String> CANARY =
      Metadata.Key.of("freshet-canary", Metadata.ASCII_STRING_MARSHALLER);

  /**
   * An optional request column with one little-endian int32, a trial id. The candidate of that
   * trial serves the request if the trial is active, and otherwise the stable version does.
   */
  public static final String CANDIDATE_COLUMN = "candidate";

  /** Both the idle time before a keepalive ping and the timeout for its acknowledgment. */
  public static final long KEEPALIVE_SECONDS = 10;

  /** The inference method. Each stream counts as one client, and receives one reply per request. */
  public static final MethodDescriptor<byte[], byte[]> ACT =
      createMethodDescriptor("Act", MethodDescriptor.MethodType.BIDI_STREAMING);

  /**
   * The version subscription. Takes an empty message and streams a reply without rows for each
   * served version.
   */
  public static final MethodDescriptor<byte[], byte[]> WATCH =
      createMethodDescriptor("Watch", MethodDescriptor.MethodType.SERVER_STREAMING);

  private InferenceProtocol() {}

  private static MethodDescriptor<byte[], byte[]> createMethodDescriptor(
      String name, MethodDescriptor.MethodType type) {
    MethodDescriptor.Marshaller<byte[]> bytes =
        new MethodDescriptor.Marshaller<>() {
          @Override
          public InputStream stream(byte[] message) {
            return new ByteArrayInputStream(message);
          }

          @Override
          public byte[] parse(InputStream stream) {
            try {
              // gRPC has buffered the complete message, so available() is its size.
              return stream.readNBytes(stream.available());
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          }
        };
    return MethodDescriptor.newBuilder(bytes, bytes)
        .setType(type)
        .setFullMethodName(MethodDescriptor.generateFullMethodName(SERVICE, name))
        .build();
  }

  /**
   * Returns the {@link #AUTHORIZATION} header value, if {@code environment} sets {@link
   * #TOKEN_VARIABLE}.
   */
  public static Optional<String> readBearerToken(Map<String, String> environment) {
    String token = environment.getOrDefault(TOKEN_VARIABLE, "").strip();
    if (!token.matches("[!-~]*")) {
      throw new InputException(TOKEN_VARIABLE + " must be printable ASCII, with no spaces");
    }
    return token.isEmpty() ? Optional.empty() : Optional.of("Bearer " + token);
  }

  /** Packs equal-length {@code rows} as little-endian float32, the layout of a reply's fields. */
  public static ByteBuffer packRows(float[][] rows) {
    ByteBuffer bytes =
        ByteBuffer.allocate(rows.length * rows[0].length * Float.BYTES)
            .order(ByteOrder.LITTLE_ENDIAN);
    FloatBuffer floats = bytes.asFloatBuffer();
    for (float[] row : rows) {
      floats.put(row);
    }
    return bytes;
  }

  public static float[][] unpackRows(ByteBuffer bytes, int rowCount) {
    FloatBuffer floats = bytes.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
    float[][] rows = new float[rowCount][floats.remaining() / rowCount];
    for (float[] row : rows) {
      floats.get(row);
    }
    return rows;
  }
}
