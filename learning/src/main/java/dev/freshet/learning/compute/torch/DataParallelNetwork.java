package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.learning.compute.nn.NetworkSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.LongStream;

/**
 * A network that shards each batch across devices. The outputs are concatenated on the first
 * device, which holds the parameters and computes the loss over the whole batch. Autograd does not
 * record DJL's copies between devices, so a hook on the tape copies the gradients and sums them in
 * device order.
 */
final class DataParallelNetwork extends Network {
  private final AutogradNetwork replica;
  private final List<NDManager> devices;
  private final GradientTape tape;

  /** The tensors of one forward pass on one device. */
  private record Shard(NDArray weights, NDArray input, NDArray output) {}

  DataParallelNetwork(
      NetworkSpec spec, Parameters parameters, List<NDManager> devices, GradientTape tape) {
    super(spec, parameters);
    replica = new AutogradNetwork(spec, parameters);
    this.devices = devices;
    this.tape = tape;
  }

  @Override
  protected NDArray forward(NDArray input, GradientScope scope) {
    long rowCount = input.getShape().get(0);
    long shardCount = Math.min(rowCount, devices.size());
    long[] splitIndices =
        LongStream.range(1, shardCount).map(i -> i * rowCount / shardCount).toArray();
    List<Shard> shards = new ArrayList<>();
    for (NDArray shardInput : input.split(splitIndices, 0)) {
      NDArray weights = copyToDevice(parameters().values(), shards.size());
      NDArray x = copyToDevice(shardInput, shards.size());
      weights.setRequiresGradient(scope.includesParameters);
      x.setRequiresGradient(scope.includesInput);
      shards.add(new Shard(weights, x, replica.applyLayers(weights, x)));
    }
    NDArray output = concatShards(shards, Shard::output);
    if (scope != GradientScope.NONE) {
      output.setRequiresGradient(true);
      tape.addBackwardHook(() -> {
        NDList outputGradients = output.getGradient().split(splitIndices, 0);
        for (int i = 0; i < shards.size(); i++) {
          TorchOps.backward(shards.get(i).output(), copyToDevice(outputGradients.get(i), i));
        }
        if (scope.includesInput) {
          TorchOps.backward(input, concatShards(shards, shard -> shard.input().getGradient()));
        }
        if (scope.includesParameters) {
          shards.forEach(shard ->
              tape.addGradient(parameters(), copyToDevice(shard.weights().getGradient(), 0)));
        }
      });
    }
    return output;
  }

  private NDArray concatShards(List<Shard> shards, Function<Shard, NDArray> selector) {
    return NDArrays.concat(
        new NDList(shards.stream().map(shard -> copyToDevice(selector.apply(shard), 0)).toList()),
        0);
  }

  /**
   * Returns a leaf tensor with the values of {@code tensor}, on the device at {@code deviceIndex}.
   */
  private NDArray copyToDevice(NDArray tensor, int deviceIndex) {
    NDManager target = devices.get(deviceIndex);
    NDArray copy = tensor.stopGradient().toDevice(target.getDevice(), false);
    NDManager temporaryManager = copy.getManager();
    copy.attach(target);
    // DJL creates a manager for each copy, and never closes it.
    if (!devices.contains(temporaryManager)) {
      temporaryManager.close();
    }
    return copy;
  }
}
