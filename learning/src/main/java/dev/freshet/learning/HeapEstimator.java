package dev.freshet.learning;

import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.TorchScriptConfig;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.nn.ConvNetSpec;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.replay.ReplayConfig;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.learning.replay.storage.RowLayout;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Estimates the heap usage of learners, so that a job that would run out of memory is rejected at
 * startup.
 */
public final class HeapEstimator {
  /**
   * Copies of the policy's parameters: Adam moments, the sections of two checkpoints, and temporary
   * copies made for checkpoints and Kafka.
   */
  private static final int POLICY_COPIES = 16;

  /** Copies of a critic's parameters, including its target network. Neither is published. */
  private static final int CRITIC_COPIES = 12;

  /**
   * The CPU kernels' arrays for each unit of a network: activations, gradients and a target pass.
   */
  private static final int ACTIVATION_COPIES = 4;

  /**
   * The same for each cell of an LSTM, which also has four gates and two states in each of two
   * passes.
   */
  private static final int LSTM_ACTIVATION_COPIES = 20;

  /**
   * Copies of a module's file: in the job graph, and as the tensors and bytes of a complete policy.
   */
  private static final int MODULE_COPIES = 4;

  private HeapEstimator() {}

  private static long estimateActivationBytes(Algorithm algorithm) {
    Mlp network = algorithm.policyNetwork();
    long unitCount =
        (long) network.inputs()
            + network.outputs()
            + network.hidden().stream().mapToInt(n -> n).sum();
    // Critics have the policy's hidden layers.
    long networkCount =
        1
            + Math.round(
                (double) algorithm.unpublishedParameters() / (double) network.getParameterCount());
    CommonSettings common = algorithm.common();
    long featureMapSize =
        common.encoding().imageEncoders().values().stream()
            .mapToLong(ConvNetSpec::getFeatureMapSize)
            .sum();
    long elementsPerRow =
        ACTIVATION_COPIES * (networkCount * unitCount + featureMapSize)
            + (long) LSTM_ACTIVATION_COPIES * common.encoding().lstmSize();
    return elementsPerRow
        * common.batchSize()
        * common.window().getMaxRowsPerSample()
        * Float.BYTES;
  }

  /**
   * Returns the approximate heap usage of one learner with a full replay buffer. It counts whole
   * observations, because only the data shows whether they are frame stacks that share frames.
   */
  public static long estimateBytes(LearnerConfig config) {
    ReplayConfig replay = config.replay();
    Spaces spaces = config.general().spaces();
    SampleSpec spec = config.algorithm().common().window();
    RowLayout layout = new RowLayout(spaces, spec);
    long stepCount =
        (long) replay.capacity() + replay.experts().capacity() + config.getValidationCapacity();
    long stepBytes =
        ReplayBuffer.estimateHeapBytesPerStep(
                spaces, replay, spec, config.general().join().isPresent())
            + layout.getIndexBytesPerStep();
    // Demonstrations and interventions have one store each.
    int storeCount =
        1
            + (replay.experts().capacity() > 0 ? 2 : 0)
            + (config.getValidationCapacity() > 0 ? 1 : 0);
    return stepCount * stepBytes
        + storeCount * layout.estimateStoreOverheadBytes()
        + estimateActivationBytes(config.algorithm())
        + POLICY_COPIES * config.estimatePolicyBytes()
        + config.algorithm().common().encoding().getCacheBytes()
        + MODULE_COPIES
            * config
                .algorithm()
                .common()
                .encoding()
                .module()
                .map(TorchScriptConfig::getUnpublishedBytes)
                .orElse(0L)
        + CRITIC_COPIES * config.algorithm().unpublishedParameters() * Float.BYTES;
  }

  /**
   * Throws {@link InputException} unless this JVM's heap fits the learners of all {@code configs}.
   *
   * @param configs one for each learner in this JVM
   * @param otherBytes the heap that the rest of the process needs
   * @param remedy how to raise the heap limit, for the error message
   */
  public static void checkHeapLimit(List<LearnerConfig> configs, long otherBytes, String remedy) {
    long requiredBytes =
        otherBytes + configs.stream().mapToLong(HeapEstimator::estimateBytes).sum();
    long maxHeapBytes = Runtime.getRuntime().maxMemory();
    if (requiredBytes > maxHeapBytes) {
      throw new InputException(
          "the networks and full replay buffers of %s require %d MiB of heap, but the JVM's limit is %d MiB; set replay.storage to disk, lower replay.capacity, or %s"
              .formatted(
                  configs.stream()
                      .map(config -> config.general().policy())
                      .collect(Collectors.joining(", ")),
                  requiredBytes >> 20,
                  maxHeapBytes >> 20,
                  remedy));
    }
  }
}
