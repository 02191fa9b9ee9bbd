package dev.freshet.learning.compute;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDScope;
import dev.freshet.learning.compute.backend.Adam;
import dev.freshet.learning.compute.backend.Backend;
import dev.freshet.learning.compute.backend.InputTransfer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.backend.MovingAverage;
import dev.freshet.learning.compute.backend.NetworkSubset;
import dev.freshet.learning.compute.backend.ThreadCounts;
import dev.freshet.learning.compute.nn.ConcatEncoder;
import dev.freshet.learning.compute.nn.ConvNetSpec;
import dev.freshet.learning.compute.nn.LstmSpec;
import dev.freshet.learning.compute.nn.NetworkSpec;
import dev.freshet.learning.compute.nn.ParameterLayout;
import dev.freshet.learning.compute.nn.RecurrentEncoder;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.learning.compute.torch.TorchOps;
import dev.freshet.learning.compute.torch.TorchScriptEncoder;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.learning.compute.torch.TorchScriptModule;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.util.RandomStreams;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * The registry of an algorithm's parameters, optimizers and metrics, which it checkpoints. An agent
 * creates them by name when it is built, and must have no other mutable state.
 */
public final class Trainer implements Saveable, AutoCloseable {
  // These strings are persisted in section names, and LSTM_SUFFIX also seeds the initial weights.
  private static final String PARAMETERS_PREFIX = "parameters/";
  private static final String OPTIMIZER_PREFIX = "optimizer/";
  private static final String LSTM_SUFFIX = "/memory";

  private static final String GRADIENT_NORM_METRIC = "gradient_norm";

  private final Backend backend;
  private final long seed;
  private final Map<String, Parameters> parameters = new LinkedHashMap<>();
  private final Map<String, Optimizer> optimizers = new LinkedHashMap<>();
  private final Map<List<String>, Metric> metrics = new LinkedHashMap<>();
  private final Map<List<Object>, TorchScriptEncoder> scriptEncoders = new LinkedHashMap<>();
  private double learningRate;

  /** How much of an update was applied before a non-finite loss or gradient aborted it. */
  public enum UpdateResult {
    APPLIED,
    PARTLY_APPLIED,
    SKIPPED
  }

  /**
   * Creates a trainer with the backend that suits {@code devices}.
   *
   * @param devices the devices between which each batch is sharded; the first holds the parameters
   * @param threadCount the number of CPU threads for an update
   * @param seed the seed of the initial weights
   */
  public Trainer(List<Device> devices, int threadCount, long seed) {
    this(Devices.createBackend(devices, ThreadCounts.forTraining(threadCount)), seed);
  }

  /** Creates a trainer that takes ownership of {@code backend}. */
  public Trainer(Backend backend, long seed) {
    this.backend = backend;
    this.seed = seed;
  }

  /**
   * Registers a parameter vector.
   *
   * @param name a unique name, which is persisted in checkpoints
   * @param initial the initial values
   */
  public Parameters parameters(String name, float... initial) {
    return registerParameters(name, constant(initial));
  }

  private Parameters registerParameters(String name, NDArray vector) {
    Parameters created = new Parameters(vector, backend);
    parameters.put(name, created);
    return created;
  }

  private Parameters registerRandomParameters(String name, ParameterLayout layout) {
    return parameters(
        name, layout.initializeParameters(RandomStreams.createGenerator(seed, name, 0)));
  }

  /**
   * Registers a network.
   *
   * @param name a unique name, which is persisted and, with the seed, determines the initial
   *     weights
   * @param spec the architecture
   */
  public Network network(String name, NetworkSpec spec) {
    return backend.createNetwork(spec, registerRandomParameters(name, spec));
  }

  /**
   * Registers a copy of a network, such as a target network.
   *
   * @param name a unique name, which is persisted in checkpoints
   * @param original the network whose architecture and current weights are copied
   */
  public Network copy(String name, Network original) {
    Network copy = network(name, original.getSpec());
    copy.parameters().copy(original.parameters());
    return copy;
  }

  /** Registers an encoder with a network for each of {@code imageEncoders}, keyed by leaf index. */
  public Encoder createEncoder(String name, Map<Integer, ConvNetSpec> imageEncoders) {
    Map<Integer, Network> networks = new TreeMap<>();
    imageEncoders.forEach((leafIndex, imageEncoder) ->
        networks.put(leafIndex, network(name + "/" + imageEncoder.name(), imageEncoder)));
    return new ConcatEncoder(networks, backend.getTape());
  }

