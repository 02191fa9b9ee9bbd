package dev.freshet.jobs.routing;

import dev.freshet.client.Topics;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.RoutedKind;
import dev.freshet.schemas.wire.Verb;
import java.util.List;
import java.util.Map;

/**
 * Decodes the records of the control topic, and skips commands for policies that this job does not
 * run. A shadow receives a copy of each purge of its source.
 */
public final class CommandDecoder extends AbstractDecodeOperator {
  private static final long serialVersionUID = 1L;

  private final Map<String, List<String>> shadowsBySource;
  private final boolean isShadowOnly;

  /**
   * Creates a decoder.
   *
   * @param shadowsBySource the job's shadow policies, by the name of their source
   * @param isShadowOnly whether another job on these topics writes the dead letters of malformed
   *     commands
   */
  public CommandDecoder(
      PolicyKeyAssigner keyAssigner,
      Map<String, List<String>> shadowsBySource,
      boolean isShadowOnly) {
    super(keyAssigner);
    this.shadowsBySource = shadowsBySource;
    this.isShadowOnly = isShadowOnly;
  }

  /**
   * Sends a barrier notice to every learner. A savepoint barrier is aligned and cannot overtake
   * in-flight chunks. The notice arrives on the other input, and makes the learner operator suspend
   * backpressure until the barrier arrives.
   */
  @Override
  public void prepareSnapshotPreBarrier(long checkpointId) {
    sendToAllPolicies(RoutedRecordCodec.encodeBarrierNotice(checkpointId));
  }

  @Override
  protected void routeRecord(SourceRecord record, long timestamp) {
    if (record.lostCount() > 0) {
      return;
    }
    try {
      routeCommand(record);
    } catch (InputException e) {
      if (!isShadowOnly) {
        throw e;
      }
    }
  }

  private void routeCommand(SourceRecord record) {
    if (record.bytes().length > Topics.MAX_COMMAND_BYTES) {
      throw new InputException(
          "command is too large: "
              + record.bytes().length
              + " bytes; expected at most "
              + Topics.MAX_COMMAND_BYTES);
    }
    Command command = AvroCodec.COMMAND.decode(record.bytes());
    String policy = command.getPolicy();
    if (getPolicies().contains(policy)) {
      sendToPolicy(policy, RoutedRecordCodec.encodeRecord(RoutedKind.COMMAND, record));
    }
    if (command.getVerb() == Verb.PURGE) {
      for (String shadow : shadowsBySource.getOrDefault(policy, List.of())) {
        // A shadow that is behind its source need not wait for the source's offsets.
        byte[] copy =
            AvroCodec.COMMAND.encode(
                new Command(shadow, command.getId(), Verb.PURGE, command.getArgument(), List.of()));
        sendToPolicy(
            shadow,
            RoutedRecordCodec.encodeRecord(
                RoutedKind.COMMAND,
                new SourceRecord(record.topic(), record.partition(), record.offset(), copy, 0)));
      }
    }
  }
}
