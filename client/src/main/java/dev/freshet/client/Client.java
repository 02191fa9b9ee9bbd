package dev.freshet.client;

import dev.freshet.client.actor.CreditGate;
import dev.freshet.client.actor.DeadlineMonitor;
import dev.freshet.client.actor.PolicyProvider;
import dev.freshet.client.actor.PredictorSubscription;
import dev.freshet.client.actor.ShutdownHook;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.kafka.ConsumerLoop;
import dev.freshet.client.kafka.KeyedTopicReader;
import dev.freshet.client.kafka.SharedTopicReader;
import dev.freshet.client.kafka.TopicSubscription;
import dev.freshet.client.producer.ChunkSender;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.codec.AvroCodec;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import java.util.stream.DoubleStream;
import org.apache.kafka.common.errors.InterruptException;
import org.jspecify.annotations.Nullable;

/** A connection to one policy's topics, shared by any number of actors. Thread-safe. */
public final class Client implements AutoCloseable {
  private static final long CREDIT_POLL_INTERVAL_MILLIS = 500;

  final String policy;
  final CreditGate creditGate;
  final ChunkSender sender;
  final Set<Actor> actors = ConcurrentHashMap.newKeySet();
  final String servers;
  final PolicyProvider policyProvider;
  final LongAdder fallbackCount = new LongAdder();
  private final KafkaConnector connector;
  private volatile @Nullable TopicSubscription creditLoop;
  final CountDownLatch hasSimulator = new CountDownLatch(1);
  final ShutdownHook shutdownHook;

  /**
   * Connects asynchronously, so Kafka and the learner may start later. Inference runs in this
   * process.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy to act for
   */
  public Client(Topics topics, String policy) {
    this(topics, policy, InputLayer.Script.Runner.NONE);
  }

  /**
   * Connects asynchronously, for a policy that may contain a TorchScript module.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy to act for
   * @param runner executes the policy's TorchScript module
   */
  public Client(Topics topics, String policy, InputLayer.Script.Runner runner) {
    this(topics, policy, WeightsSubscriber.createLocalSource(topics, runner));
  }

  /**
   * Connects asynchronously, with inference provided externally, such as by an inference server.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy to act for
   * @param source supplies a predictor for each version of the policy
   */
  public Client(Topics topics, String policy, PredictorSubscription.Source source) {
    this(topics, policy, source, topics.transitions());
    connect();
  }

  /** Creates no Kafka client before {@link #connect}. */
  Client(
      Topics topics, String policy, PredictorSubscription.Source source, String destinationTopic) {
    this.policy = policy;
    servers = topics.servers();
    creditGate = new CreditGate(policy);
    policyProvider = new PolicyProvider(policy, source, creditGate);
    sender = new ChunkSender(topics, destinationTopic);
    connector =
        new KafkaConnector(
            sender,
            List.of(policyProvider::subscribe, sender::connect, () -> subscribeToCredits(topics)));
    shutdownHook = new ShutdownHook(this::prepareForExit, this::disconnect);
    creditGate.setHealthCheck(this::checkHealthy);
  }

