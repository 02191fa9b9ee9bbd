package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;

import ai.djl.ndarray.types.Shape;
import ai.djl.pytorch.jni.JniUtils;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.compute.BackendType;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.preprocessing.BatchAssembler;
import dev.freshet.learning.preprocessing.ObservationPreprocessor;
import dev.freshet.learning.replay.HostBatch;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Checks what graph replay requires of an update on the libtorch backend: its operators and their
 * input shapes depend only on its declared variant, its shape bucket and the presence of action
 * masks, and it uploads nothing.
 */
class UpdateGraphTest {
  private static final int UPDATE_COUNT = 16;
  private static final int FIRST_MASKED_VERSION = 12;
  private static final int BATCH_SIZE = 64;

  /** Leaves a shorter last minibatch. */
  private static final String MINIBATCH_SIZE = "algorithm.minibatch_size=40";

  /** A recurrent policy's sequence count and length can each straddle a bucket boundary. */
  private static final int MAX_BUCKET_COUNT = 4;

  private static final BufferPoolMXBean DIRECT_BUFFERS =
      ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
          .filter(pool -> pool.getName().equals("direct"))
          .findFirst()
          .orElseThrow();

  @TempDir Path directory;

  private record Bucket(Shape rows, Optional<List<Object>> sequences) {
    static Bucket fromBatch(Batch batch) {
      return new Bucket(
          batch.rewards().getShape(),
          batch
              .observations()
              .sequences()
              .map(sequences -> List.of(sequences.states().getShape(), sequences.maxLength())));
    }
  }

  /**
   * One profiled update.
   *
   * @param operators the name and then the input shapes of each operator
   * @param uploaded whether it allocated a direct buffer, as DJL does for each Java array or scalar
   */
  private record Trace(
      int variant, Bucket bucket, boolean masked, List<String> operators, boolean uploaded) {}

  private record Sample(Agent agent, Batch batch, int sampledRowCount) {}

  private static LearnerConfig createConfig(String algorithm, String... overrides) {
    String yaml = InputFixtures.createConfig(algorithm, overrides).yaml();
    return LearnerConfig.parse(yaml, "algorithm.batch_size=" + BATCH_SIZE, "replay.capacity=500");
  }

