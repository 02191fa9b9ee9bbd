package dev.freshet.schemas.util;

import dev.freshet.schemas.InputException;
import java.util.Map;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;

/** Discovers plugins through {@link ServiceLoader}, on the class path of Freshet's own classes. */
public final class PluginLoader {
  private PluginLoader() {}

  /**
   * Returns the plugins of {@code pluginType} by case-insensitive name. Throws {@link
   * InputException} for a duplicate name or one in {@code reservedNames}.
   */
  public static <T> Map<String, T> loadPlugins(
      Class<T> pluginType, Function<T, String> nameFunction, Set<String> reservedNames) {
    Map<String, T> plugins = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    try {
      for (T plugin : ServiceLoader.load(pluginType, pluginType.getClassLoader())) {
        String name = nameFunction.apply(plugin);
        if (reservedNames.stream().anyMatch(name::equalsIgnoreCase)
            || plugins.put(name, plugin) != null) {
          throw new InputException(
              "plugin "
                  + plugin.getClass().getName()
                  + " has the name "
                  + InputException.quote(name)
                  + ", which is already in use; rename the plugin");
        }
      }
    } catch (ServiceConfigurationError | LinkageError e) {
      throw new InputException("a plugin cannot be loaded: " + e.getMessage(), e);
    }
    return plugins;
  }
}
