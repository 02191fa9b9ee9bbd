package dev.freshet.runtime.evaluation;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.RawValue;
import dev.freshet.environments.Environments;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/**
 * A video of the first episodes of an evaluation, which {@code freshet/video.py} renders.
 *
 * @param file an {@code .mp4} file, which is replaced if it exists
 * @param episodeCount the number of episodes in the video
 */
public record VideoRecording(Path file, int episodeCount) {
  /** Throws {@link InputException} if a component is invalid. */
  public VideoRecording {
    if (!file.toString().toLowerCase(Locale.ROOT).endsWith(".mp4")) {
      throw new InputException("--video must name an .mp4 file, not " + file);
    }
    if (!Files.isDirectory(file.toAbsolutePath().resolveSibling("."))) {
      throw new InputException(file + ": its directory does not exist");
    }
    if (episodeCount < 1) {
      throw new InputException("--video-episodes must be at least 1, not " + episodeCount);
    }
  }

  /**
   * Returns a Python environment that behaves as {@code env} and writes the video. A built-in
   * environment is replaced by its Gymnasium counterpart, which can render.
   *
   * @param maxSteps the step count at which the caller truncates an episode
   */
  public Config.Env wrapEnv(Config.Env env, int maxSteps) {
    if (!Environments.isAvailableInPython(env)) {
      throw new InputException(
          "--video needs a Gymnasium environment, but " + env.name() + " exists only in Java");
    }
    ObjectNode arguments =
        JsonNodeFactory.instance
            .objectNode()
            .put("path", file.toAbsolutePath().toString())
            .put("episode_count", episodeCount)
            .put("max_steps", maxSteps)
            .put("name", env.name())
            .putRawValue("arguments", new RawValue(env.arguments()))
            .put("time_limit", env.timeLimit().orElse(null))
            .put("frame_stack", env.frameStack().orElse(null));
    if (env.wrappers().isPresent()) {
      ArrayNode wrappers = arguments.putArray("wrappers");
      env.wrappers().get().forEach(wrapper -> wrappers.addRawValue(new RawValue(wrapper)));
    }
    return new Config.Env("freshet.video:create_recorded_env", arguments.toString());
  }
}
