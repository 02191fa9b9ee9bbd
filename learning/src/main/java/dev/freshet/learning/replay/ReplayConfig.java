package dev.freshet.learning.replay;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.List;
import java.util.Optional;

/**
 * The {@code replay} section, and {@code staleness.max_age}. With neither priorities nor a queue,
 * sampling is uniform.
 */
public record ReplayConfig(
    int capacity,
    int minSize,
    double samplesPerInsert,
    Optional<PriorityConfig> priorities,
    Optional<QueueConfig> queue,
    Optional<Long> maxAge,
    boolean onDisk,
    ExpertConfig experts) {
  private static final int MAX_CAPACITY = 500_000_000;
  private static final String PRIORITIZED = "prioritized";
  private static final String FRESHEST = "freshest";
  private static final List<String> QUEUE_SELECTORS = List.of("fifo", FRESHEST);

  /** The values of {@code replay.selector}. */
  public static final List<String> SELECTORS = List.of("uniform", PRIORITIZED, "fifo", FRESHEST);

  /**
   * Alpha and beta of Schaul et al., "Prioritized Experience Replay" (2016), and the minimum
   * priority as a fraction of the mean priority.
   */
  public record PriorityConfig(double exponent, double importanceExponent, double minPriority) {}

  /**
   * Steps are dequeued in arrival order or, if {@code freshest}, by descending version minus {@code
   * usePenalty} for each use. A step that was in any of the last {@code cooldown} batches comes
   * after all others.
   */
  public record QueueConfig(boolean freshest, int maxUses, double usePenalty, long cooldown) {}

  /** The capacity for demonstrations and interventions, and their fraction of each batch. */
  public record ExpertConfig(int capacity, double batchFraction) {}

  /**
   * Returns the config of a uniformly sampled buffer with no expert steps, which triggers no
   * updates.
   */
  public static ReplayConfig createUniform(int capacity, boolean onDisk) {
    return new ReplayConfig(
        capacity,
        1,
        0,
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        onDisk,
        new ExpertConfig(0, 0));
  }

  /**
   * Reads the settings. Their defaults depend on the algorithm's {@code spec}, {@code batchSize}
   * and {@code samplesPerInsert}.
   *
   * @param usesEachStepOnce whether only a FIFO queue, with no expert steps, is allowed
   */
  public static ReplayConfig read(
      Section root,
      SampleSpec spec,
      int batchSize,
      double samplesPerInsert,
      boolean usesEachStepOnce) {
    Section section = root.section("replay");
    Optional<SequenceSpec> sequenceSpec = spec.sequenceSpec();
    List<String> selectors =
        sequenceSpec
            .map(sequence ->
                sequence.length() == 0 ? QUEUE_SELECTORS : List.of(PRIORITIZED, "uniform"))
            .orElse(usesEachStepOnce ? List.of("fifo") : SELECTORS);
    String selector = section.get("selector", Setting.oneOf(selectors), selectors.get(0));
    boolean sequences = sequenceSpec.filter(sequence -> sequence.length() > 0).isPresent();
    PriorityConfig priorities =
        new PriorityConfig(
            section.get("priority_exponent", Setting.FRACTION, sequences ? 0.9 : 0.6),
            // Below 1, steps with large errors count for more than their share, which biases
            // values.
            section.getWithPreviousDefault(
                "importance_exponent", Setting.FRACTION, 1.0, sequences ? 0.6 : 0.4),
            section.getWithPreviousDefault("min_priority", Setting.FRACTION, 0.1, 0.0));
    QueueConfig freshest =
        new QueueConfig(
            true,
            section.get("max_uses", Setting.integer(1, 1000), 2),
            section.get("use_penalty", Setting.NOT_NEGATIVE, 1.0),
            section.get("cooldown", Setting.count(0, Long.MAX_VALUE), 1L));
    Optional<QueueConfig> queue =
        Optional.of(selector.equals(FRESHEST) ? freshest : new QueueConfig(false, 1, 0, 0))
            .filter(any -> QUEUE_SELECTORS.contains(selector));
    // A queue must fit batchSize - 1 waiting steps plus one incoming chunk.
    int chunkSteps = usesEachStepOnce ? CandidateSpace.MAX_POSITIONS : ChunkBuilder.DEFAULT_STEPS;
    int minCapacity = queue.isPresent() ? batchSize + chunkSteps : 1;
    int capacity =
        section.get(
            "capacity",
            Setting.integer(minCapacity, MAX_CAPACITY),
            queue.isPresent() ? Math.max(4096, 4 * batchSize) : 100_000);
    int minSize =
        section.get(
            "min_size",
            Setting.integer(queue.isPresent() ? 0 : 1, MAX_CAPACITY),
            queue.isPresent() ? 0 : Math.min(1000, capacity));
    if (minSize > capacity) {
      throw section.error("min_size", "must not be above replay.capacity, which is " + capacity);
    }
    int expertCapacity = Math.max(1, capacity / 4);
    return new ReplayConfig(
        capacity,
        minSize,
        section.get(
            "samples_per_insert",
            Setting.NOT_NEGATIVE,
            queue.map(queueConfig -> (double) queueConfig.maxUses()).orElse(samplesPerInsert)),
        Optional.of(priorities).filter(any -> selector.equals(PRIORITIZED)),
        queue,
        root.section("staleness")
            .get("max_age", Setting.count(0, Long.MAX_VALUE).orNone(), Optional.empty()),
        section.get("storage", Setting.oneOf(List.of("heap", "disk")), "heap").equals("disk"),
        sequenceSpec.isPresent() || usesEachStepOnce
            ? new ExpertConfig(0, 0)
            : new ExpertConfig(
                // A resumed run keeps the capacity that it reserved for an initial policy's data.
                section.getWithPreviousDefault(
                    "expert_capacity",
                    Setting.integer(1, MAX_CAPACITY),
                    expertCapacity,
                    expertCapacity),
                section.get("expert_share", Setting.FRACTION, 0.5)));
  }

  /**
   * Returns whether steps can be removed out of order, which requires an index of their versions.
   */
  public boolean tracksItems() {
    return queue.isPresent() || maxAge.isPresent();
  }
}
