package dev.freshet.serving.server;

import dev.freshet.policy.EnvSpaces;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.InferenceReply;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The server side of a gRPC stream. Methods are synchronized because {@link ServerCall} is not
 * thread-safe.
 */
abstract class ServerStream extends ServerCall.Listener<byte[]> {
  static final io.grpc.Status DRAINING =
      io.grpc.Status.UNAVAILABLE.withDescription("it is shutting down");

  final ServerCall<byte[], byte[]> call;
  final InferenceServer server;
  volatile boolean acceptsEnvSpaces;
  volatile boolean acceptsTrials;
  private volatile boolean open = true;
  private @Nullable PolicyMetadata sentMetadata;

  ServerStream(ServerCall<byte[], byte[]> call, InferenceServer server) {
    this.call = call;
    this.server = server;
  }

  final boolean isOpen() {
    return open;
  }

  /** Closes the stream after any in-flight request completes. */
  abstract void disableBatchDelay();

  @SuppressWarnings("ReferenceEquality") // A fast path for the common case.
  final boolean hasSentMetadata(PolicyMetadata metadata) {
    return metadata == sentMetadata || metadata.equals(sentMetadata);
  }

  final synchronized void sendReply(InferenceReply reply, @Nullable PolicyMetadata metadata) {
    reply.setPolicy(server.settings.policy());
    if (metadata != null) {
      reply.setVersion(metadata.version());
      reply.setProfile(hasSentMetadata(metadata) ? "" : formatProfile(metadata));
      sentMetadata = metadata;
    }
    if (open) {
      call.sendMessage(AvroCodec.REPLY.encode(reply));
    }
  }

  private String formatProfile(PolicyMetadata metadata) {
    return metadata
        .withEnvSpaces(acceptsEnvSpaces ? metadata.envSpaces() : EnvSpaces.NONE)
        .withTrial(acceptsTrials ? metadata.trial() : Optional.empty())
        .toJson();
  }

  final synchronized void closeStream(io.grpc.Status status) {
    if (open) {
      onCancel();
      call.close(status, new Metadata());
    }
  }

  @Override
  public final synchronized void onCancel() {
    open = false;
    server.removeStream(this);
  }
}
