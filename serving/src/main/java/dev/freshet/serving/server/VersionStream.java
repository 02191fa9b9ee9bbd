package dev.freshet.serving.server;

import dev.freshet.policy.PolicyMetadata;
import dev.freshet.schemas.wire.Disposition;
import io.grpc.ServerCall;

/**
 * The {@code Watch} stream of one client. It sends the latest version, skipping versions superseded
 * while the stream was not ready.
 */
final class VersionStream extends ServerStream {
  VersionStream(ServerCall<byte[], byte[]> call, InferenceServer server) {
    super(call, server);
  }

  @Override
  public synchronized void onReady() {
    PolicyMetadata metadata = server.getMetadata();
    if (metadata != null && !hasSentMetadata(metadata) && call.isReady()) {
      sendReply(PendingRequest.createEmptyReply(Disposition.OK, ""), metadata);
    }
  }

  @Override
  void disableBatchDelay() {
    closeStream(DRAINING);
  }
}
