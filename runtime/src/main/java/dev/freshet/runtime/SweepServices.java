package dev.freshet.runtime;

import dev.freshet.client.Topics;
import dev.freshet.client.kafka.SharedTopicReader;
import dev.freshet.client.kafka.SharedTopicReader.Delivery;
import dev.freshet.client.kafka.TopicInspector;
import java.util.ArrayDeque;
import java.util.Deque;
import org.apache.flink.util.IOUtils;

/** The topic readers and the dashboard that a sweep's trials share. */
final class SweepServices implements AutoCloseable {
  private final Topics topics;

  /** In the order in which they are closed. */
  private final Deque<AutoCloseable> resources = new ArrayDeque<>();

  SweepServices(Topics topics) {
    this.topics = topics;
  }

  /** Call before the job is submitted, so that its first weights are read. */
  void openReaders() {
    TopicInspector inspector = new TopicInspector(topics);
    resources.push(inspector);
    resources.push(new SharedTopicReader(inspector, topics.weights(), Delivery.LATEST_RECORD));
    resources.push(new SharedTopicReader(inspector, topics.credits(), Delivery.EVERY_RECORD));
    resources.push(new SharedTopicReader(inspector, topics.events(), Delivery.EVERY_RECORD));
  }

  /** Closes {@code resource} with these services, and before the readers. */
  void closeLater(AutoCloseable resource) {
    resources.push(resource);
  }

  @Override
  public void close() throws Exception {
    IOUtils.closeAll(resources);
  }
}
