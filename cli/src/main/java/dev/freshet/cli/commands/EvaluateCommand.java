package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.cli.options.EvaluationEnvOptions;
import dev.freshet.client.FailureException;
import dev.freshet.environments.games.GamePlayer;
import dev.freshet.environments.games.Games;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.policy.Policy;
import dev.freshet.runtime.evaluation.EpisodeEvaluation;
import dev.freshet.runtime.evaluation.MatchEvaluation;
import dev.freshet.runtime.evaluation.VideoRecording;
import dev.freshet.runtime.monitor.HtmlReport;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.VideoFiles;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Locale;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "evaluate", description = "Run a policy file greedily, and print its returns.")
public final class EvaluateCommand extends BaseCommand {
  private static final int MAX_EPISODES = 10_000_000;

  @Parameters(
      paramLabel = "POLICY",
      description = "A policy.safetensors file, or a run directory that holds one.")
  private Path policyPath = Path.of("");

  @Mixin private EvaluationEnvOptions envOptions = new EvaluationEnvOptions();

  @Option(
      names = "--origin",
      hidden = true,
      description =
          "For the Python package: the file of which POLICY is a copy, which identifies the run.")
  private Optional<Path> originFile = Optional.empty();

  @Option(
      names = "--episodes",
      paramLabel = "N",
      description = "The number of episodes (default: ${DEFAULT-VALUE}).")
  private int episodeCount = 100;

  @Option(
      names = "--seed",
      paramLabel = "N",
      description = "The seed of the initial states (default: ${DEFAULT-VALUE}).")
  private long seed = 0;

  @Option(
      names = "--explore",
      description =
          "Explore as in training. With --record, this adds recovery examples for behavior cloning.")
  private boolean explore;

  @Option(
      names = "--record",
      paramLabel = "FILE",
      description = "Also write the steps to a new .csv, .jsonl, .avro or .parquet file.")
  private Optional<Path> recordingFile = Optional.empty();

  @Option(
      names = "--video",
      paramLabel = "FILE",
      description = "Also render an .mp4 video, through Python. The run's report shows it too.")
  private Optional<Path> videoFile = Optional.empty();

  @Option(
      names = "--video-episodes",
      paramLabel = "N",
      description = "The number of episodes in the video (default: ${DEFAULT-VALUE}).")
  private int videoEpisodeCount = 1;

  @Option(
      names = "--module",
      paramLabel = "FILE",
      description =
          "The policy's TorchScript module, if it has one (default: module.pt in the same directory).")
  private Optional<Path> moduleFile = Optional.empty();

  @Option(
      names = "--opponent",
      paramLabel = "WHO",
      description = "In a game: random, perfect, or another policy file (default: random).")
  private Optional<String> opponent = Optional.empty();

  @Option(
      names = "--simulations",
      paramLabel = "N",
      description =
          "In a game: the MCTS simulations per move of each policy (default: the setting of POLICY).")
  private Optional<Integer> simulations = Optional.empty();

  @Override
  void run() {
    if (episodeCount < 1 || episodeCount > MAX_EPISODES) {
      throw new InputException(
          "--episodes must be from 1 to " + MAX_EPISODES + ", not " + episodeCount);
    }
    Path file = RunDirectory.resolvePolicyFile(policyPath);
    try (ScriptRunner scriptRunner =
        new ScriptRunner(moduleFile.orElse(file.resolveSibling(RunDirectory.MODULE_FILE_NAME)))) {
      Policy policy = Policy.load(file, scriptRunner);
      Optional<RunDirectory> run =
          RunDirectory.findEnclosing(originFile.orElse(file).toAbsolutePath().normalize())
              .filter(RunDirectory::hasRun);
      Optional<Config> runConfig = run.flatMap(this::readRunConfig);
      Config.Env env = envOptions.resolveEnv(runConfig);
      if (Games.findGame(env).isPresent()) {
        evaluateMatch(policy, env, scriptRunner);
      } else {
        evaluateEpisodes(policy, env, envOptions.resolveMaxSteps(env, runConfig));
        if (videoFile.isPresent() && run.isPresent()) {
          storeVideo(run.get(), videoFile.get(), policy.version());
        }
      }
    }
  }

