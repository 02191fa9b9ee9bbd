package dev.freshet.learning.algorithms;

import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.nn.Activation;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.learning.replay.SequenceSpec;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/** The settings under {@code algorithm} that every algorithm has. */
public record CommonSettings(
    SampleSpec window,
    LearningRateSchedule schedule,
    Optimizer.Regularization regularization,
    int batchSize,
    List<Integer> hidden,
    Activation activation,
    boolean orthogonalInit,
    EncoderConfig encoding) {
  private static final Setting<String> ACTIVATION_NAMES =
      Setting.oneOf(Stream.of(Activation.values()).map(Activation::getConfigName).toList());

  /**
   * Reads the common settings.
   *
   * @param section the keys under {@code algorithm}
   * @param spaces the observation and action spaces
   * @param window what the replay buffer returns for each sample
   * @param learningRate the default for {@code learning_rate}
   * @param batchSize the default for {@code batch_size}
   * @param maxGradNorm the default for {@code max_grad_norm}
   */
  public static CommonSettings read(
      Section section,
      Spaces spaces,
      SampleSpec window,
      double learningRate,
      int batchSize,
      Optional<Double> maxGradNorm) {
    boolean actionMasks =
        window.actionMasks()
            && spaces.action() instanceof Space.Discrete
            && section.getWithPreviousDefault("action_masks", Setting.FLAG, true, false);
    return new CommonSettings(
        window.withActionMasks(actionMasks),
        LearningRateSchedule.read(section, learningRate),
        new Optimizer.Regularization(
            section.get("weight_decay", Setting.FRACTION, 0.0),
            section
                .get("max_grad_norm", Setting.POSITIVE.orNone(), maxGradNorm)
                .orElse(Double.POSITIVE_INFINITY)),
        section.get("batch_size", Setting.integer(1, 1 << 16), batchSize),
        section
            .section("network")
            .get("hidden", Setting.integer(1, 1 << 16).list(32), List.of(256, 256)),
        readActivation(section.section("network")),
        EncoderConfig.readOrthogonalInit(section.section("network")),
        EncoderConfig.read(
            section,
            spaces.observation(),
            window.sequenceSpec().map(SequenceSpec::stateSize).orElse(0) / 2));
  }

  private static Activation readActivation(Section network) {
    String relu = Activation.RELU.getConfigName();
    return Activation.valueOf(
        network
            .getWithPreviousDefault("activation", ACTIVATION_NAMES, relu, relu)
            .toUpperCase(Locale.ROOT));
  }

  /**
   * Returns an MLP from the encoder's features to {@code outputs}, with the configured hidden
   * layers.
   */
  public Mlp network(int outputs) {
    return new Mlp(
        encoding.getFeatureCount(), hidden, outputs, false, 1, activation, orthogonalInit);
  }

  /**
   * Reads {@code gamma} and {@code n_step} from {@code section}, for an algorithm that learns from
   * n-step returns.
   */
  public static SampleSpec returns(Section section) {
    double gamma = section.get("gamma", Setting.FRACTION, 0.99);
    return new SampleSpec(section.get("n_step", Setting.integer(1, 1024), 1), gamma, 1);
  }
}