  static Stream<LearnerConfig> provideConfigs() {
    return Stream.concat(
        Algorithms.getNames().stream()
            .map(name ->
                name.equals("ppo") ? createConfig(name, MINIBATCH_SIZE) : createConfig(name)),
        Stream.of(
            createConfig(
                "dqn",
                "observation={shape: [6, 6], dtype: uint8}",
                "algorithm.network.encoder={channels: [3, 2], features: 4}",
                "algorithm.target_update_interval=3"),
            createConfig("sac", "algorithm.critic_updates=2"),
            createConfig("ppo", MINIBATCH_SIZE, "action={low: [0], high: [5]}"),
            createConfig("impala", "algorithm.network.memory=4")));
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("provideConfigs")
  void operatorsDependOnlyOnVariantAndBucket(LearnerConfig config) {
    List<Trace> traces = new ArrayList<>();
    runUpdates(config, BackendType.TORCH, sample -> traces.add(profileUpdate(sample)));

    assertThat(traces.stream().map(Trace::bucket).distinct())
        .hasSizeLessThanOrEqualTo(MAX_BUCKET_COUNT);
    Map<List<Object>, List<String>> expectedOperators = new HashMap<>();
    for (Trace trace : traces) {
      assertThat(trace.operators())
          .anyMatch(line -> line.contains("Backward"))
          .noneMatch(line -> line.contains("\"aten::full\""))
          .isEqualTo(
              expectedOperators.computeIfAbsent(
                  List.of(trace.variant(), trace.bucket(), trace.masked()),
                  _ -> trace.operators()));
    }
    // The count of direct buffers is process-wide, so a single measurement can be wrong.
    traces.stream()
        .collect(
            Collectors.groupingBy(
                Trace::variant, Collectors.averagingInt(trace -> trace.uploaded() ? 1 : 0)))
        .forEach((variant, fraction) ->
            assertThat(fraction)
                .as("fraction of updates of variant %d that upload host data", variant)
                .isLessThan(0.5));
  }

  @Test
  void padsSequencesOnlyOnTorchBackend() {
    for (BackendType backendType : BackendType.values()) {
      List<Long> paddingRowCounts = new ArrayList<>();
      runUpdates(
          createConfig("r2d2"),
          backendType,
          sample ->
              paddingRowCounts.add(sample.batch().rewards().size() - sample.sampledRowCount()));

      assertThat(paddingRowCounts.stream().anyMatch(count -> count != 0))
          .as("%s pads", backendType)
          .isEqualTo(backendType == BackendType.TORCH);
    }
  }

  /**
   * Calls {@code update} with each of {@code UPDATE_COUNT} batches, at a changing learning rate.
   */
  private void runUpdates(LearnerConfig config, BackendType backendType, Consumer<Sample> update) {
    CommonSettings common = config.algorithm().common();
    var spaces = config.general().spaces();
    try (Trainer trainer = new Trainer(backendType.createBackend(1), 0);
        PageFile pageFile = new PageFile(directory, spaces, common.window())) {
      Agent agent = config.algorithm().build(trainer);
      BatchAssembler assembler =
          new BatchAssembler(
              trainer,
              spaces,
              agent,
              new ObservationPreprocessor(common.encoding(), config.outliers(), trainer),
              common);
      ReplayBuffer replay =
          new ReplayBuffer(spaces, config.replay(), common.window(), common.batchSize(), pageFile);
      RandomGenerator random = new SplittableRandom(0);
      for (int i = 0; i < UPDATE_COUNT; i++) {
        long version = i;
        addSteps(config, replay, version);
        HostBatch hostBatch = replay.sampleBatch(random);
        int rowCount = hostBatch.getRowCount();
        trainer.setLearningRate(1e-3 / (i + 1));
        trainer.runUpdate(() ->
            update.accept(
                new Sample(agent, assembler.assembleBatch(hostBatch, version, random), rowCount)));
      }
    }
  }

  private static void addSteps(LearnerConfig config, ReplayBuffer replay, long version) {
    Map<String, Long> previousIds = new HashMap<>();
    for (LearnerInput input : InputFixtures.random(config, version, BATCH_SIZE)) {
      if (input instanceof LearnerInput.ChunkInput steps) {
        String session = steps.chunk().origin().session();
        long previousId = previousIds.getOrDefault(session, ReplayBuffer.NO_STEP);
        Chunk chunk =
            version < FIRST_MASKED_VERSION ? steps.chunk() : addMasks(config, steps.chunk());
        previousIds.put(session, replay.addChunk(chunk, previousId, 0));
      }
    }
  }

  private static Chunk addMasks(LearnerConfig config, Chunk chunk) {
    if (!(config.general().spaces().action() instanceof Space.Discrete actions)) {
      return chunk;
    }
    byte[] masks = new byte[chunk.steps() * actions.count()];
    Arrays.fill(masks, (byte) 1);
    return chunk.withColumns(Map.of(ActionMask.getColumn(actions), masks));
  }

  private Trace profileUpdate(Sample sample) {
    Path profile = directory.resolve("profile.json");
    long bufferCount = DIRECT_BUFFERS.getCount();
    JniUtils.startProfile(
        /* useCuda= */ false, /* recordShape= */ true, /* profileMemory= */ false);
    try {
      sample.agent().update(sample.batch());
    } finally {
      JniUtils.stopProfile(profile.toString());
    }
    boolean uploaded = DIRECT_BUFFERS.getCount() > bufferCount;
    try (Stream<String> lines = Files.lines(profile)) {
      return new Trace(
          sample.agent().getUpdateVariant(sample.batch().version()),
          Bucket.fromBatch(sample.batch()),
          sample.batch().actionMask().isPresent(),
          lines.filter(line -> line.contains("\"name\":") || line.contains("\"shape\":")).toList(),
          uploaded);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
