package dev.freshet.learning.algorithms;

import static java.util.Objects.requireNonNull;

import dev.freshet.learning.algorithms.iql.IqlSettings;
import dev.freshet.learning.algorithms.onpolicy.ActorCriticSettings;
import dev.freshet.learning.algorithms.qlearning.R2d2Settings;
import dev.freshet.learning.algorithms.sac.SacSettings;
import dev.freshet.learning.algorithms.supervised.AlphaZeroSettings;
import dev.freshet.learning.algorithms.supervised.BanditSettings;
import dev.freshet.learning.algorithms.supervised.BcSettings;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.util.PluginLoader;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiFunction;

/** The algorithms that a config can name. */
public final class Algorithms {
  private static final Map<String, BiFunction<Section, Spaces, Algorithm>> BUILT_IN =
      Map.of(
          "alphazero",
          AlphaZeroSettings::read,
          "bandit",
          BanditSettings::read,
          "bc",
          BcSettings::read,
          "dqn",
          DqnSettings::read,
          "iql",
          IqlSettings::read,
          "sac",
          SacSettings::read,
          "ppo",
          ActorCriticSettings::readPpo,
          "impala",
          ActorCriticSettings::readImpala,
          "r2d2",
          R2d2Settings::read);

  private Algorithms() {}

  /** The values of {@code algorithm.name}. */
  public static Set<String> getNames() {
    return loadReaders().keySet();
  }

  public static Algorithm read(String name, Section section, Spaces spaces) {
    return requireNonNull(loadReaders().get(name)).apply(section, spaces);
  }

  private static Map<String, BiFunction<Section, Spaces, Algorithm>> loadReaders() {
    Map<String, BiFunction<Section, Spaces, Algorithm>> readers = new TreeMap<>(BUILT_IN);
    PluginLoader.loadPlugins(AlgorithmPlugin.class, AlgorithmPlugin::name, BUILT_IN.keySet())
        .forEach((name, plugin) -> readers.put(name, plugin::read));
    return readers;
  }
}
