package dev.freshet.benchmarks.harness;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.Spaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/**
 * The spaces and algorithms that updates are measured on. The scripts in {@code baselines} define
 * the same workloads under the same names.
 */
public enum Workload {
  SAC("SAC", 1_000_000, buildSacYaml()),
  SAC_CHEETAH("SAC on HalfCheetah", 1_000_000, buildSacYaml()),
  IQL("IQL", 1_000_000, buildSacYaml().replace("name: sac", "name: iql")),
  DQN64("DQN 64×64", 5_000, buildDqnYaml(64)),
  DQN256("DQN 256×256", 5_000, buildDqnYaml(256)),
  BC(
      "Cloning",
      5_000,
      """
      observation: {shape: [17]}
      action: {low: [-1, -1, -1, -1, -1, -1], high: [1, 1, 1, 1, 1, 1]}
      algorithm: {name: bc, action_chunk: 8, batch_size: 256, network: {hidden: [256, 256]}}
      """),
  PIXELS(
      "DQN on images",
      5_000,
      """
      observation: {shape: [84, 84, 4], dtype: uint8}
      action: {discrete: 6}
      algorithm: {name: dqn, double: false, batch_size: 32, random_shift: 0, network: {hidden: [256, 256]}}
      """),
  R2D2(
      "R2D2",
      5_000,
      """
      observation: {shape: [17]}
      action: {discrete: 6}
      algorithm: {name: r2d2, network: {hidden: [256, 256]}}
      """),
  RESNET("ResNet-18", 256, buildResNetYaml(4)),
  RESNET_CACHED("ResNet-18, cached", 256, buildResNetYaml(0));

  /** An implementation that Freshet is compared with. */
  public enum Baseline {
    SB3("Stable-Baselines3"),
    JAX("jitted JAX"),
    TORCH("PyTorch"),
    RESNET("PyTorch");

    private final String title;

    Baseline(String title) {
      this.title = title;
    }

    public String getTitle() {
      return title;
    }

    public String getScriptName() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  private static final String TRANSITIONS_FILE = "half-cheetah.bin";
  private static final String MODULE_FILE = "resnet.pt";

  private final String title;
  private final int storedStepCount;
  private final String yaml;

  Workload(String title, int storedStepCount, String yaml) {
    this.title = title;
    this.storedStepCount = storedStepCount;
    this.yaml = yaml;
  }

  private static String buildSacYaml() {
    return """
    observation: {shape: [17]}
    action: {low: [-1, -1, -1, -1, -1, -1], high: [1, 1, 1, 1, 1, 1]}
    algorithm: {name: sac, batch_size: 256, network: {hidden: [256, 256]}}
    """;
  }

  /** Makes one update per step, as {@link #SAC} does. A random shift prevents feature caching. */
  private static String buildResNetYaml(int randomShift) {
    return """
    observation:
      left: {shape: [128, 128, 3], dtype: uint8}
      right: {shape: [128, 128, 3], dtype: uint8}
      state: {shape: [17]}
    action: {low: [-1, -1, -1, -1, -1, -1], high: [1, 1, 1, 1, 1, 1]}
    algorithm: {name: sac, batch_size: 32, random_shift: %d, network: {hidden: [256, 256]}}
    replay: {samples_per_insert: 32}
    """
        .formatted(randomShift);
  }

  /** Disables double Q-learning, to match the baseline. */
  private static String buildDqnYaml(int hiddenSize) {
    return """
    observation: {shape: [4]}
    action: {discrete: 2}
    algorithm: {name: dqn, double: false, batch_size: %1$d, network: {hidden: [%1$d, %1$d]}}
    """
        .formatted(hiddenSize);
  }

  public String getDisplayName() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /** Returns the workload's name in the documentation. */
  public String getTitle() {
    return title;
  }

  public boolean hasModule() {
    return this == RESNET || this == RESNET_CACHED;
  }

  /** Returns the number of updates that fill the feature cache, which a warm-up must include. */
  public int getMinWarmUpUpdates() {
    return this == RESNET_CACHED ? 32 : 0;
  }

