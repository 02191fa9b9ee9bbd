package dev.freshet.learning.compute.backend;

import dev.freshet.learning.compute.Network;
import java.util.List;

/** Calls the chosen networks themselves. */
public final class DirectSubset implements NetworkSubset {
  private final List<Network> networks;
  private List<Network> chosen = List.of();

  public DirectSubset(List<Network> networks) {
    this.networks = networks;
  }

  @Override
  public void selectNetworks(List<Integer> indices) {
    chosen = indices.stream().map(networks::get).toList();
  }

  @Override
  public List<Matrix> infer(Matrix input) {
    return chosen.stream().map(network -> network.infer(input)).toList();
  }
}