  /**
   * Registers the TorchScript module in {@code file} as an encoder. Encoders with the same {@code
   * layer} and {@code options} share their frozen parameters.
   */
  public Encoder createTorchScriptEncoder(
      String name,
      TorchScriptFile file,
      InputLayer.Script layer,
      TorchScriptEncoder.Options options) {
    backend.enableTorchThreads();
    BiFunction<String, NDArray, Parameters> registry =
        (parameterName, vector) -> registerParameters(name + "/" + parameterName, vector);
    TorchScriptEncoder original = scriptEncoders.get(List.of(layer, options));
    if (original != null) {
      return original.createReplica(registry);
    }
    TorchScriptEncoder encoder =
        new TorchScriptEncoder(
            new TorchScriptModule(file, layer, backend.getManager()),
            options,
            PARAMETERS_PREFIX + name + "/",
            backend.getTape(),
            registry);
    scriptEncoders.put(List.of(layer, options), encoder);
    return encoder;
  }

  /** Returns a frozen parameter of the first TorchScript encoder, which is the policy's. */
  public Tensor readFrozenTensor(String name) {
    return scriptEncoders.values().iterator().next().readFrozenTensor(name);
  }

  /** Registers an encoder that applies an LSTM to the features of {@code inputEncoder}. */
  public Encoder createRecurrentEncoder(String name, Encoder inputEncoder, LstmSpec lstm) {
    Parameters weights = registerRandomParameters(name + LSTM_SUFFIX, lstm);
    return new RecurrentEncoder(
        inputEncoder, lstm, weights, backend.createLstm(lstm, weights), backend.getTape());
  }

  /** See {@link Backend#createTrainedRow}. */
  public Supplier<Matrix> createTrainedRow(Parameters vector) {
    return backend.createTrainedRow(vector);
  }

  /** See {@link Backend#createMovingAverage}. */
  public MovingAverage createMovingAverage(Parameters means, Parameters counts, int window) {
    return backend.createMovingAverage(means.values(), counts.values(), window);
  }

  /** See {@link Backend#createSubset}. */
  public NetworkSubset createSubset(List<Network> networks, int subsetSize) {
    return backend.createSubset(networks, subsetSize);
  }

  /**
   * Returns a metric, and registers it on first use.
   *
   * @param name the name under which progress lines, {@code status} and Flink's metrics report it
   */
  public Metric metric(String name) {
    return registerMetric(List.of(name), Adam.SMOOTHING_WINDOW);
  }

  /**
   * Returns a metric of several scalars, and registers it on first use.
   *
   * @param names the name of each scalar, as for {@link #metric}
   * @param window the approximate number of samples over which each is averaged
   */
  public Metric registerMetric(List<String> names, int window) {
    return metrics.computeIfAbsent(List.copyOf(names), key -> new Metric(key, window, this));
  }

  /**
   * Registers an AdamW optimizer for networks and their encoder.
   *
   * @param name a unique name, which is persisted and labels the reported loss
   * @param regularization the weight decay and gradient clipping
   * @param encoder the encoder whose unfrozen parameters are trained
   * @param networks the networks to train
   */
  public Optimizer adam(
      String name,
      Optimizer.Regularization regularization,
      Encoder encoder,
      List<Network> networks) {
    return adam(
        name,
        regularization,
        Stream.concat(networks.stream().map(Network::parameters), encoder.parameters().stream())
            .toList());
  }

  /**
   * Registers an AdamW optimizer.
   *
   * @param name a unique name, which is persisted and labels the reported loss
   * @param regularization the weight decay and gradient clipping
   * @param trained the parameter vectors to train
   */
  public Optimizer adam(
      String name, Optimizer.Regularization regularization, List<Parameters> trained) {
    Optimizer optimizer =
        new Optimizer(
            backend.getTape(), learningRate, regularization, trained, backend.createAdam(trained));
    optimizers.put(name, optimizer);
    return optimizer;
  }

  /**
   * Creates a vector on the device, which is not checkpointed. Create constants when the agent is
   * built, because DJL allocates native memory for each Java scalar that an operation is given.
   *
   * @param values the elements of the vector
   */
  public NDArray constant(float... values) {
    return Parameters.createVector(backend.getManager(), values);
  }

  /**
   * Creates a matrix with one row, which is not checkpointed. Call when the agent is built.
   *
   * @param values the elements of the row
   */
  public Matrix createConstantRow(float... values) {
    return backend.createConstantRow(values);
  }

  /**
   * Converts a tensor to a matrix that records no gradient. Call during an update.
   *
   * @param tensor a tensor whose last axis becomes the columns
   */
  public Matrix toMatrix(NDArray tensor) {
    return backend.toMatrix(tensor, false);
  }

