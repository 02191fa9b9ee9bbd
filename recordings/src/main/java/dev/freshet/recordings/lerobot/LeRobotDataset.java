package dev.freshet.recordings.lerobot;

import dev.freshet.recordings.dataset.Dataset;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.recordings.parquet.SpacesJson;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.DatasetSettings;
import dev.freshet.schemas.wire.ElementType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** A LeRobot directory of version 2.1 or 3.0, in which each frame is a step. */
public final class LeRobotDataset implements Dataset {
  /** The file in which an export declares its spaces. Persisted. */
  static final String SPACES_FILE = "meta/freshet_spaces.json";

  private static final Set<String> BOOKKEEPING_KEYS =
      Set.of(Feature.TIMESTAMP, Feature.FRAME_INDEX, Feature.EPISODE_INDEX, Feature.INDEX);

  private final DatasetInfo info;
  private final DatasetSettings settings;
  private final StepFeatures stepFeatures;
  private final Map<String, Feature> featuresByPartKey = new HashMap<>();
  private final DatasetSchema schema;

  /** The features that hold a step's fields, other than its observation. */
  record StepFeatures(
      List<Feature> action,
      Optional<Feature> reward,
      Optional<Feature> done,
      Optional<Feature> truncated) {}

  /** Reads {@code meta/info.json}; throws {@link InputException} if it is invalid. */
  public LeRobotDataset(Path root, DatasetSettings settings) {
    info = new DatasetInfo(root);
    this.settings = settings;
    for (String field : List.of("episode", "obs", "next_obs")) {
      if (settings.fields().containsKey(field)) {
        throw new InputException(
            "%s: dataset.fields.%s does not apply to a LeRobot dataset; select parts with dataset.observations"
                .formatted(root, field));
      }
    }
    stepFeatures =
        new StepFeatures(
            findFeatures("action", Feature.ACTION, "actions"),
            findScalarFeature("reward", Feature.REWARD, "reward"),
            findScalarFeature("terminated", Feature.DONE, "done"),
            findScalarFeature("truncated", Feature.TRUNCATED, "truncated"));
    Optional<Spaces> declaredSpaces = readDeclaredSpaces(root.resolve(SPACES_FILE));
    Set<DatasetSchema.Field> fields = EnumSet.noneOf(DatasetSchema.Field.class);
    stepFeatures.reward().ifPresent(any -> fields.add(DatasetSchema.Field.REWARD));
    if (stepFeatures.done().isPresent() || stepFeatures.truncated().isPresent()) {
      fields.add(DatasetSchema.Field.END_FLAGS);
    }
    schema =
        new DatasetSchema(createParts(declaredSpaces), createActionSpace(declaredSpaces), fields);
  }

  /** Returns whether {@code path} is a directory with LeRobot's metadata. */
  public static boolean matches(Path path) {
    return Files.isRegularFile(path.resolve(DatasetInfo.FILE_NAME));
  }

  /**
   * Returns the features that the config maps to {@code field}, or the first default that exists.
   */
  private List<Feature> findFeatures(String field, String... defaultKeys) {
    Map<String, Feature> features = info.getFeatures();
    List<String> keys =
        settings
            .fields()
            .getOrDefault(
                field, Stream.of(defaultKeys).filter(features::containsKey).limit(1).toList());
    List<Feature> found = new ArrayList<>();
    for (String key : keys) {
      Feature feature = features.get(key);
      if (feature == null || !feature.isNumeric()) {
        throw createMappingError(field, "no numeric feature is named " + InputException.quote(key));
      }
      found.add(feature);
    }
    return found;
  }

  private Optional<Feature> findScalarFeature(String field, String... defaultKeys) {
    List<Feature> features = findFeatures(field, defaultKeys);
    if (features.stream().mapToLong(Feature::getElementCount).sum() > 1) {
      throw createMappingError(field, field + " has more than one element");
    }
    return features.stream().findFirst();
  }

