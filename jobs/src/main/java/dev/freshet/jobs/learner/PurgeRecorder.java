package dev.freshet.jobs.learner;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Verb;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;

/** Keeps a learner's purge rules and those of the purges topic in agreement. */
final class PurgeRecorder {
  private final Learner learner;
  private final Consumer<LearnerInput> inputHandler;
  private final Consumer<OutputRecord> output;

  /** {@code inputHandler} passes an input to {@code learner}, and journals it. */
  PurgeRecorder(
      Learner learner, Consumer<LearnerInput> inputHandler, Consumer<OutputRecord> output) {
    this.learner = learner;
    this.inputHandler = inputHandler;
    this.output = output;
  }

  /** Applies those of the topic's rules that the learner lacks, as in a job with no checkpoint. */
  void applyEarlierRules(List<PurgeRule> rules) {
    Set<PurgeRule> knownRules = new HashSet<>(learner.getPurgeRules());
    for (PurgeRule rule : rules) {
      if (knownRules.add(rule)) {
        // The id of the original command would suppress the rollback that it may also contain.
        String id = UUID.nameUUIDFromBytes(rule.toText().getBytes(UTF_8)).toString();
        inputHandler.accept(new LearnerInput.CommandInput(createCommand(id, rule)));
      }
    }
  }

  /**
   * Applies a command, and writes any rule that it adds to the topic. The record precedes the
   * barrier of the checkpoint that releases the response, and a repeated application replaces it.
   */
  void applyCommand(LearnerInput.CommandInput input) {
    int ruleCount = learner.getPurgeRules().size();
    inputHandler.accept(input);
    if (learner.getPurgeRules().size() > ruleCount) {
      Command record = createCommand(input.command().getId(), learner.getPurgeRules().getLast());
      output.accept(
          new OutputRecord(
              OutputRecord.Destination.PURGES,
              record.getPolicy() + "/" + record.getId(),
              AvroCodec.COMMAND.encode(record)));
    }
  }

  private Command createCommand(String id, PurgeRule rule) {
    return new Command(
        learner.getConfig().general().policy(), id, Verb.PURGE, rule.toText(), List.of());
  }
}
