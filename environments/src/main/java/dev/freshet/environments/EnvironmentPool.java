package dev.freshet.environments;

import dev.freshet.environments.games.Game;
import dev.freshet.environments.games.Games;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Config;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Resolves the spaces of a config's environment, and retains the instance that reported them for
 * the first actor. So an environment that opens hardware is constructed only once. Thread-safe.
 */
public final class EnvironmentPool implements Config.Catalog, AutoCloseable {
  private final boolean retainsInstances;
  private final Map<Config.Env, Environment> idleInstances = new ConcurrentHashMap<>();
  private final Map<Config.Env, String> envSpaces = new ConcurrentHashMap<>();

  /** Creates an empty pool. */
  public EnvironmentPool() {
    this(true);
  }

  EnvironmentPool(boolean retainsInstances) {
    this.retainsInstances = retainsInstances;
  }

  /** Starts Python only if the config does not declare the spaces. */
  @Override
  public Optional<Spaces> spaces(Config.Env env, boolean spacesDeclared) {
    Optional<Game> game = Games.findGame(env);
    if (game.isPresent()) {
      return game.map(Games::getSpaces);
    }
    if (spacesDeclared && Environments.requiresPython(env)) {
      return Optional.empty();
    }
    if (!idleInstances.containsKey(env)) {
      // Another config's instance may hold the same hardware.
      close();
    }
    Environment environment = acquireEnvironment(env);
    Spaces spaces = environment.spaces();
    if (environment instanceof PythonEnvironment python) {
      envSpaces.put(env, python.getEnvSpaces());
    }
    if (!retainsInstances || idleInstances.putIfAbsent(env, environment) != null) {
      environment.close();
    }
    return Optional.of(spaces);
  }

  @Override
  public Optional<String> findEnvSpaces(Config.Env env) {
    return Optional.ofNullable(envSpaces.get(env));
  }

  /** Returns the retained instance of {@code env}, or else a new one. The caller must close it. */
  Environment acquireEnvironment(Config.Env env) {
    Environment retained = idleInstances.remove(env);
    return retained != null ? retained : Environments.create(env);
  }

  @Override
  public void close() {
    for (Config.Env env : List.copyOf(idleInstances.keySet())) {
      Optional.ofNullable(idleInstances.remove(env)).ifPresent(Environment::close);
    }
  }
}
