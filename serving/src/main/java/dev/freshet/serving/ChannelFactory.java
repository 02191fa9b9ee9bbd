package dev.freshet.serving;

import dev.freshet.schemas.InputException;
import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.MetadataUtils;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Creates gRPC channels. TLS is the default except for loopback addresses; a {@code tls://} or
 * {@code plain://} prefix overrides it.
 */
final class ChannelFactory {
  static final String CA_FILE_VARIABLE = "FRESHET_SERVE_CA";
  private static final Pattern ADDRESS =
      Pattern.compile("(?:(tls|plain)://)?([\\w.-]+|\\[[\\p{XDigit}:]+\\]):(\\d{1,5})");
  private static final Pattern LOOPBACK = Pattern.compile("localhost|127(\\.\\d+){3}|\\[::1\\]");

  private ChannelFactory() {}

  static ManagedChannel openChannel(
      String address, Map<String, String> environment, boolean joinsTrials) {
    Matcher matcher = ADDRESS.matcher(address);
    if (!matcher.matches() || Integer.parseInt(matcher.group(3)) > 0xFFFF) {
      throw new InputException(
          "an inference server's address must be HOST:PORT, optionally prefixed with tls:// or plain://, not "
              + InputException.quote(address));
    }
    boolean tls =
        matcher.group(1) == null
            ? !LOOPBACK.matcher(matcher.group(2)).matches()
            : matcher.group(1).equals("tls");
    Metadata headers = new Metadata();
    headers.put(InferenceProtocol.ENV_SPACES, "1");
    if (joinsTrials) {
      headers.put(InferenceProtocol.CANARY, "1");
    }
    InferenceProtocol.readBearerToken(environment)
        .ifPresent(token -> headers.put(InferenceProtocol.AUTHORIZATION, token));
    try {
      return Grpc.newChannelBuilder(
              "dns:///" + matcher.group(2) + ":" + matcher.group(3),
              tls
                  ? createTlsCredentials(environment.getOrDefault(CA_FILE_VARIABLE, ""))
                  : InsecureChannelCredentials.create())
          .intercept(MetadataUtils.newAttachHeadersInterceptor(headers))
          .keepAliveTime(InferenceProtocol.KEEPALIVE_SECONDS, TimeUnit.SECONDS)
          .keepAliveTimeout(InferenceProtocol.KEEPALIVE_SECONDS, TimeUnit.SECONDS)
          .maxInboundMessageSize(Integer.MAX_VALUE)
          .disableRetry()
          .build();
    } catch (IllegalArgumentException e) {
      throw new InputException(
          "cannot use "
              + address
              + (tls ? " with " + CA_FILE_VARIABLE : "")
              + ": "
              + e.getMessage(),
          e);
    }
  }

  private static ChannelCredentials createTlsCredentials(String caFile) {
    try {
      return caFile.isEmpty()
          ? TlsChannelCredentials.create()
          : TlsChannelCredentials.newBuilder()
              .trustManager(new ByteArrayInputStream(Files.readAllBytes(Path.of(caFile))))
              .build();
    } catch (IOException e) {
      throw InputException.forFile(Path.of(caFile), e);
    }
  }
}
