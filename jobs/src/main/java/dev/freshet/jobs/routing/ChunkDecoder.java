package dev.freshet.jobs.routing;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.RoutedKind;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Decodes and validates the records of the transitions topic. Rejected records are also routed to
 * the learners, which count them. If several policies share the topic, each receives periodic
 * offset markers, so that records of other policies do not count as its consumer lag. A shadow
 * receives a copy of each chunk of its source, and so does each policy of an offline job.
 */
public final class ChunkDecoder extends AbstractDecodeOperator {
  private static final long serialVersionUID = 1L;

  private final List<String> configYamls;

  private final boolean isShadowOnly;
  private final @Nullable String playbackPolicy;

  /** By the policy name on a chunk. That policy precedes its shadows. */
  private transient Map<String, List<Recipient>> recipientsBySource = Map.of();

  private record Recipient(Config config, ChunkValidator validator) {}

  /**
   * Creates a decoder.
   *
   * @param isShadowOnly whether the topic belongs to another job. That job writes the dead letters
   *     of the records that it rejects, and the chunks of its other policies are not errors.
   * @param playbackPolicy in an offline job, the policy name on the recording's chunks
   */
  public ChunkDecoder(
      List<String> configYamls,
      PolicyKeyAssigner keyAssigner,
      boolean isShadowOnly,
      @Nullable String playbackPolicy) {
    super(keyAssigner);
    this.playbackPolicy = playbackPolicy;
    this.isShadowOnly = isShadowOnly;
    this.configYamls = configYamls;
  }

  @Override
  public void open() {
    recipientsBySource =
        configYamls.stream()
            .map(LearnerConfig::parse)
            .map(config -> new Recipient(config.general(), config.createValidator()))
            .sorted(Comparator.comparing(recipient -> recipient.config().isShadow()))
            .collect(
                Collectors.groupingBy(recipient ->
                    requireNonNullElse(playbackPolicy, recipient.config().getSourcePolicy())));
    scheduleOffsetMarkers();
  }

  @Override
  protected void routeRecord(SourceRecord record, long timestamp) {
    if (record.isScheduledInput()) {
      sendToPolicy(record.topic(), record.bytes());
      return;
    }
    if (record.lostCount() > 0) {
      sendToAllPolicies(record, RoutedRecordCodec.encodeRecord(RoutedKind.GAP, record));
      return;
    }
    if (playbackPolicy == null) {
      deferOffsetMarker(record, () -> RoutedRecordCodec.encodeRecord(RoutedKind.PASSED, record));
    }
    Chunk chunk;
    try {
      chunk = Chunk.decode(record.bytes());
    } catch (InputException e) {
      sendToAllPolicies(RoutedRecordCodec.encodeRecord(RoutedKind.UNDECODABLE, record));
      if (isShadowOnly) {
        return;
      }
      throw e;
    }
    String policy = chunk.origin().policy();
    List<Recipient> recipients = recipientsBySource.get(policy);
    if (recipients != null) {
      routeChunk(record, chunk, recipients);
    } else if (isShadowOnly) {
      sendToAllPolicies(record, RoutedRecordCodec.encodeRecord(RoutedKind.PASSED, record));
    } else {
      sendToAllPolicies(RoutedRecordCodec.encodeRecord(RoutedKind.UNKNOWN_POLICY, record));
      throw new InputException(
          "policy "
              + InputException.quote(policy)
              + (getPolicies().contains(policy)
                  ? " is a shadow, which accepts no steps of its own"
                  : " is not one of " + getPolicies()));
    }
  }

  /** Sends the chunk to every recipient, and then throws the first reportable validation error. */
  private void routeChunk(SourceRecord record, Chunk chunk, List<Recipient> recipients) {
    InputException firstError = null;
    for (Recipient recipient : recipients) {
      Config config = recipient.config();
      RoutedKind kind = RoutedKind.VALID;
      try {
        recipient.validator().validateChunk(chunk);
      } catch (InputException e) {
        kind = RoutedKind.INVALID;
        if (firstError == null && !isRejectedByOtherJob(chunk, config)) {
          firstError =
              config.isShadow()
                  ? new InputException("shadow " + config.policy() + ": " + e.getMessage(), e)
                  : e;
        }
      }
      sendToPolicy(config.policy(), RoutedRecordCodec.encodeRecord(kind, record));
    }
    if (firstError != null) {
      throw firstError;
    }
  }

  /**
   * A chunk that does not match the spaces is invalid for its source too, whatever its algorithm.
   */
  private boolean isRejectedByOtherJob(Chunk chunk, Config config) {
    return isShadowOnly && !new ChunkValidator(config.spaces()).isValid(chunk);
  }
}
