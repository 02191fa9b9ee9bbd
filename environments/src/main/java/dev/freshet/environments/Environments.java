package dev.freshet.environments;

import static java.util.Objects.requireNonNull;

import dev.freshet.environments.classic.Acrobot;
import dev.freshet.environments.classic.CartPole;
import dev.freshet.environments.classic.MemoryChain;
import dev.freshet.environments.classic.MountainCar;
import dev.freshet.environments.classic.Pendulum;
import dev.freshet.environments.games.Games;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.util.PluginLoader;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Resolves environment names to built-in environments, plugins or, for any other name, a Gymnasium
 * environment in Python. Built-in environments match their Gymnasium counterparts.
 */
public final class Environments {
  private static final Map<String, Supplier<Environment>> BUILT_IN =
      new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

  static {
    BUILT_IN.putAll(
        Map.of(
            "Acrobot-v1",
            Acrobot::new,
            "CartPole-v1",
            CartPole::new,
            "MemoryChain-v0",
            MemoryChain::new,
            "MountainCar-v0",
            MountainCar::new,
            "Pendulum-v1",
            Pendulum::new));
  }

  private Environments() {}

  static Set<String> getBuiltInNames() {
    return Stream.concat(BUILT_IN.keySet().stream(), Games.getBuiltInNames().stream())
        .collect(Collectors.toCollection(TreeSet::new));
  }

  private static Optional<EnvironmentPlugin> findPlugin(Config.Env env) {
    return Optional.ofNullable(
        PluginLoader.loadPlugins(
                EnvironmentPlugin.class, EnvironmentPlugin::name, getBuiltInNames())
            .get(env.name()));
  }

  /**
   * Returns a resolver of environments' spaces. It starts Python only if a config does not declare
   * them, and closes the instance; {@link EnvironmentPool} retains it.
   */
  public static Config.Catalog spaces() {
    return new EnvironmentPool(/* retainsInstances= */ false);
  }

  /** Returns whether Python can run {@code env}, or Gymnasium has a counterpart of it. */
  public static boolean isAvailableInPython(Config.Env env) {
    return findPlugin(env).isEmpty() && !env.name().equalsIgnoreCase("MemoryChain-v0");
  }

  static boolean requiresPython(Config.Env env) {
    return !isBuiltIn(env) && findPlugin(env).isEmpty();
  }

  private static boolean isBuiltIn(Config.Env env) {
    return BUILT_IN.containsKey(env.name())
        && env.arguments().equals(Config.Env.NO_ARGUMENTS)
        && !env.hasWrappers();
  }

  /**
   * Creates an instance of {@code env}; throws {@link InputException} if it is unknown or its
   * arguments are invalid.
   */
  public static Environment create(Config.Env env) {
    if (requiresPython(env)) {
      return new PythonEnvironment(env);
    }
    if (env.hasWrappers()) {
      throw new InputException(
          "env_wrappers needs a Python environment, but " + env.name() + " is a Java plugin");
    }
    Optional<EnvironmentPlugin> plugin = findPlugin(env);
    Section root = env.toSection();
    Environment base =
        plugin.isPresent()
            ? plugin.get().create(root.section("env_args"))
            : requireNonNull(BUILT_IN.get(env.name())).get();
    try {
      if (plugin.isPresent()) {
        root.rejectUnknownKeys();
      }
      Environment limited =
          env.timeLimit().isPresent()
              ? new TimeLimit(
                  base, env.timeLimit().get(), /* replacesTruncation= */ plugin.isEmpty())
              : base;
      int frameCount = env.frameStack().orElse(1);
      return frameCount > 1 ? new FrameStack(limited, frameCount) : limited;
    } catch (InputException e) {
      base.close();
      throw e;
    }
  }
}
