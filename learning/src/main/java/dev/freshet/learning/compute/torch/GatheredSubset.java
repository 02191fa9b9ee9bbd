package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.backend.NetworkSubset;
import java.nio.FloatBuffer;
import java.util.List;

/**
 * Selects the networks' parameters with an index tensor, so that every update runs the same
 * operators on the same memory.
 */
final class GatheredSubset implements NetworkSubset {
  private final List<Network> networks;
  private final AutogradNetwork replica;
  private final NDArray indexTensor;

  GatheredSubset(NDManager manager, List<Network> networks, int subsetSize) {
    this.networks = networks;
    replica = new AutogradNetwork(networks.getFirst().getSpec(), networks.getFirst().parameters());
    indexTensor = Parameters.createVector(manager, new float[subsetSize]);
  }

  @Override
  public void selectNetworks(List<Integer> indices) {
    FloatBuffer values = FloatBuffer.allocate(indices.size());
    indices.forEach(index -> values.put(index.floatValue()));
    Parameters.copyInPlace(indexTensor, values.array());
  }

  @Override
  public List<Matrix> infer(Matrix input) {
    NDArray allWeights =
        NDArrays.stack(
            new NDList(networks.stream().map(network -> network.parameters().values()).toList()));
    return RowOps.gatherRows(allWeights, indexTensor).split(indexTensor.size()).stream()
        .map(weights ->
            input
                .stopGradient()
                .applyTensorFunction(x -> replica.applyLayers(weights.reshape(-1), x)))
        .toList();
  }
}