  /**
   * With {@code --env}, an unreadable config is not an error, because only its owner can read it.
   */
  private Optional<Config> readRunConfig(RunDirectory run) {
    try {
      return Optional.of(run.readConfig());
    } catch (InputException | FailureException e) {
      if (!envOptions.hasName()) {
        throw e;
      }
      getErrorWriter().println("warning: ignoring the run's config: " + e.getMessage());
      return Optional.empty();
    }
  }

  private void storeVideo(RunDirectory run, Path video, long version) {
    try {
      new VideoFiles(run).storeVideo(video, version, HtmlReport::renderReport);
    } catch (IOException | InputException | FailureException e) {
      getErrorWriter()
          .println("warning: cannot add the video to the report of " + run + ": " + e.getMessage());
    }
  }

  private void evaluateMatch(Policy policy, Config.Env game, ScriptRunner scriptRunner) {
    if (explore || recordingFile.isPresent() || videoFile.isPresent()) {
      throw new InputException(
          "--explore, --record and --video cannot be used with a game; export a run's steps instead");
    }
    MatchEvaluation match = new MatchEvaluation(policy, game, episodeCount, seed, simulations);
    String opponentName = opponent.orElse("random");
    MatchEvaluation.Result result =
        match.playAgainst(
            switch (opponentName) {
              case "random" -> GamePlayer.RANDOM;
              case "perfect" -> GamePlayer.createMinimaxPlayer();
              default ->
                  match.createMctsPlayer(
                      Policy.load(
                          RunDirectory.resolvePolicyFile(Path.of(opponentName)), scriptRunner));
            });
    printResult(
        createResultJson(policy, game, result.meanReturn())
            .put("wins", result.wins())
            .put("draws", result.draws())
            .put("losses", result.losses()),
        String.format(
            Locale.ROOT,
            "won %,d, drew %,d and lost %,d against %s",
            result.wins(),
            result.draws(),
            result.losses(),
            opponentName));
  }

  private void evaluateEpisodes(Policy policy, Config.Env env, int maxSteps) {
    if (opponent.isPresent() || simulations.isPresent()) {
      throw new InputException(
          "--opponent and --simulations apply only to a game, and " + env.name() + " is not one");
    }
    Config.Env effectiveEnv =
        videoFile
            .map(file ->
                new VideoRecording(file, Math.min(videoEpisodeCount, episodeCount))
                    .wrapEnv(env, maxSteps))
            .orElse(env);
    EpisodeEvaluation evaluation =
        new EpisodeEvaluation(policy, effectiveEnv, episodeCount, maxSteps, seed, explore);
    EpisodeEvaluation.ReturnStats returns =
        recordingFile.map(evaluation::recordEpisodes).orElseGet(evaluation::runEpisodes);
    if (returns.lengths().contains(maxSteps) && !env.timeLimit().equals(Optional.of(maxSteps))) {
      getErrorWriter()
          .printf(
              Locale.ROOT,
              "warning: %,d of %,d episodes reached the limit of %,d steps; --max-steps changes it%n",
              Collections.frequency(returns.lengths(), maxSteps),
              episodeCount,
              maxSteps);
    }
    ObjectNode result =
        createResultJson(policy, env, returns.mean())
            .put("std_return", returns.standardDeviation())
            .put("min_return", returns.min())
            .put("max_return", returns.max());
    returns.returns().forEach(result.putArray("returns")::add);
    returns.lengths().forEach(result.putArray("lengths")::add);
    printResult(
        result,
        String.format(
            Locale.ROOT,
            "mean return %.1f over %,d episodes (standard deviation %.1f, from %.1f to %.1f)",
            returns.mean(),
            episodeCount,
            returns.standardDeviation(),
            returns.min(),
            returns.max()));
  }

  private ObjectNode createResultJson(Policy policy, Config.Env env, double meanReturn) {
    return JsonNodeFactory.instance
        .objectNode()
        .put("env", env.name())
        .put("version", policy.version())
        .put("episodes", episodeCount)
        .put("mean_return", meanReturn);
  }
}
