package dev.freshet.client.producer;

import dev.freshet.client.kafka.KafkaClientFactory;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.ClusterResource;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.AuthenticationException;
import org.jspecify.annotations.Nullable;

/**
 * A producer that writes only to the first cluster that responds. If another cluster replaces that
 * one at the same address, it fails its unacknowledged records instead of retrying them there.
 */
final class SingleClusterProducer {
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(1);

  private final Runnable onClusterChange;
  private final Producer<String, byte[]> producer;
  private final AtomicBoolean authenticationChecked = new AtomicBoolean();
  private volatile @Nullable String clusterId;
  private volatile boolean clusterReplaced;

  /**
   * Runs {@code onClusterChange} on the I/O thread when a cluster first responds, and when it is
   * replaced.
   */
  SingleClusterProducer(KafkaClientFactory kafka, Runnable onClusterChange) {
    this.onClusterChange = onClusterChange;
    producer = kafka.createProducer(this::updateCluster);
  }

  private void updateCluster(ClusterResource cluster) {
    String newId = cluster.clusterId();
    if (newId == null || newId.equals(clusterId) || clusterReplaced) {
      return;
    }
    if (clusterId == null) {
      clusterId = newId;
    } else {
      // The I/O thread sends nothing to the new cluster before this callback returns.
      clusterReplaced = true;
      producer.close(Duration.ZERO);
    }
    onClusterChange.run();
  }

  /** Returns the id of the first cluster that responded. */
  Optional<String> getClusterId() {
    return Optional.ofNullable(clusterId);
  }

  boolean isClusterReplaced() {
    return clusterReplaced;
  }

  /**
   * Sends {@code record}, and reports every failure to {@code callback}. Blocks while the topic is
   * unavailable.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // The callback receives the result.
  void sendRecord(ProducerRecord<String, byte[]> record, Callback callback) {
    try {
      producer.send(record, callback);
    } catch (KafkaException | IllegalStateException e) {
      callback.onCompletion(null, e);
    }
  }

  /**
   * Reports rejected credentials to {@code onFailure}, which only a blocking request would reveal.
   * Later calls have no effect.
   */
  void checkAuthenticationAsync(String topic, Consumer<Exception> onFailure) {
    if (authenticationChecked.getAndSet(true)) {
      return;
    }
    Thread.ofPlatform()
        .daemon()
        .name("freshet-connect")
        .start(() -> {
          try {
            producer.partitionsFor(topic);
          } catch (AuthenticationException e) {
            onFailure.accept(e);
          } catch (KafkaException e) {
            // The producer was closed, or the cluster has responded, so that sendRecord reports the
            // error.
          }
        });
  }

  void close() {
    // Kafka joins its I/O thread, which may be waiting 30 s for a broker that accepts but never
    // responds.
    Thread closer =
        Thread.ofPlatform()
            .daemon()
            .name("freshet-producer-close")
            .start(() -> producer.close(Duration.ZERO));
    try {
      closer.join(CLOSE_TIMEOUT);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
