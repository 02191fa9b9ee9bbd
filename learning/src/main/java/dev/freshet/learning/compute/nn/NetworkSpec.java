package dev.freshet.learning.compute.nn;

import dev.freshet.policy.layers.Layer;
import java.util.List;

/** The architecture of a feedforward network. */
public interface NetworkSpec extends ParameterLayout {
  int inputs();

  int outputs();

  /** Returns the layers as a policy file describes them. */
  List<Layer> toLayers();

  /** Compiles the forward pass with {@code compiler}. */
  default LayerCompiler.Operation compileWith(LayerCompiler compiler) {
    return compiler.compileLayers(toLayers());
  }
}