  /**
   * Converts a tensor to a matrix through which gradients flow back to it. Call during an update.
   *
   * @param tensor a tensor whose last axis becomes the columns
   */
  public Matrix toDifferentiableMatrix(NDArray tensor) {
    return backend.toMatrix(tensor, true);
  }

  /** Creates a transfer for {@code blocks}, to be reused by every update. */
  public InputTransfer createInputTransfer(List<InputTransfer.Block> blocks) {
    return backend.createInputTransfer(blocks);
  }

  /** Sets the learning rate of every optimizer. */
  public void setLearningRate(double learningRate) {
    this.learningRate = learningRate;
    optimizers.values().forEach(optimizer -> optimizer.setLearningRate(learningRate));
  }

  /** See {@link Backend#prefersFixedShapes}. */
  public boolean prefersFixedShapes() {
    return backend.prefersFixedShapes();
  }

  /** Runs {@code update}, then frees every tensor that it created. */
  public UpdateResult runUpdate(Runnable update) {
    long stepsBefore = getStepCount();
    // Gradient mode is thread-local, and DJL disables it in the thread that loads the engine.
    TorchOps.enableGradientMode();
    NDScope scope = new NDScope();
    try (scope) {
      if (backend.runUpdate(update)) {
        return UpdateResult.APPLIED;
      }
      return getStepCount() == stepsBefore ? UpdateResult.SKIPPED : UpdateResult.PARTLY_APPLIED;
    } finally {
      backend.getTape().clear();
    }
  }

  /**
   * Runs part of an update, then frees every tensor that it created.
   *
   * @param minibatchStep forward passes that end in an optimizer step
   */
  public void runInMinibatchScope(Runnable minibatchStep) {
    NDScope scope = new NDScope();
    try (scope) {
      backend.runInMinibatchScope(minibatchStep);
    }
  }

  private long getStepCount() {
    long stepCount = 0;
    for (Optimizer optimizer : optimizers.values()) {
      stepCount += optimizer.getStepCount();
    }
    return stepCount;
  }

  /**
   * Returns the number of updates that {@link #runUpdate} reported as applied although a non-finite
   * step was masked. That happens on a backend that does not wait for the device.
   */
  public long getNonFiniteCount() {
    return backend.getNonFiniteCount();
  }

  /** Returns the smoothed loss of each optimizer, by name. */
  public Map<String, Float> getLosses() {
    Map<String, Float> losses = new LinkedHashMap<>();
    optimizers.forEach((name, optimizer) -> losses.put(name, optimizer.getAverages().loss()));
    return losses;
  }

  /** Returns the moving average of each metric and gradient norm, by name. */
  public Map<String, Float> getMetrics() {
    Map<String, Float> values = new LinkedHashMap<>();
    metrics.values().forEach(metric -> metric.readValues(values));
    optimizers.forEach((name, optimizer) ->
        values.putIfAbsent(
            optimizers.size() == 1 ? GRADIENT_NORM_METRIC : name + "_" + GRADIENT_NORM_METRIC,
            optimizer.getAverages().gradientNorm()));
    return values;
  }

  public String getDeviceNames() {
    return backend.getDeviceNames();
  }

  @Override
  public void saveState(Snapshot snapshot) {
    backend.awaitUpdate();
    parameters.forEach((name, vector) ->
        snapshot.writeSection(
            PARAMETERS_PREFIX + name,
            1,
            out -> Snapshot.writeFloats(out, DeviceToHost.readFloats(vector.values()))));
    optimizers.forEach((name, optimizer) ->
        snapshot.writeSection(
            OPTIMIZER_PREFIX + name, Optimizer.FORMAT_VERSION, optimizer::writeState));
    scriptEncoders.values().forEach(encoder -> encoder.getFrozenState().saveState(snapshot));
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    backend.awaitUpdate();
    parameters.forEach((name, vector) -> {
      String section = PARAMETERS_PREFIX + name;
      // A metric may be newer than the snapshot.
      if (!name.startsWith(Metric.NAME_PREFIX) || snapshot.sections().containsKey(section)) {
        snapshot.readSection(section, 1, in -> vector.load(Snapshot.readFloats(in)));
      }
    });
    optimizers.forEach((name, optimizer) ->
        snapshot.readSection(
            OPTIMIZER_PREFIX + name, Optimizer.FORMAT_VERSION, optimizer::readState));
    scriptEncoders.values().forEach(encoder -> encoder.getFrozenState().restoreState(snapshot));
  }

  @Override
  public void close() {
    backend.close();
  }
}
