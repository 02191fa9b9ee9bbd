package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDScope;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.schemas.InputException;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The leading part of a TorchScript module that uses only frozen parameters: all of it, its {@code
 * encode_images} method, or nothing. It runs without autograd, and through a cache if possible.
 */
final class FrozenStage {
  /**
   * Bounds the peak memory. Smaller batches are slower, because oneDNN reorders the weights for
   * each.
   */
  private static final int CPU_BATCH_SIZE = 32;

  final FrozenParameters parameters;
  private final TorchScriptModule module;
  private final Extent extent;
  private final @Nullable FeatureCache cache;

  private enum Extent {
    NONE,
    IMAGES,
    WHOLE_MODULE
  }

  FrozenStage(TorchScriptModule module, TorchScriptEncoder.Options options, String sectionPrefix) {
    this.module = module;
    parameters =
        new FrozenParameters(sectionPrefix, module, options.frozenNames(), this::clearCache);
    List<NDArray> trained =
        module.getParameters().entrySet().stream()
            .filter(entry -> !parameters.contains(entry.getKey()))
            .map(entry -> entry.getValue().flat())
            .toList();
    if (module.hasImageStage() && isImageStageIndependentOf(module, trained)) {
      extent = Extent.IMAGES;
    } else {
      extent = trained.isEmpty() ? Extent.WHOLE_MODULE : Extent.NONE;
    }
    boolean inputsRecur = extent == Extent.IMAGES || !options.normalizesInputs();
    cache =
        inputsRecur && options.cacheBytes() > 0 && !module.isOnGpu()
            ? new FeatureCache(options.cacheBytes(), getFunction(module, extent))
            : null;
  }

  private static Function<List<NDArray>, NDArray> getFunction(
      TorchScriptModule module, Extent extent) {
    return extent == Extent.IMAGES ? module::encodeImages : module::forward;
  }

  /** Probes with NaN, which reaches the output even through a detached or saturated path. */
  private static boolean isImageStageIndependentOf(
      TorchScriptModule module, List<NDArray> trained) {
    NDScope scope = new NDScope();
    try (scope) {
      List<NDArray> inputs = module.createProbeInputs(2);
      List<NDArray> images = module.selectInputs(inputs, true);
      NDArray encoded;
      try {
        encoded = module.encodeImages(images);
        if (encoded.getShape().dimension() != 2
            || encoded.getShape().get(0) != 2
            || !TorchScriptModule.isClose(
                module.forward(inputs), module.forwardEncoded(encoded, inputs))) {
          throw new InputException("its result differs from that of forward");
        }
      } catch (RuntimeException e) {
        throw TorchScriptModule.createModuleError(
            "has an invalid encode_images or forward_encoded; expected encode_images(images...) to return [rows, n], and forward_encoded(encoded, other parts...) to equal forward",
            e);
      }
      List<NDArray> originals = trained.stream().map(NDArray::duplicate).toList();
      trained.forEach(vector -> vector.addi(Float.NaN));
      boolean isIndependent = encoded.contentEquals(module.encodeImages(images));
      IntStream.range(0, trained.size())
          .forEach(i -> Parameters.copyInPlace(trained.get(i), originals.get(i)));
      return isIndependent;
    }
  }

  private void clearCache() {
    if (cache != null) {
      cache.clear();
    }
  }

  /** Runs this stage, then the remainder of {@code trainedModule}. */
  NDArray forward(TorchScriptModule trainedModule, List<NDArray> inputs) {
    return switch (extent) {
      case NONE -> trainedModule.forward(inputs);
      case IMAGES ->
          trainedModule.forwardEncoded(computeFeatures(module.selectInputs(inputs, true)), inputs);
      case WHOLE_MODULE -> computeFeatures(inputs);
    };
  }

  private NDArray computeFeatures(List<NDArray> inputs) {
    if (cache != null) {
      return cache.getFeatures(inputs);
    }
    long rowCount = inputs.getFirst().getShape().get(0);
    long batchSize = module.isOnGpu() ? rowCount : CPU_BATCH_SIZE;
    NDList batches = new NDList();
    for (long start = 0; start < rowCount; start += batchSize) {
      long from = start;
      List<NDArray> batch =
          inputs.stream().map(input -> RowOps.sliceRows(input, from, from + batchSize)).toList();
      batches.add(getFunction(module, extent).apply(batch));
    }
    return NDArrays.concat(batches);
  }
}
