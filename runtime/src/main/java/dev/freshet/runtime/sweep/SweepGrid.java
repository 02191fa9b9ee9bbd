package dev.freshet.runtime.sweep;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.GridAxis;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * The trials of a sweep: every combination of a grid's values, with every seed.
 *
 * @param policy the {@code policy} of the config, with which each trial's name begins
 * @param trials in the order of the grid, with the seeds of a setting adjacent
 */
public record SweepGrid(String policy, List<Trial> trials) {
  private static final int MAX_TRIALS = 256;
  private static final ObjectMapper JSON = new ObjectMapper();

  private record Setting(List<String> assignments, ObjectNode overrides) {}

  /**
   * Creates and validates the config of each trial.
   *
   * @param axes each is {@code KEY=VALUE,VALUE} ({@code --grid})
   * @param seeds if empty, each setting has the config's seed ({@code --seeds})
   * @param configReader reads the config with the given {@code KEY=VALUE} assignments
   * @throws InputException if the grid or any trial's config is invalid
   */
  public static SweepGrid expand(
      List<String> axes, List<Long> seeds, Function<List<String>, LearnerConfig> configReader) {
    List<GridAxis> parsedAxes = axes.stream().map(GridAxis::parse).toList();
    validateGrid(parsedAxes, seeds);
    List<Setting> settings = List.of(new Setting(List.of(), JSON.createObjectNode()));
    for (GridAxis axis : parsedAxes) {
      settings = settings.stream().flatMap(setting -> extendSetting(setting, axis)).toList();
    }
    List<LearnerConfig> configs =
        settings.stream().map(Setting::assignments).map(configReader).toList();
    String policy = configs.getFirst().general().policy();
    List<Trial> trials = new ArrayList<>();
    for (int index = 0; index < settings.size(); index++) {
      LearnerConfig config = configs.get(index);
      for (long seed : seeds.isEmpty() ? List.of(config.general().seed()) : seeds) {
        String name = policy + (axes.isEmpty() ? "" : "-" + index) + "-seed" + seed;
        trials.add(
            new Trial(
                settings.get(index).overrides(),
                LearnerConfig.parse(config.explicitYaml(), "policy=" + name, "seed=" + seed)));
      }
    }
    return new SweepGrid(policy, List.copyOf(trials));
  }

  private static Stream<Setting> extendSetting(Setting setting, GridAxis axis) {
    return axis.values().entrySet().stream()
        .map(value ->
            new Setting(
                Stream.concat(
                        setting.assignments().stream(),
                        Stream.of(axis.key() + "=" + value.getKey()))
                    .toList(),
                setting
                    .overrides()
                    .deepCopy()
                    .set(axis.key(), JSON.valueToTree(value.getValue()))));
  }

  private static void validateGrid(List<GridAxis> axes, List<Long> seeds) {
    if (axes.isEmpty() && seeds.isEmpty()) {
      throw new InputException("a sweep needs --grid, --seeds or both");
    }
    if (seeds.stream().anyMatch(seed -> seed < 0) || Set.copyOf(seeds).size() < seeds.size()) {
      throw new InputException(
          "--seeds is " + seeds + "; expected distinct, non-negative integers");
    }
    Set<String> keys = new HashSet<>();
    long trialCount = Math.max(1, seeds.size());
    for (GridAxis axis : axes) {
      if (axis.key().equals("seed")) {
        throw new InputException("--grid cannot vary seed; use --seeds");
      }
      if (axis.key().matches("policy|threads|topics(\\..*)?")) {
        throw new InputException("--grid cannot vary " + axis.key() + ", which all trials share");
      }
      if (!keys.add(axis.key())) {
        throw new InputException(
            "--grid " + axis.key() + " is repeated; list its values in one option");
      }
      trialCount = Math.min(trialCount * axis.values().size(), Integer.MAX_VALUE);
    }
    if (trialCount > MAX_TRIALS) {
      throw new InputException(
          "the sweep has %d trials; expected at most %d".formatted(trialCount, MAX_TRIALS));
    }
  }
}
