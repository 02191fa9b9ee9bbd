package dev.freshet.cli.options;

import dev.freshet.environments.EnvironmentPlugin;
import dev.freshet.environments.games.GamePlugin;
import dev.freshet.learning.algorithms.AlgorithmPlugin;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import java.util.zip.ZipException;
import picocli.CommandLine;

/** The option that names plugin jars. The launcher script adds them to the class path. */
public final class PluginOptions {
  @CommandLine.Option(
      names = "--plugins",
      paramLabel = "JAR",
      order = 99,
      description = "A jar of custom environments, games and algorithms. May be repeated.")
  public List<Path> jars = new ArrayList<>();

  /**
   * Rejects a jar that is missing, invalid or has no plugins, which the JVM would silently ignore.
   */
  public void validateJars() {
    for (Path jar : jars) {
      try (JarFile contents = new JarFile(jar.toFile())) {
        List<String> serviceFiles =
            Stream.of(AlgorithmPlugin.class, EnvironmentPlugin.class, GamePlugin.class)
                .map(pluginType -> "META-INF/services/" + pluginType.getName())
                .toList();
        if (serviceFiles.stream().allMatch(serviceFile -> contents.getEntry(serviceFile) == null)) {
          throw new InputException(
              jar + " has no plugins, because it has none of " + String.join(", ", serviceFiles));
        }
      } catch (ZipException e) {
        throw new InputException(jar + " is not a jar", e);
      } catch (IOException e) {
        throw InputException.forFile(jar, e);
      }
    }
  }
}
