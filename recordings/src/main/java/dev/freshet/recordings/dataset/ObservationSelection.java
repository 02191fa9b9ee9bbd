package dev.freshet.recordings.dataset;

import dev.freshet.schemas.ImageShape;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.config.DatasetSettings;
import dev.freshet.schemas.wire.ElementType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Selects and resizes a dataset's observation parts, and concatenates them into the values of a
 * space. Not thread-safe.
 */
final class ObservationSelection {
  private final List<ObservationPart> parts;
  private final @Nullable ImageResizer[] resizers;
  private final int[] offsets;

  /** Matches each leaf of {@code space} with a part; throws {@link InputException} if none fits. */
  ObservationSelection(DatasetSchema schema, DatasetSettings settings, Space space) {
    List<Space.Leaf> leaves = space.leaves("");
    List<ObservationPart> selected = selectParts(schema, settings.observations());
    if (leaves.size() == 1 && selected.size() == 1 && !(space instanceof Space.Parts)) {
      parts = selected;
    } else {
      List<ObservationPart> candidates =
          settings.observations().isEmpty() ? schema.observations() : selected;
      parts =
          leaves.stream()
              .flatMap(leaf ->
                  candidates.stream().filter(part -> leaf.column().name().equals("/" + part.key())))
              .toList();
    }
    if (parts.size() != leaves.size()
        || (!settings.observations().isEmpty() && parts.size() != selected.size())) {
      throw new InputException(
          "the policy's observation is %s, but the dataset's has %s; select parts with dataset.observations"
              .formatted(space, describeParts(selected)));
    }
    resizers = new ImageResizer[parts.size()];
    offsets = leaves.stream().mapToInt(Space.Leaf::offset).toArray();
    for (int i = 0; i < parts.size(); i++) {
      ObservationPart part = parts.get(i);
      List<Integer> shape = computeShape(part, settings);
      validateShape(part, shape, leaves.get(i));
      if (!shape.equals(part.shape())) {
        resizers[i] =
            new ImageResizer(
                findImageShape(part).orElseThrow(),
                settings.imageSize().get(0),
                settings.imageSize().get(1));
      }
    }
  }

  /** Returns the observation space of the parts that {@code settings} selects. */
  static Space deriveSpace(DatasetSchema schema, DatasetSettings settings) {
    Map<String, Space> leaves = new HashMap<>();
    for (ObservationPart part : selectParts(schema, settings.observations())) {
      leaves.put(part.key(), deriveLeaf(part, computeShape(part, settings)));
    }
    try {
      return nestLeaves(leaves);
    } catch (InputException e) {
      throw createSizeError("the observation", e);
    }
  }

  private static Space deriveLeaf(ObservationPart part, List<Integer> shape) {
    if (part.declaredSpace() != null && shape.equals(part.shape())) {
      return part.declaredSpace();
    }
    try {
      return part.type() == ElementType.FLOAT32
          ? new Space.Array(shape)
          : new Space.Integers(shape, part.type());
    } catch (InputException e) {
      throw createSizeError(part.describe(), e);
    }
  }

  private static InputException createSizeError(String subject, InputException cause) {
    return new InputException(
        "%s is not a space: %s; select parts with dataset.observations, or set dataset.image_size"
            .formatted(subject, cause.getMessage()),
        cause);
  }

  /** Builds the tree of sub-spaces from leaves whose keys are paths. */
  private static Space nestLeaves(Map<String, Space> leaves) {
    Space unnamed = leaves.get(ObservationPart.UNNAMED);
    if (unnamed != null && leaves.size() == 1) {
      return unnamed;
    }
    Map<String, Map<String, Space>> groups = new HashMap<>();
    leaves.forEach((key, leaf) -> {
      String[] path = key.split("/", 2);
      groups
          .computeIfAbsent(path[0], any -> new HashMap<>())
          .put(path.length == 2 ? path[1] : ObservationPart.UNNAMED, leaf);
    });
    Map<String, Space> subSpaces = new HashMap<>();
    groups.forEach((name, group) -> subSpaces.put(name, nestLeaves(group)));
    return new Space.Parts(subSpaces);
  }

  private static List<ObservationPart> selectParts(DatasetSchema schema, List<String> keys) {
    List<ObservationPart> all = schema.observations();
    for (String key : keys) {
      if (all.stream().noneMatch(part -> ObservationPart.isUnderKey(part.key(), key))) {
        throw new InputException(
            "dataset.observations has %s, but the dataset's observation has %s"
                .formatted(InputException.quote(key), describeParts(all)));
      }
    }
    return all.stream()
        .filter(part ->
            keys.isEmpty()
                ? part.isDefault()
                : keys.stream().anyMatch(key -> ObservationPart.isUnderKey(part.key(), key)))
        .toList();
  }

  private static String describeParts(List<ObservationPart> parts) {
    if (parts.size() == 1 && parts.getFirst().key().equals(ObservationPart.UNNAMED)) {
      return "no named parts, and the shape " + parts.getFirst().shape();
    }
    return parts.stream()
        .map(part -> InputException.quote(part.key()))
        .collect(Collectors.joining(", ", "the parts [", "]"));
  }

  private static Optional<ImageShape> findImageShape(ObservationPart part) {
    return part.type() == ElementType.UINT8
        ? ImageShape.fromArrayShape(part.shape())
        : Optional.empty();
  }

  /** Returns the shape of {@code part} after resizing, with its axes in their stored order. */
  private static List<Integer> computeShape(ObservationPart part, DatasetSettings settings) {
    Optional<ImageShape> image = findImageShape(part);
    if (settings.imageSize().isEmpty() || image.isEmpty()) {
      return part.shape();
    }
    List<Integer> shape = new ArrayList<>(part.shape());
    int rank = shape.size();
    boolean hasTrailingChannels =
        rank > 2
            && shape
                .subList(rank - 3, rank)
                .equals(List.of(image.get().height(), image.get().width(), image.get().depth()));
    int heightAxis = hasTrailingChannels ? rank - 3 : rank - 2;
    shape.set(heightAxis, settings.imageSize().get(0));
    shape.set(heightAxis + 1, settings.imageSize().get(1));
    return shape;
  }

  /** Accepts equal shapes, and a vector for any array with as many elements. */
  private static void validateShape(ObservationPart part, List<Integer> shape, Space.Leaf leaf) {
    Column column = leaf.column();
    boolean isFlattened =
        (shape.size() < 2 || column.shape().size() < 2)
            && shape.stream().mapToDouble(n -> n).reduce(1, (a, b) -> a * b)
                == column.getElementCount();
    if (!shape.equals(column.shape()) && !isFlattened) {
      throw new InputException(
          "%s has the shape %s, but the policy's is %s%s"
              .formatted(
                  part.describe(),
                  shape,
                  leaf.space(),
                  findImageShape(part).isPresent() ? "; set dataset.image_size" : ""));
    }
  }

  /** Returns the parts to read, in the order of the space's leaves. */
  List<ObservationPart> getParts() {
    return parts;
  }

  /** Writes one array for each of {@link #getParts} to {@code value}, as a value of the space. */
  void concatenateParts(float[][] arrays, float[] value) {
    for (int i = 0; i < arrays.length; i++) {
      ImageResizer resizer = resizers[i];
      if (resizer == null) {
        System.arraycopy(arrays[i], 0, value, offsets[i], arrays[i].length);
      } else {
        resizer.resizeImage(arrays[i], value, offsets[i]);
      }
    }
  }
}
