package dev.freshet.learning.preprocessing;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.DataType;
import dev.freshet.learning.algorithms.EncoderConfig;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.InputTransfer;
import dev.freshet.learning.compute.nn.LayerCompiler;
import dev.freshet.learning.outliers.OutlierConfig;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.ImageShape;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.random.RandomGenerator;

/** Converts each observation leaf to encoder input, as the input layers of a policy file do. */
public final class ObservationPreprocessor implements Saveable {
  private final List<Space.Leaf> leaves;

  /** The maps are keyed by leaf index. */
  private final Map<Integer, ObservationNormalizer> normalizers = new TreeMap<>();

  private final Map<Integer, RandomShiftAugmentation> augmentations = new TreeMap<>();
  private final Map<Integer, ImageShape> floatImages = new TreeMap<>();

  private final NDArray pixelScale;
  private final NDArray unitScale;

  public ObservationPreprocessor(EncoderConfig encoding, OutlierConfig outliers, Trainer trainer) {
    leaves = encoding.leaves();
    pixelScale = trainer.constant(InputLayer.Pixels.SCALE);
    unitScale = trainer.constant(1);
    for (int i = 0; i < leaves.size(); i++) {
      int leafIndex = i;
      Space.Leaf leaf = leaves.get(i);
      encoding
          .getNormalizerName(leaf)
          .ifPresent(name ->
              normalizers.put(
                  leafIndex, new ObservationNormalizer(name, leaf.column(), outliers, trainer)));
      leaf.space()
          .imageShape()
          .filter(any -> encoding.maxShift() > 0)
          .ifPresent(image ->
              augmentations.put(
                  leafIndex, new RandomShiftAugmentation(image, encoding.maxShift())));
      encoding.findFloatImage(leaf).ifPresent(image -> floatImages.put(leafIndex, image));
    }
    if (encoding.maxShift() > 0) {
      floatImages.forEach((leafIndex, image) ->
          augmentations.put(
              leafIndex, RandomShiftAugmentation.forFloatImages(image, encoding.maxShift())));
    }
  }

  public Collection<ObservationNormalizer> getNormalizers() {
    return normalizers.values();
  }

  public void augmentImages(List<ByteBuffer> observations, int rowCount, RandomGenerator random) {
    augmentations.forEach(
        (leafIndex, shift) -> shift.shiftImages(observations.get(leafIndex), rowCount, random));
  }

  /**
   * Returns the normalization statistics, which are transferred to the device with the
   * observations.
   */
  List<InputTransfer.Block> getStatisticsBlocks() {
    return getNormalizers().stream().flatMap(ObservationNormalizer::getStatisticsBlocks).toList();
  }

  List<NDArray> preprocessObservations(List<NDArray> raw, List<NDArray> statistics) {
    List<NDArray> preprocessed = new ArrayList<>(raw.size());
    Iterator<NDArray> remainingStatistics = statistics.iterator();
    for (int i = 0; i < raw.size(); i++) {
      ImageShape floatImage = floatImages.get(i);
      NDArray floats =
          floatImage != null && floatImage.planes() > 1
              ? LayerCompiler.scalePixels(raw.get(i), floatImage, unitScale)
              : toFloatTensor(raw.get(i), leaves.get(i).space());
      ObservationNormalizer normalizer = normalizers.get(i);
      preprocessed.add(
          normalizer == null
              ? floats
              : normalizer.normalizeObservations(
                  floats, remainingStatistics.next(), remainingStatistics.next()));
    }
    return preprocessed;
  }

  private NDArray toFloatTensor(NDArray raw, Space.Simple space) {
    if (space instanceof Space.Discrete discrete) {
      return LayerCompiler.encodeOneHot(raw, discrete.count());
    }
    return space
        .imageShape()
        .map(image -> LayerCompiler.scalePixels(raw, image, pixelScale))
        .orElseGet(() -> raw.toType(DataType.FLOAT32, false));
  }

  @Override
  public void saveState(Snapshot snapshot) {
    getNormalizers().forEach(normalizer -> normalizer.saveState(snapshot));
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    getNormalizers().forEach(normalizer -> normalizer.restoreState(snapshot));
  }
}
