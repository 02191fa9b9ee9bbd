package dev.freshet.learning.compute.nn;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.ColumnOps;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.policy.format.Tensor;
import java.nio.FloatBuffer;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** The layout of named tensors within one flat parameter vector. */
public interface ParameterLayout {
  /**
   * One tensor. It is initialized uniformly in {@code [-bound, bound)}, or to {@code center} if
   * {@code bound} is 0. If {@code orthogonal}, it is instead an orthogonal matrix times {@code
   * bound}, with one row for each index of the first axis.
   */
  record ParameterSpec(
      String name, List<Integer> shape, float center, double bound, boolean orthogonal) {
    /** The gain of an orthogonal hidden layer in Stable-Baselines3, whatever the activation. */
    public static final double HIDDEN_GAIN = Math.sqrt(2);

    public ParameterSpec(String name, List<Integer> shape, float center, double bound) {
      this(name, shape, center, bound, false);
    }

    /** Returns an orthogonal weight with {@code gain}, and a zero bias. */
    public static List<ParameterSpec> forOrthogonalLayer(
        String name, double gain, Integer... shape) {
      return List.of(
          new ParameterSpec(name + TensorNames.WEIGHT_SUFFIX, List.of(shape), 0, gain, true),
          new ParameterSpec(name + TensorNames.BIAS_SUFFIX, List.of(shape[0]), 0, 0));
    }

    /** Returns the weight and bias of an affine layer, with PyTorch's default initialization. */
    public static List<ParameterSpec> forAffineLayer(String name, Integer... shape) {
      double bound =
          1 / Math.sqrt(Stream.of(shape).skip(1).mapToDouble(n -> n).reduce(1, (a, b) -> a * b));
      return List.of(
          new ParameterSpec(name + TensorNames.WEIGHT_SUFFIX, List.of(shape), 0, bound),
          new ParameterSpec(name + TensorNames.BIAS_SUFFIX, List.of(shape[0]), 0, bound));
    }

    public static List<ParameterSpec> forLayerNorm(String name, int width) {
      return List.of(
          new ParameterSpec(name + TensorNames.WEIGHT_SUFFIX, List.of(width), 1, 0),
          new ParameterSpec(name + TensorNames.BIAS_SUFFIX, List.of(width), 0, 0));
    }

    public long getElementCount() {
      return shape.stream().mapToLong(n -> n).reduce(1, Math::multiplyExact);
    }
  }

  List<ParameterSpec> getParameterSpecs();

  default long getParameterCount() {
    return getParameterSpecs().stream().mapToLong(ParameterSpec::getElementCount).sum();
  }

  default float[] initializeParameters(RandomGenerator random) {
    FloatBuffer values = FloatBuffer.allocate(Math.toIntExact(getParameterCount()));
    for (ParameterSpec spec : getParameterSpecs()) {
      if (spec.orthogonal()) {
        int rowCount = spec.shape().getFirst();
        int columnCount = (int) (spec.getElementCount() / rowCount);
        OrthogonalInitializer.appendMatrix(values, rowCount, columnCount, spec.bound(), random);
        continue;
      }
      for (long remaining = spec.getElementCount(); remaining > 0; remaining--) {
        values.put(
            spec.bound() == 0
                ? spec.center()
                : (float) random.nextDouble(-spec.bound(), spec.bound()));
      }
    }
    return values.array();
  }

  /** Returns a view into {@code flat} for each tensor. */
  default List<NDArray> splitTensors(NDArray flat) {
    List<ParameterSpec> specs = getParameterSpecs();
    Iterator<NDArray> parts =
        flat.split(
                ColumnOps.toSplitIndices(specs.stream().mapToLong(ParameterSpec::getElementCount)))
            .iterator();
    return specs.stream()
        .map(spec -> parts.next().reshape(spec.shape().stream().mapToLong(n -> n).toArray()))
        .toList();
  }

  /** Adds each tensor of {@code vector} to the {@code tensors} of a policy file. */
  default void exportTensors(Parameters vector, Map<String, Tensor> tensors) {
    FloatBuffer flat = FloatBuffer.wrap(DeviceToHost.readFloats(vector.values()));
    for (ParameterSpec spec : getParameterSpecs()) {
      float[] values = new float[(int) spec.getElementCount()];
      flat.get(values);
      tensors.put(spec.name(), new Tensor(spec.shape(), values));
    }
  }

  default void loadTensors(Parameters vector, Map<String, Tensor> tensors) {
    FloatBuffer flat = FloatBuffer.allocate((int) getParameterCount());
    getParameterSpecs()
        .forEach(spec -> flat.put(Tensor.requireValues(tensors, spec.name(), spec.shape())));
    vector.load(flat.array());
  }
}