  public List<Baseline> getBaselines() {
    return switch (this) {
      case SAC, SAC_CHEETAH -> List.of(Baseline.SB3, Baseline.JAX);
      case DQN64, DQN256 -> List.of(Baseline.SB3);
      case IQL, BC, PIXELS, R2D2 -> List.of(Baseline.TORCH);
      case RESNET, RESNET_CACHED -> List.of(Baseline.RESNET);
    };
  }

  /** Returns the arguments that select the same work and stored steps in a baseline's script. */
  public List<String> getBaselineArguments(Path inputDirectory) {
    Stream<String> selection =
        switch (this) {
          case SAC_CHEETAH ->
              Stream.of(
                  "sac", "--transitions", inputDirectory.resolve(TRANSITIONS_FILE).toString());
          case RESNET, RESNET_CACHED -> Stream.empty();
          default -> Stream.of(getDisplayName());
        };
    return Stream.concat(selection, Stream.of("--stored-steps", "" + storedStepCount)).toList();
  }

  /**
   * Writes the recording or module that the workload reads to the context's temporary directory.
   */
  public void writeInputFiles(BenchmarkContext context) throws IOException, InterruptedException {
    Path transitions = context.tempDirectory().resolve(TRANSITIONS_FILE);
    Path module = context.tempDirectory().resolve(MODULE_FILE);
    if (this == SAC_CHEETAH && Files.notExists(transitions)) {
      context.runProcess(
          context.buildScriptCommand(
              "sb3", "benchmarks/baselines/transitions.py", transitions.toString()));
    } else if (hasModule() && Files.notExists(module)) {
      context.runProcess(context.buildBaselineCommand("resnet", 1, "script", module));
    }
  }

  public StepSource openSteps(Path inputDirectory, Spaces spaces) throws IOException {
    return switch (this) {
      case SAC_CHEETAH ->
          StepSource.readTransitions(inputDirectory.resolve(TRANSITIONS_FILE), spaces);
      case PIXELS ->
          SyntheticChunks.createFrameStacks(spaces, SyntheticChunks.DEFAULT_EPISODE_LENGTH);
      // Without episode ends, sequences have the same length as the baseline's.
      case R2D2 -> SyntheticChunks.createNoise(spaces, Integer.MAX_VALUE);
      default -> SyntheticChunks.createNoise(spaces, SyntheticChunks.DEFAULT_EPISODE_LENGTH);
    };
  }

  /** Returns a config that, like the baselines, samples uniformly from a replay that is full. */
  public LearnerConfig createFullReplayConfig(Path inputDirectory, String... overrides) {
    List<String> settings = new ArrayList<>(List.of(overrides));
    settings.addAll(
        List.of(
            "replay.selector=uniform",
            "replay.capacity=" + storedStepCount,
            "replay.min_size=" + storedStepCount));
    if (this == BC) {
      // The baseline holds out no episodes.
      settings.add("algorithm.validation=0");
    } else if (hasModule()) {
      settings.add(
          "algorithm.network.module={file: %s, features: 145, frozen: [backbone]}"
              .formatted(inputDirectory.resolve(MODULE_FILE)));
    }
    return createConfig(settings.toArray(String[]::new));
  }

  /** Returns the config as a user would write it, without its defaults. */
  public String toYaml() {
    return "policy: bench\ndevice: cpu\n" + yaml;
  }

  public LearnerConfig createConfig(String... overrides) {
    // The baselines use these losses, with gradient clipping for DQN and R2D2.
    Stream<String> baselineLoss =
        switch (this) {
          case DQN64, DQN256, PIXELS -> Stream.of("algorithm.loss=huber");
          case BC -> Stream.of("algorithm.smooth_l1_beta=0");
          case R2D2 -> Stream.of("algorithm.loss=rescaled_mse");
          default -> Stream.empty();
        };
    return LearnerConfig.parse(
        toYaml(), Stream.concat(baselineLoss, Stream.of(overrides)).toArray(String[]::new));
  }
}