  private InputException createMappingError(String field, String reason) {
    return info.createError(
        "%s; set dataset.fields.%s to one of %s"
            .formatted(
                reason,
                field,
                info.getFeatures().values().stream()
                    .filter(Feature::isNumeric)
                    .map(feature -> InputException.quote(feature.key()))
                    .toList()));
  }

  private static Optional<Spaces> readDeclaredSpaces(Path file) {
    if (!Files.exists(file)) {
      return Optional.empty();
    }
    String json = DatasetInfo.readSmallFile(file);
    try {
      return Optional.of(SpacesJson.parseSpaces(json));
    } catch (InputException e) {
      throw new InputException(file + ": " + e.getMessage(), e);
    }
  }

  private Space createActionSpace(Optional<Spaces> declaredSpaces) {
    List<Feature> features = stepFeatures.action();
    long width = features.stream().mapToLong(Feature::getElementCount).sum();
    if (width < 1 || width > Space.MAX_WIDTH) {
      throw createMappingError("action", "the action has " + width + " elements");
    }
    boolean hasFloats =
        features.stream().anyMatch(feature -> feature.getElementType() == ElementType.FLOAT32);
    return SpacesJson.resolveActionSpace(declaredSpaces, (int) width, hasFloats);
  }

  private List<ObservationPart> createParts(Optional<Spaces> declaredSpaces) {
    Map<Feature, Space.Leaf> declaredLeaves = new HashMap<>();
    declaredSpaces.stream()
        .flatMap(spaces -> spaces.observation().leaves("").stream())
        .forEach(leaf -> declaredLeaves.put(Feature.fromLeaf(leaf), leaf));
    List<ObservationPart> parts = new ArrayList<>();
    for (Feature feature : info.getFeatures().values()) {
      if (!BOOKKEEPING_KEYS.contains(feature.key()) && !holdsStepField(feature)) {
        Space.Leaf leaf = declaredLeaves.get(feature);
        ObservationPart part = leaf == null ? createPart(feature) : createPart(feature, leaf);
        parts.add(part);
        featuresByPartKey.put(part.key(), feature);
      }
    }
    return parts;
  }

  private boolean holdsStepField(Feature feature) {
    return stepFeatures.action().contains(feature)
        || Stream.of(stepFeatures.reward(), stepFeatures.done(), stepFeatures.truncated())
            .anyMatch(Optional.of(feature)::equals);
  }

  /** An exported part keeps its name and space, so that the run's own config reads it. */
  private static ObservationPart createPart(Feature feature, Space.Leaf leaf) {
    String key = SpacesJson.getPartKey(leaf);
    return ObservationPart.fromSpace(
        key.isEmpty() ? feature.key() : key, leaf.space(), /* isDefault= */ true);
  }

  private ObservationPart createPart(Feature feature) {
    String key = feature.key();
    if (key.equals(Feature.TASK_INDEX)) {
      int taskCount = Math.clamp(info.getCount("total_tasks", 0), 1, Space.MAX_WIDTH);
      return ObservationPart.fromSpace(key, new Space.Discrete(taskCount), /* isDefault= */ false);
    }
    // Datasets that follow openpi's convention name their features "state" and "image".
    boolean usesPrefix =
        info.getFeatures().keySet().stream()
            .anyMatch(name -> name.startsWith(Feature.OBSERVATION_PREFIX));
    boolean isDefault =
        usesPrefix
            ? key.startsWith(Feature.OBSERVATION_PREFIX)
            : feature.isVisual() || key.equals("state") || key.equals("observation");
    return new ObservationPart(key, feature.shape(), feature.getElementType(), null, isDefault);
  }

  @Override
  public DatasetSchema getSchema() {
    return schema;
  }

  @Override
  public RowReader openRows(DatasetRow row) {
    List<Feature> observations =
        row.parts.stream().map(ObservationPart::key).map(featuresByPartKey::get).toList();
    return new FrameReader(info, observations, stepFeatures, row);
  }
}
