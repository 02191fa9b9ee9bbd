package dev.freshet.jobs.learner;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.client.FailureException;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.zip.ZipFile;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import javax.management.StandardMBean;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.util.ChildFirstClassLoader;
import org.apache.flink.util.FlinkUserCodeClassLoader;
import org.apache.flink.util.InstantiationUtil;
import org.apache.flink.util.TemporaryClassLoaderContext;
import org.apache.flink.util.function.SerializableFunction;

/**
 * A class loader over a copy of the job jar, shared by all jobs with an identical jar for the
 * lifetime of the TaskManager. Flink creates a class loader per job, and one that has loaded
 * PyTorch can never be unloaded, so ten jobs would exhaust the metaspace. Only JDK and Flink types
 * may be passed between the two loaders.
 */
public final class SharedClassLoader {
  private SharedClassLoader() {}

  /**
   * Deserializes a copy of {@code function} in the shared class loader, and applies it to {@code
   * argument}.
   *
   * @param tempDirectory where the jar is copied; must exist for the lifetime of the process
   */
  public static <A, R> R applyInSharedLoader(
      SerializableFunction<A, R> function, A argument, Path tempDirectory) {
    if (!(SharedClassLoader.class.getClassLoader() instanceof FlinkUserCodeClassLoader jobLoader)) {
      return function.apply(argument);
    }
    try {
      ClassLoader sharedLoader = getOrCreateLoader(jobLoader, tempDirectory);
      try (TemporaryClassLoaderContext unused = TemporaryClassLoaderContext.of(sharedLoader)) {
        return InstantiationUtil.clone(function, sharedLoader).apply(argument);
      }
    } catch (IOException | ClassNotFoundException | URISyntaxException | JMException e) {
      throw new FailureException(
          "cannot load the learner from a copy of the job jar in " + tempDirectory + ": " + e, e);
    }
  }

  /**
   * Looks the loader up in JMX, the only registry that is visible to all class loaders of a
   * process.
   */
  private static ClassLoader getOrCreateLoader(URLClassLoader jobLoader, Path tempDirectory)
      throws IOException, URISyntaxException, JMException {
    List<Path> jars = new ArrayList<>();
    List<URL> urls = new ArrayList<>();
    for (URL url : jobLoader.getURLs()) {
      if (url.getProtocol().equals("file") && !url.getPath().endsWith("/")) {
        // The URLs of usrlib jars are relative to Flink's working directory.
        jars.add(Path.of(url.toURI().getSchemeSpecificPart()));
      } else {
        urls.add(url);
      }
    }
    MBeanServer registry = ManagementFactory.getPlatformMBeanServer();
    ObjectName name =
        new ObjectName("dev.freshet:type=SharedClassLoader,jar=" + computeFingerprint(jars));
    synchronized (registry) {
      if (!registry.isRegistered(name)) {

        for (Path jar : jars) {
          urls.add(
              Files.copy(jar, tempDirectory.resolve("freshet-" + UUID.randomUUID() + ".jar"))
                  .toUri()
                  .toURL());
        }
        ClassLoader sharedLoader =
            new ChildFirstClassLoader(
                urls.toArray(URL[]::new),
                jobLoader.getParent(),
                CoreOptions.getParentFirstLoaderPatterns(new Configuration()),
                FlinkUserCodeClassLoader.NOOP_EXCEPTION_HANDLER);
        registry.registerMBean(
            new StandardMBean(Map.entry("", sharedLoader), Map.Entry.class), name);
      }
      return (ClassLoader) registry.getAttribute(name, "Value");
    }
  }

  private static UUID computeFingerprint(List<Path> jars) throws IOException {
    StringBuilder contents = new StringBuilder();
    for (Path jar : jars) {
      try (ZipFile zip = new ZipFile(jar.toFile())) {
        zip.stream().forEach(entry -> contents.append(entry.getName()).append(entry.getCrc()));
      }
    }
    return UUID.nameUUIDFromBytes(contents.toString().getBytes(UTF_8));
  }
}
