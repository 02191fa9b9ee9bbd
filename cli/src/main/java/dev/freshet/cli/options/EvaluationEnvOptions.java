package dev.freshet.cli.options;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.ConfigFile;
import dev.freshet.schemas.config.EvaluationSettings;
import dev.freshet.schemas.config.Section;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The options that select the environment of {@code evaluate}, and default to the run's. */
public final class EvaluationEnvOptions {
  @Option(
      names = "--env",
      paramLabel = "ID",
      description = "A Gymnasium ID, such as CartPole-v1, or module:factory (default: the run's).")
  private Optional<String> name = Optional.empty();

  @Option(
      names = "--env-args",
      paramLabel = "YAML",
      description =
          "The environment's arguments, such as \"{continuous: true}\" (default: the run's, unless --env names another).")
  private Optional<String> arguments = Optional.empty();

  @Option(
      names = "--set",
      paramLabel = "KEY=VALUE",
      description = "Override the run's env_wrappers, time_limit or frame_stack. May be repeated.")
  private List<String> overrides = new ArrayList<>();

  @Option(
      names = "--max-steps",
      paramLabel = "N",
      description =
          "Truncate an episode after this many steps (default: time_limit, or else the run's evaluation.max_steps, or else "
              + EvaluationSettings.DEFAULT_MAX_STEPS
              + ").")
  private Optional<Integer> maxSteps = Optional.empty();

  /** Returns whether {@code --env} was given. */
  public boolean hasName() {
    return name.isPresent();
  }

  /** Returns the environment of {@code runConfig}, with these options applied. */
  public Config.Env resolveEnv(Optional<Config> runConfig) {
    Optional<Config.Env> stored = runConfig.flatMap(Config::env);
    String resolvedName =
        name.or(() -> stored.map(Config.Env::name))
            .orElseThrow(() ->
                new InputException(
                    "--env is required, because the policy is not in a run directory whose config names an env"));
    Section root =
        ConfigFile.parse(
            "--env-args",
            "env_args: "
                + arguments
                    .or(() ->
                        stored
                            .filter(env -> env.name().equals(resolvedName))
                            .map(Config.Env::arguments))
                    .orElse(Config.Env.NO_ARGUMENTS),
            overrides);
    Config.Env requested = Config.Env.read(resolvedName, root);
    root.rejectUnknownKeys();
    return new Config.Env(
        resolvedName,
        requested.arguments(),
        requested.wrappers().or(() -> stored.flatMap(Config.Env::wrappers)),
        requested.timeLimit().or(() -> stored.flatMap(Config.Env::timeLimit)),
        requested.frameStack().or(() -> stored.flatMap(Config.Env::frameStack)));
  }

  /** Returns the step count at which an episode of {@code env} is truncated. */
  public int resolveMaxSteps(Config.Env env, Optional<Config> runConfig) {
    long storedMaxSteps =
        runConfig
            .flatMap(Config::evaluation)
            .map(EvaluationSettings::maxSteps)
            .orElse(EvaluationSettings.DEFAULT_MAX_STEPS);
    int resolved =
        maxSteps.or(env::timeLimit).orElse(Math.clamp(storedMaxSteps, 1, Integer.MAX_VALUE));
    if (resolved < 1) {
      throw new InputException("--max-steps must be at least 1, not " + resolved);
    }
    return resolved;
  }
}
