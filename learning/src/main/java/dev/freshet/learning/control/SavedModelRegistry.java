package dev.freshet.learning.control;

import dev.freshet.learning.TrainableModel;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The saved model versions, and the one that actors are pinned to. They are part of the learner's
 * state, so that a pin or a rollback depends on no file. A rejected operation throws {@link
 * InputException} and changes nothing.
 */
public final class SavedModelRegistry implements Saveable {
  static final int MAX_NAMED = 256;

  /** Persisted in checkpoints. */
  private static final String SECTION = "saves";

  private static final Pattern NAME_PATTERN = Pattern.compile("(?!v\\d+$)[A-Za-z][\\w.-]{0,99}");

  /** Oldest first. */
  private final Map<String, SavedModel> modelsByName = new LinkedHashMap<>();

  private final Supplier<List<Long>> nextOffsets;
  private String pinnedName = "";

  /** {@code nextOffsets} supplies the learner's log position, which each save records. */
  public SavedModelRegistry(Supplier<List<Long>> nextOffsets) {
    this.nextOffsets = nextOffsets;
  }

  /** Returns the log position that a save would record now. */
  List<Long> getNextOffsets() {
    return nextOffsets.get();
  }

  public List<SavedModel> getAllModels() {
    return List.copyOf(modelsByName.values());
  }

  public Optional<SavedModel> getPinnedModel() {
    return Optional.ofNullable(modelsByName.get(pinnedName));
  }

  /**
   * Saves the current version. If {@code requestedName} is empty, the name is "v" plus the version.
   */
  SavedModel saveModel(String requestedName, TrainableModel model) {
    if (!requestedName.isEmpty() && !NAME_PATTERN.matcher(requestedName).matches()) {
      throw new InputException(
          "invalid save name "
              + InputException.quote(requestedName)
              + ": it must start with a letter, have up to 100 letters, digits, dots, dashes and underscores, and not look like v123");
    }
    String name = requestedName.isEmpty() ? "v" + model.getVersion() : requestedName;
    SavedModel existing = modelsByName.get(name);
    if (existing != null && existing.version() != model.getVersion()) {
      throw new InputException(
          name
              + " already names version "
              + existing.version()
              + "; drop it, or choose another name");
    }
    if (modelsByName.values().stream().filter(saved -> !saved.periodic()).count() >= MAX_NAMED) {
      throw new InputException(
          "the limit of " + MAX_NAMED + " named saves has been reached; drop one first");
    }
    return putModel(name, false, model);
  }

  /** Saves periodically and applies the retention limit. Call after each version change. */
  public void saveModelIfDue(Config.Saves config, TrainableModel model) {
    if (config.every().isPresent() && model.getVersion() % config.every().get() == 0) {
      putModel("v" + model.getVersion(), true, model);
      List<String> periodic =
          modelsByName.values().stream()
              .filter(SavedModel::periodic)
              .map(SavedModel::name)
              .toList();
      periodic.stream()
          .limit(Math.max(0, periodic.size() - config.keep()))
          .filter(name -> !name.equals(pinnedName))
          .forEach(modelsByName::remove);
    }
  }

  private SavedModel putModel(String name, boolean periodic, TrainableModel model) {
    SavedModel saved = captureModel(name, periodic, model);
    modelsByName.put(name, saved);
    return saved;
  }

  /** Returns the current version as a saved model that this registry does not retain. */
  public SavedModel captureModel(String name, TrainableModel model) {
    return captureModel(name, false, model);
  }

  private SavedModel captureModel(String name, boolean periodic, TrainableModel model) {
    Snapshot state = new Snapshot();
    model.saveState(state);
    SavedModel.writeNextOffsets(state, getNextOffsets());
    return new SavedModel(name, model.getVersion(), periodic, model.encodePublishedPolicy(), state);
  }

  /** Returns the saved model with this name or version number. */
  private SavedModel findModel(String nameOrVersion) {
    return findModel(nameOrVersion, List.of());
  }

  /** Like {@link #findModel(String)}, but first searches {@code otherModels}. */
  public SavedModel findModel(String nameOrVersion, List<SavedModel> otherModels) {
    return Stream.concat(otherModels.stream(), modelsByName.values().stream())
        .filter(saved ->
            saved.name().equals(nameOrVersion)
                || String.valueOf(saved.version()).equals(nameOrVersion))
        .findFirst()
        .orElseThrow(() ->
            new InputException(
                InputException.quote(nameOrVersion)
                    + " is not a saved version; \"freshet saves\" lists them"));
  }

  SavedModel dropModel(String nameOrVersion) {
    SavedModel saved = findModel(nameOrVersion);
    if (saved.name().equals(pinnedName)) {
      throw new InputException("actors are pinned to " + saved.name() + "; unpin them first");
    }
    modelsByName.remove(saved.name());
    return saved;
  }

  SavedModel pinModel(String nameOrVersion) {
    SavedModel saved = findModel(nameOrVersion);
    pinnedName = saved.name();
    return saved;
  }

  void unpinModel() {
    pinnedName = "";
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeUTF(pinnedName);
          out.writeInt(modelsByName.size());
          for (SavedModel saved : modelsByName.values()) {
            saved.writeTo(out, snapshot, SECTION);
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          pinnedName = in.readUTF();
          for (int count = in.readInt(); count > 0; count--) {
            SavedModel saved = SavedModel.readFrom(in, snapshot, SECTION);
            modelsByName.put(saved.name(), saved);
          }
        });
  }
}
