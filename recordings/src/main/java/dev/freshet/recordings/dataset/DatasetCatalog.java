package dev.freshet.recordings.dataset;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.recordings.vw.VwLog;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.DatasetSettings;
import dev.freshet.schemas.config.Section;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Supplies the spaces that a config and its environment do not, from a run's source or else from
 * the first dataset among the config's demonstrations. Not thread-safe.
 */
public final class DatasetCatalog implements Config.Catalog {
  private final Config.Catalog environments;
  private final Optional<Path> source;

  /** Inference reads a whole dataset, and a sweep reads its config once for each trial. */
  private final Map<List<Object>, Space> actionSpaces = new HashMap<>();

  private final Charset encoding;
  private final Map<String, Spaces> logSpaces = new HashMap<>();

  /** Creates a catalog whose source, if it is text, is in UTF-8. */
  public DatasetCatalog(Config.Catalog environments, Optional<Path> source) {
    this(environments, source, UTF_8);
  }

  /**
   * Creates a catalog.
   *
   * @param environments resolves the spaces of a config's {@code env}
   * @param source the path that the steps are read from; it supplies spaces only if it is a dataset
   *     or a Vowpal Wabbit log
   * @param encoding the character encoding of such a log
   */
  public DatasetCatalog(Config.Catalog environments, Optional<Path> source, Charset encoding) {
    this.encoding = encoding;
    this.environments = environments;
    this.source = source;
  }

  @Override
  public Optional<Spaces> spaces(Config.Env env, boolean spacesDeclared) {
    return environments.spaces(env, spacesDeclared);
  }

  @Override
  public Optional<String> findEnvSpaces(Config.Env env) {
    return environments.findEnvSpaces(env);
  }

  @Override
  public Optional<Space> findDatasetObservationSpace(Section root) {
    return findLogSpaces(root)
        .map(Spaces::observation)
        .or(() ->
            findDataset(root)
                .map(path -> DatasetSpaces.readObservationSpace(path, DatasetSettings.read(root))));
  }

  @Override
  public Optional<Space> findDatasetActionSpace(Section root) {
    return findLogSpaces(root)
        .map(Spaces::action)
        .or(() -> findDataset(root).map(path -> readActionSpace(path, DatasetSettings.read(root))));
  }

  private Optional<Spaces> findLogSpaces(Section root) {
    String format = DatasetSettings.read(root).format();
    return source
        .filter(path -> !format.isEmpty() && Files.isRegularFile(path))
        .map(path ->
            logSpaces.computeIfAbsent(format, any -> VwLog.inferSpaces(path, format, encoding)));
  }

  private Space readActionSpace(Path path, DatasetSettings settings) {
    return actionSpaces.computeIfAbsent(
        List.of(path, settings), any -> DatasetSpaces.readActionSpace(path, settings));
  }

  private Optional<Path> findDataset(Section root) {
    if (source.filter(Files::notExists).isPresent()) {
      throw new InputException(source.get() + ": no such file");
    }
    return Stream.concat(source.stream(), Config.readDemonstrations(root).stream())
        .filter(Datasets::isDataset)
        .findFirst();
  }
}
