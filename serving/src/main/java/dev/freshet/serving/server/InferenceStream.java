package dev.freshet.serving.server;

import dev.freshet.policy.PolicyMetadata;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Disposition;
import dev.freshet.schemas.wire.InferenceReply;
import dev.freshet.schemas.wire.InferenceRequest;
import io.grpc.ServerCall;
import io.grpc.netty.shaded.io.netty.util.internal.ThreadExecutorMap;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * The {@code Act} stream of one client. The next request is read only after the transport accepts
 * the previous reply, which bounds the memory per client.
 */
final class InferenceStream extends ServerStream {
  /** The Netty event loop that created this stream and performs all of its I/O. */
  final Executor eventLoop = ThreadExecutorMap.currentExecutor();

  private boolean requestInFlight;
  private boolean readSuspended;
  private io.grpc.@Nullable Status pendingCloseStatus;

  InferenceStream(ServerCall<byte[], byte[]> call, InferenceServer server) {
    super(call, server);
  }

  @Override
  public synchronized void onMessage(byte[] message) {
    if (!isOpen()) {
      return;
    }
    requestInFlight = true;
    PolicyMetadata metadata = server.getMetadata();
    enqueueOrReject(message, metadata)
        .ifPresent(reply -> {
          server.batcher.expectRequests(List.of(this));
          completeRequest(reply, metadata);
        });
  }

  /** Enqueues the request and returns empty, or returns an immediate reply. */
  private Optional<InferenceReply> enqueueOrReject(
      byte[] message, @Nullable PolicyMetadata metadata) {
    if (metadata == null) {
      return Optional.of(
          PendingRequest.createEmptyReply(Disposition.UNAVAILABLE, "it has no weights yet"));
    }
    try {
      InferenceRequest request = AvroCodec.REQUEST.decode(message);
      if (request.getRows() == 0) {
        return Optional.of(PendingRequest.createEmptyReply(Disposition.OK, ""));
      }
      // Rejection must be cheap, so a request is unpacked only if the queue appears to have
      // capacity.
      int queueCapacity = server.settings.queueCapacity();
      boolean queueFull =
          request.getRows() <= queueCapacity
              && server.batcher.getQueuedRowCount() + request.getRows() > queueCapacity;
      return !queueFull
              && server.batcher.offerRequest(
                  PendingRequest.parseRequest(this, request, metadata, queueCapacity))
          ? Optional.empty()
          : Optional.of(PendingRequest.createEmptyReply(Disposition.BUSY, "has a full queue"));
    } catch (InputException e) {
      return Optional.of(
          PendingRequest.createEmptyReply(Disposition.INVALID, String.valueOf(e.getMessage())));
    }
  }

  synchronized void completeRequest(InferenceReply reply, @Nullable PolicyMetadata metadata) {
    server.metrics.recordReply(reply.getOutcome());
    sendReply(reply, metadata);
    requestInFlight = false;
    readSuspended = true;
    if (pendingCloseStatus != null) {
      closeStream(pendingCloseStatus);
    } else {
      onReady();
    }
  }

  @Override
  public synchronized void onReady() {
    if (readSuspended && call.isReady()) {
      readSuspended = false;
      call.request(1);
    }
  }

  @Override
  public void onHalfClose() {
    closeWhenIdle(io.grpc.Status.OK);
  }

  @Override
  void disableBatchDelay() {
    closeWhenIdle(DRAINING);
  }

  private synchronized void closeWhenIdle(io.grpc.Status status) {
    pendingCloseStatus = status;
    if (!requestInFlight) {
      closeStream(status);
    }
  }
}
