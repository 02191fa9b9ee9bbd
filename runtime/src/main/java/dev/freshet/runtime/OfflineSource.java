package dev.freshet.runtime;

import dev.freshet.runtime.storage.SourceRange;
import java.nio.file.Path;
import java.util.Optional;

/**
 * The recorded steps that an {@link OfflineRun} trains on.
 *
 * @param location a run directory, a {@code .csv}, {@code .jsonl} or {@code .avro} file, a dataset,
 *     or {@code kafka://HOST:PORT/TOPIC} ({@code --from})
 * @param policy the policy whose steps are read from a topic; if empty, that of the source run, or
 *     else of the config ({@code --policy})
 * @param range the part of the source to read
 */
public record OfflineSource(String location, Optional<String> policy, SourceRange range) {
  /**
   * Returns all the steps of a run directory, a recording file or a dataset.
   *
   * @param path the directory or file
   */
  public static OfflineSource of(Path path) {
    return of(path.toString());
  }

  /**
   * Returns all the steps at a location.
   *
   * @param location a path, or {@code kafka://HOST:PORT/TOPIC}
   */
  public static OfflineSource of(String location) {
    return new OfflineSource(location, Optional.empty(), SourceRange.ALL);
  }

  /**
   * Returns a copy that reads another policy's steps.
   *
   * @param name the policy's name in the source topic
   */
  public OfflineSource withPolicy(String name) {
    return new OfflineSource(location, Optional.of(name), range);
  }

  /**
   * Returns a copy that reads part of the source.
   *
   * @param newRange the offsets or times to read
   */
  public OfflineSource withRange(SourceRange newRange) {
    return new OfflineSource(location, policy, newRange);
  }
}
