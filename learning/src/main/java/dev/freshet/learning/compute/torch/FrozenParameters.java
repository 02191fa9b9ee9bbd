package dev.freshet.learning.compute.torch;

import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The parameters of a TorchScript module that are not trained. Their values are those of the module
 * file, so only the ones that an initial policy replaced are checkpointed and published.
 */
final class FrozenParameters implements Saveable {
  private final String sectionPrefix;
  private final TorchScriptModule module;
  private final List<String> names;
  private final List<TorchScriptModule> replicas = new ArrayList<>();
  private final Runnable changeListener;

  /** The sections of the replaced parameters. All snapshots share their arrays. */
  private final Snapshot replaced = new Snapshot();

  /**
   * Selects the frozen parameters of {@code module}.
   *
   * @param sectionPrefix precedes a parameter's name in the name of its checkpoint section
   * @param frozenNames parameters and submodules to freeze, besides those that require no gradient
   * @param changeListener called when a value changes
   */
  FrozenParameters(
      String sectionPrefix,
      TorchScriptModule module,
      List<String> frozenNames,
      Runnable changeListener) {
    this.sectionPrefix = sectionPrefix;
    this.module = module;
    this.changeListener = changeListener;
    Set<String> allNames = module.getParameters().keySet();
    for (String prefix : frozenNames) {
      if (allNames.stream().noneMatch(name -> isNamedIn(name, List.of(prefix)))) {
        throw new InputException(
            "algorithm.network.module.frozen contains "
                + InputException.quote(prefix)
                + ", which matches no parameter; expected a name under "
                + allNames.stream()
                    .map(name -> name.split("\\.", 2)[0])
                    .distinct()
                    .limit(20)
                    .toList());
      }
    }
    names =
        module.getParameters().entrySet().stream()
            .filter(
                entry -> !entry.getValue().trainable() || isNamedIn(entry.getKey(), frozenNames))
            .map(Map.Entry::getKey)
            .toList();
  }

  /** Returns whether {@code prefixes} contains {@code name} or one of its parent modules. */
  static boolean isNamedIn(String name, List<String> prefixes) {
    return prefixes.stream().anyMatch(prefix -> (name + ".").startsWith(prefix + "."));
  }

  boolean contains(String name) {
    return names.contains(name);
  }

  /** Returns whether {@code name} is frozen at the value that the module file has. */
  boolean hasFileValue(String name) {
    return contains(name) && !replaced.sections().containsKey(sectionPrefix + name);
  }

  /** Applies later changes to {@code replica} too, which was loaded from the same file. */
  void addReplica(TorchScriptModule replica) {
    replicas.add(replica);
  }

  void loadTensors(Map<String, Tensor> tensors) {
    for (String name : names) {
      module.loadParameter(name, tensors);
      if (module.hasFileValue(name)) {
        replaced.sections().remove(sectionPrefix + name);
      } else {
        float[] values = module.readParameter(name).values();
        replaced.writeSection(sectionPrefix + name, 1, out -> Snapshot.writeFloats(out, values));
      }
      replicas.forEach(replica -> replica.loadParameter(name, tensors));
    }
    changeListener.run();
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.putPrefixed("", replaced);
  }

  /** A checkpoint of the first release has a section for every parameter. */
  @Override
  public void restoreState(Snapshot snapshot) {
    Map<String, Tensor> tensors = new HashMap<>();
    for (String name : names) {
      tensors.put(name, Tensor.MODULE_VALUE);
      if (snapshot.sections().containsKey(sectionPrefix + name)) {
        List<Integer> shape = module.getParameter(name).getShape();
        snapshot.readSection(
            sectionPrefix + name,
            1,
            in -> tensors.put(name, new Tensor(shape, Snapshot.readFloats(in))));
      }
    }
    loadTensors(tensors);
  }
}
