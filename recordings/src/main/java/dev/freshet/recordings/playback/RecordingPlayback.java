package dev.freshet.recordings.playback;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.StoredRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.RoutedKind;
import dev.freshet.schemas.wire.Verb;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A validated {@link PlaybackInput} with its digest, followed by the commands that end an offline
 * run.
 *
 * @param sourcePolicy the policy name on the input's chunks
 * @param extraUpdatesByPolicy {@code replay.extra_updates} of each policy that learns from the
 *     input
 */
public record RecordingPlayback(
    PlaybackInput input,
    InputDigest digest,
    RewardRange rewardRange,
    String sourcePolicy,
    Map<String, Long> extraUpdatesByPolicy)
    implements Serializable {
  /**
   * The id of the command that requests extra updates. Both ids are persisted in checkpoints: do
   * not change them.
   */
  public static final String EXTRA_UPDATES_COMMAND_ID = "replay-extra-updates";

  public static final String END_COMMAND_ID = "replay-end";

  /**
   * Reads all of {@code input}, so that errors surface before training starts. {@code progress}
   * receives the cumulative step count.
   */
  public static RecordingPlayback validateInput(
      PlaybackInput input, Config config, long extraUpdates, LongConsumer progress) {
    InputDigest.Accumulator accumulator = new InputDigest.Accumulator();
    RewardRange rewardRange = RewardRange.ZERO;
    try (Stream<SourceRecord> records = input.open()) {
      for (Iterator<SourceRecord> iterator = records.iterator(); iterator.hasNext(); ) {
        SourceRecord record = iterator.next();
        Optional<Chunk> chunk =
            record.isScheduledInput()
                ? Optional.empty()
                : StoredRecord.decodeChunk(record.bytes())
                    .filter(decoded -> decoded.origin().policy().equals(config.getSourcePolicy()));
        rewardRange = chunk.map(rewardRange::includeRewards).orElse(rewardRange);
        progress.accept(accumulator.addRecord(record.bytes(), chunk.map(Chunk::steps).orElse(0)));
      }
    }
    return new RecordingPlayback(
        input,
        accumulator.toDigest(),
        rewardRange,
        config.getSourcePolicy(),
        Map.of(config.policy(), extraUpdates));
  }

  /** Returns the playback of the same input to each of {@code configs}. */
  public RecordingPlayback withPolicies(List<Config> configs) {
    return new RecordingPlayback(
        input,
        digest,
        rewardRange,
        sourcePolicy,
        configs.stream().collect(Collectors.toMap(Config::policy, Config::extraUpdates)));
  }

  public long getExtraUpdates(String policy) {
    return requireNonNull(extraUpdatesByPolicy.get(policy), policy);
  }

  /**
   * Opens the records. The stream throws before the final commands if the input no longer matches
   * the digest.
   */
  public Stream<SourceRecord> open() {
    InputDigest.Accumulator accumulator = new InputDigest.Accumulator();
    Stream<SourceRecord> finalCommands =
        Stream.of(accumulator)
            .flatMap(completed -> {
              if (!completed.toDigest().sha256().equals(digest.sha256())) {
                throw new InputException(
                    "the recording changed while it was being replayed; replay it again with a new --out directory");
              }
              // The order is sorted, because a restored source skips a count of records.
              return extraUpdatesByPolicy.keySet().stream()
                  .sorted()
                  .flatMap(this::createFinalCommands);
            });
    return Stream.concat(
        input.open().peek(record -> accumulator.addRecord(record.bytes(), 0)), finalCommands);
  }

  private Stream<SourceRecord> createFinalCommands(String policy) {
    long extraUpdates = getExtraUpdates(policy);
    SourceRecord end = createEndOfInputCommand(policy, END_COMMAND_ID, Verb.END, "");
    return extraUpdates == 0
        ? Stream.of(end)
        : Stream.of(
            createEndOfInputCommand(
                policy, EXTRA_UPDATES_COMMAND_ID, Verb.TRAIN, String.valueOf(extraUpdates)),
            end);
  }

  /** Creates a command that is applied after all pending updates. */
  private static SourceRecord createEndOfInputCommand(
      String policy, String id, Verb verb, String argument) {
    return SourceRecord.createScheduledInput(
        policy,
        RoutedKind.TIMED_COMMAND,
        Long.MAX_VALUE,
        AvroCodec.COMMAND.encode(new Command(policy, id, verb, argument, List.of())));
  }
}
