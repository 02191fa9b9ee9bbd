package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.pytorch.jni.JniUtils;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.state.Saveable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/**
 * An encoder that runs a user's TorchScript module. The optimizer updates the module's trained
 * parameters in place.
 */
public final class TorchScriptEncoder implements Encoder {
  private final TorchScriptModule module;
  private final FrozenStage frozenStage;
  private final GradientTape tape;
  private final Map<String, Parameters> trainedParameters = new LinkedHashMap<>();

  /**
   * How a module is trained.
   *
   * @param frozenNames the names of parameters and submodules that are not trained
   * @param cacheBytes the size limit of the feature cache, or 0 for none
   * @param normalizesInputs whether the inputs other than images change with running statistics
   */
  public record Options(List<String> frozenNames, long cacheBytes, boolean normalizesInputs) {}

  /**
   * Creates an encoder.
   *
   * @param sectionPrefix precedes a parameter's name in the name of its checkpoint section
   * @param parameterRegistry registers a named vector as checkpointed state
   */
  public TorchScriptEncoder(
      TorchScriptModule module,
      Options options,
      String sectionPrefix,
      GradientTape tape,
      BiFunction<String, NDArray, Parameters> parameterRegistry) {
    this(module, new FrozenStage(module, options, sectionPrefix), tape, parameterRegistry);
  }

  private TorchScriptEncoder(
      TorchScriptModule module,
      FrozenStage frozenStage,
      GradientTape tape,
      BiFunction<String, NDArray, Parameters> parameterRegistry) {
    this.module = module;
    this.frozenStage = frozenStage;
    this.tape = tape;
    module
        .getParameters()
        .forEach((name, weight) -> {
          if (!frozenStage.parameters.contains(name)) {
            weight.tensor().setRequiresGradient(true);
            trainedParameters.put(name, parameterRegistry.apply(name, weight.flat()));
          }
        });
  }

  /**
   * Returns an encoder, such as a target encoder, that has its own trained parameters and shares
   * this one's frozen state and feature cache.
   */
  public Encoder createReplica(BiFunction<String, NDArray, Parameters> parameterRegistry) {
    if (trainedParameters.isEmpty()) {
      return this;
    }
    TorchScriptModule replica = module.reload();
    frozenStage.parameters.addReplica(replica);
    return new TorchScriptEncoder(replica, frozenStage, tape, parameterRegistry);
  }

  /** Returns the state of the frozen parameters, which the caller must checkpoint. */
  public Saveable getFrozenState() {
    return frozenStage.parameters;
  }

  @Override
  public NDArray infer(Observations observations) {
    JniUtils.setGradMode(false);
    try {
      return frozenStage.forward(module, observations.parts());
    } finally {
      JniUtils.setGradMode(true);
    }
  }

  @Override
  public NDArray train(Observations observations) {
    if (trainedParameters.isEmpty()) {
      return infer(observations);
    }
    // The output must require a gradient, even if the module uses no trainable parameter.
    NDArray zero = tape.getUnitGradient().zerosLike();
    zero.setRequiresGradient(true);
    NDArray features = frozenStage.forward(module, observations.parts()).add(zero);
    tape.addBackwardHook(() ->
        trainedParameters.forEach((name, vector) -> {
          TorchScriptModule.ModuleParameter weight = module.getParameter(name);
          tape.addGradient(vector, weight.tensor().getGradient().reshape(-1).duplicate());
          JniUtils.zeroGrad(weight.tensor());
        }));
    return tape.accumulateGradientAt(features);
  }

  @Override
  public List<Parameters> parameters() {
    return List.copyOf(trainedParameters.values());
  }

  @Override
  public void export(Map<String, Tensor> tensors) {
    for (String name : module.getParameters().keySet()) {
      tensors.put(
          name,
          frozenStage.parameters.hasFileValue(name)
              ? Tensor.MODULE_VALUE
              : module.readParameter(name));
    }
  }

  /** Returns a parameter for which {@link #export} added {@link Tensor#MODULE_VALUE}. */
  public Tensor readFrozenTensor(String name) {
    return module.readParameter(name);
  }

  @Override
  public void load(Map<String, Tensor> tensors) {
    frozenStage.parameters.loadTensors(tensors);
    trainedParameters.keySet().forEach(name -> module.loadParameter(name, tensors));
  }
}
