package dev.freshet.serving.server;

import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.wire.Disposition;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One copy of the served networks, with a thread that processes batches. */
final class ModelReplica implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ModelReplica.class);

  private final ReplicaNetworks networks;
  private final DynamicBatcher batcher;
  private final ServerMetrics metrics;
  private final Thread thread = new Thread(this::runBatchLoop, "freshet-replica");

  /** A task that builds and sends one reply, which must run on {@code eventLoop}. */
  private record ReplyTask(Executor eventLoop, Runnable action) {}

  ModelReplica(ReplicaNetworks networks, DynamicBatcher batcher, ServerMetrics metrics) {
    this.networks = networks;
    this.batcher = batcher;
    this.metrics = metrics;
    thread.setDaemon(true);
    thread.start();
  }

  String getDevice() {
    return networks.getDevice();
  }

  PolicyMetadata loadWeights(PolicyFile file) {
    return networks.loadWeights(file);
  }

  private void runBatchLoop() {
    try {
      while (true) {
        processBatch(batcher.takeBatch());
      }
    } catch (InterruptedException e) {
      // close() interrupts this thread.
    }
  }

  private void processBatch(DynamicBatcher.Batch batch) {
    long start = System.nanoTime();
    List<PendingRequest> requests = batch.requests();
    List<ReplyTask> replyTasks = predictRequests(requests);
    metrics.recordBatch(batch, start, System.nanoTime());
    batcher.expectRequests(requests.stream().map(PendingRequest::client).toList());
    // Group replies by event loop: one wake-up per reply would cost as much as the forward pass.
    Map<Executor, List<Runnable>> replies = new HashMap<>();
    for (ReplyTask task : replyTasks) {
      replies.computeIfAbsent(task.eventLoop(), _ -> new ArrayList<>()).add(task.action());
    }
    replies.forEach((eventLoop, tasks) -> eventLoop.execute(() -> tasks.forEach(Runnable::run)));
  }

  private List<ReplyTask> predictRequests(List<PendingRequest> requests) {
    try {
      return networks.predictRequests(requests).stream()
          .map(result ->
              new ReplyTask(result.request().client().eventLoop, () -> sendResult(result)))
          .toList();
    } catch (RuntimeException | OutOfMemoryError e) {
      LOG.error("a batch failed", e);
      return requests.stream()
          .map(PendingRequest::client)
          .map(client -> new ReplyTask(client.eventLoop, () -> sendFailure(client, e)))
          .toList();
    }
  }

  private static void sendResult(ReplicaNetworks.Result result) {
    PendingRequest request = result.request();
    request
        .client()
        .completeRequest(
            request.createReply(
                result.prediction(), result.firstRow(), ThreadLocalRandom.current()),
            result.prediction().metadata());
  }

  private static void sendFailure(InferenceStream client, Throwable error) {
    client.completeRequest(
        PendingRequest.createEmptyReply(Disposition.UNAVAILABLE, "its batch failed: " + error),
        null);
  }

  @Override
  public void close() throws InterruptedException {
    thread.interrupt();
    thread.join();
    networks.close();
  }
}
