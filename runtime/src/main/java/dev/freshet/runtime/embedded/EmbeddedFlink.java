package dev.freshet.runtime.embedded;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.runtime.storage.DurableCheckpointStorage;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.HeartbeatManagerOptions;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.configuration.WebOptions;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;

/** A MiniCluster on loopback. */
public final class EmbeddedFlink implements AutoCloseable {
  private final MiniCluster cluster;

  /**
   * Starts a cluster with one TaskManager.
   *
   * @param temporaryDirectory for Flink's temporary files
   * @param slotCount the number of task slots
   */
  public EmbeddedFlink(Path temporaryDirectory, int slotCount) throws Exception {
    // Each of the learner's two inputs has a channel for each pair of subtasks, with three buffers.
    MemorySize networkMemory = MemorySize.ofMebiBytes(16L + slotCount * slotCount / 2);
    Configuration configuration =
        new Configuration()
            .set(CoreOptions.TMP_DIRS, temporaryDirectory.toString())
            .set(WebOptions.TMP_DIR, temporaryDirectory.toString())
            .set(WebOptions.SUBMIT_ENABLE, false)
            .set(WebOptions.CANCEL_ENABLE, false)
            .set(RestOptions.BIND_ADDRESS, EmbeddedKafka.LOOPBACK)
            .set(RestOptions.ADDRESS, EmbeddedKafka.LOOPBACK)
            .set(RestOptions.BIND_PORT, "0")
            .set(JobManagerOptions.BIND_HOST, EmbeddedKafka.LOOPBACK)
            .set(TaskManagerOptions.BIND_HOST, EmbeddedKafka.LOOPBACK)
            .set(TaskManagerOptions.HOST, EmbeddedKafka.LOOPBACK)
            // Flink reads this setting from the cluster's configuration, and ignores the job's.
            .set(
                CheckpointingOptions.MAX_RETAINED_CHECKPOINTS,
                DurableCheckpointStorage.RETAINED_CHECKPOINTS)
            // Within one JVM, a missed heartbeat can only mean that the machine was suspended.
            .set(HeartbeatManagerOptions.HEARTBEAT_TIMEOUT, Duration.ofDays(1))
            .set(TaskManagerOptions.NETWORK_MEMORY_MIN, networkMemory)
            .set(TaskManagerOptions.NETWORK_MEMORY_MAX, networkMemory);
    cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(configuration)
                .setNumTaskManagers(1)
                .setNumSlotsPerTaskManager(slotCount)
                .build());
    cluster.start();
  }

  /** Returns the address of the REST API, which also serves the web UI. */
  public URI getWebUiAddress() {
    return cluster.getRestAddress().join();
  }

  public MiniCluster getMiniCluster() {
    return cluster;
  }

  @Override
  public void close() throws Exception {
    cluster.close();
  }
}