  /** Creates the Kafka clients, in the background if cached weights can already be used. */
  void connect() {
    if (getPolicy().isPresent()) {
      connector.connectInBackground();
      return;
    }
    try {
      connector.connect();
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  private void subscribeToCredits(Topics topics) {
    Consumer<byte[]> handler = bytes -> creditGate.updateCredit(AvroCodec.CREDIT.decode(bytes));
    creditLoop =
        SharedTopicReader.find(topics, topics.credits())
            .map(shared -> shared.subscribe(policy, handler))
            .orElseGet(() ->
                new ConsumerLoop(
                    "credits",
                    new KeyedTopicReader(topics, topics.credits(), policy),
                    KeyedTopicReader::seekToEnd,
                    reader -> ConsumerLoop.processEachRecord(pollCredits(reader), handler)));
  }

  /**
   * Reads every credit record once a flow-controlled actor exists. Until then it samples only the
   * latest: credit traffic grows with the number of actors, and real-time actors need only the
   * end-of-run signal.
   */
  private List<byte[]> pollCredits(KeyedTopicReader reader) {
    try {
      return hasSimulator.await(CREDIT_POLL_INTERVAL_MILLIS, TimeUnit.MILLISECONDS)
          ? reader.poll()
          : reader.readLatest(any -> true).stream().toList();
    } catch (InterruptedException e) {
      throw new InterruptException(e);
    }
  }

  private void checkHealthy() {
    policyProvider.checkHealthy();
    if (creditLoop != null) {
      creditLoop.checkHealthy();
    }
    shutdownHook.checkOpen();
    sender.checkCapacity();
  }

  /**
   * Creates a flow-controlled actor, which blocks when it has used up the learner's credit.
   *
   * @param name the actor's name in status reports and on the dashboard
   * @param exploration the source of exploration noise
   */
  public Actor simulator(String name, RandomGenerator exploration) {
    return new Actor(
        this,
        name,
        Actor.GroupMembership.createStandalone(),
        exploration,
        Optional.empty(),
        () -> {});
  }

  /**
   * Creates flow-controlled actors for environments that one thread steps round-robin. They form
   * one actor group, which shares a credit limit.
   *
   * @param name the actors' name in status reports and on the dashboard
   * @param exploration the source of exploration noise, shared by the actors
   * @param ranks one exploration rank for each actor, from 0 (most exploration) to 1 (least)
   * @return the actors, in the order of {@code ranks}
   */
  public List<Actor> simulators(String name, RandomGenerator exploration, double... ranks) {
    CreditGate.ActorGroup group = new CreditGate.ActorGroup();
    return DoubleStream.of(ranks)
        .mapToObj(rank ->
            new Actor(
                this,
                name,
                new Actor.GroupMembership(rank, group),
                exploration,
                Optional.empty(),
                () -> {}))
        .toList();
  }

  /**
   * Creates an actor for a real-time environment. It ignores flow control, never blocks after the
   * first weights arrive, and spools to disk during a Kafka outage. If it starts during one, it
   * uses the weights that it last cached.
   *
   * @param name the actor's name in status reports and on the dashboard
   * @param exploration the source of exploration noise
   * @param hz the control frequency in steps per second, for {@link Actor#missed}; must be positive
   */
  public Actor realTime(String name, RandomGenerator exploration, double hz) {
    return realTime(name, exploration, hz, StartupOptions.DEFAULT);
  }

  /**
   * Creates a real-time actor with a limit on its wait for weights, or a fallback action.
   *
   * @param name the actor's name in status reports and on the dashboard
   * @param exploration the source of exploration noise
   * @param hz the control frequency in steps per second, for {@link Actor#missed}; must be positive
   * @param options what the actor does until it has weights from Kafka
   */
  public Actor realTime(
      String name, RandomGenerator exploration, double hz, StartupOptions options) {
    return new Actor(
        this,
        name,
        Actor.GroupMembership.createStandalone(),
        exploration,
        Optional.of(
            new Actor.RealTimeControl(
                new DeadlineMonitor(name, hz), new StartupHandler(this, options))),
        () -> {});
  }

  /** Returns the predictor for the latest weights, or empty if none have arrived. */
  public Optional<Predictor> getPolicy() {
    return policyProvider.getPolicy();
  }

  /** Blocks until the first weights arrive, and returns the predictor for the latest. */
  public Predictor awaitPolicy() throws InterruptedException {
    Optional<Predictor> current = getPolicy();
    while (current.isEmpty()) {
      current = policyProvider.awaitPolicy(Long.MAX_VALUE);
    }
    return current.get();
  }

  /** Returns the state of the weights and of delivery, for all of this client's actors. */
  public ClientMetrics getMetrics() {
    Optional<Predictor> current = getPolicy();
    return new ClientMetrics(
        current.stream().mapToLong(Predictor::version).findAny(),
        current.map(policyProvider::getPolicyAge),
        current.filter(policyProvider::isCached).isPresent(),
        fallbackCount.sum(),
        sender.getPendingStepCount(),
        sender.getSpooledStepCount(),
        sender.getDeliveredStepCount());
  }

  /** Returns whether the learner has signaled the end of the run. */
  public boolean isRunEnded() {
    return creditGate.isRunEnded();
  }

  /**
   * Closes all actors, and waits up to 30 s for their steps to reach Kafka or the spool. At JVM
   * shutdown, a hook waits in the same way but leaves the client open, and each later call persists
   * its step before it returns.
   *
   * @throws FailureException if steps remain undelivered; the message has their count
   */
  @Override
  public void close() {
    shutdownHook.close();
  }

  private void prepareForExit() {
    sender.enableWriteThrough();
    actors.forEach(Actor::flush);
    policyProvider.flushCache();
    sender.awaitWriteBehindRecords();
  }

  private void disconnect() {
    actors.forEach(Actor::close);
    try {
      // The connector may still have to create the producer that delivers the pending steps.
      sender.close();
    } finally {
      connector.close();
      policyProvider.close();
      if (creditLoop != null) {
        creditLoop.close();
      }
    }
  }
}
