package dev.freshet.testkit;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.apache.flink.util.IOUtils;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolutionException;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Provides one Kafka broker and one Flink MiniCluster for all tests in a JVM. Each starts on first
 * use, listens only on loopback, and runs until the JVM exits. Tests are isolated by topic prefix.
 *
 * <p>Registered with {@code @ExtendWith}, it supplies parameters of type {@link Topics} from {@link
 * #allocateTopics}, and closes any {@link JobHarness} that a test leaves open, so that the job does
 * not hold task slots during later tests.
 */
public final class SharedClusterExtension
    implements BeforeEachCallback, AfterEachCallback, ParameterResolver {
  /** The task slots of the shared MiniCluster. */
  static final int SLOT_COUNT = 4;

  private static final ThreadLocal<List<JobHarness>> HARNESSES_OF_TEST = new ThreadLocal<>();

  private static @Nullable EmbeddedKafka kafka;
  private static @Nullable FlinkTestCluster flink;

  /** Returns topic names on the shared broker with a new prefix. The topics are not created. */
  public static synchronized Topics allocateTopics() throws Exception {
    if (kafka == null) {
      kafka = new EmbeddedKafka(TestDirectories.createTempDirectory(), 0);
    }
    return new Topics(KafkaClientFactory.withDefaults(kafka.getAddress()), "t" + UUID.randomUUID());
  }

  /** Allocates topics and creates them with one partition, as a job would. */
  public static Topics createJobTopics() throws Exception {
    Topics topics = allocateTopics();
    try (TopicInspector inspector = new TopicInspector(topics)) {
      new TopicProvisioner(inspector).provisionJobTopics(1, 1);
    }
    return topics;
  }

  static synchronized FlinkTestCluster getFlinkCluster() throws Exception {
    if (flink == null) {
      flink = new FlinkTestCluster(SLOT_COUNT);
    }
    return flink;
  }

  /** Closes {@code harness} after the current test, if that test uses this extension. */
  static void closeAfterTest(JobHarness harness) {
    List<JobHarness> harnesses = HARNESSES_OF_TEST.get();
    if (harnesses != null) {
      harnesses.add(harness);
    }
  }

  @Override
  public void beforeEach(ExtensionContext context) {
    HARNESSES_OF_TEST.set(new ArrayList<>());
  }

  @Override
  public void afterEach(ExtensionContext context) throws Exception {
    List<JobHarness> harnesses = requireNonNullElse(HARNESSES_OF_TEST.get(), List.of());
    HARNESSES_OF_TEST.remove();
    IOUtils.closeAll(harnesses);
  }

  @Override
  public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
    return parameter.getParameter().getType() == Topics.class;
  }

  @Override
  public Topics resolveParameter(ParameterContext parameter, ExtensionContext context) {
    try {
      return allocateTopics();
    } catch (Exception e) {
      throw new ParameterResolutionException("the shared Kafka broker failed to start", e);
    }
  }
}
