package dev.freshet.jobs.join;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.config.SourceSettings;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.decision.RewardRecord;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Decodes and validates the records of Freshet's own decisions topic. */
final class DecisionsTopicParser {
  private final Map<String, Recipient> recipients = new TreeMap<>();

  private record Recipient(
      JoinSettings settings, ChunkValidator validator, boolean ranksCandidates) {}

  record PolicyEvent(String policy, JoinEvent event) {}

  /** Creates a parser for {@code configYamls}, which are all the job's configs that have a join. */
  DecisionsTopicParser(List<String> configYamls) {
    for (String yaml : configYamls) {
      LearnerConfig config = LearnerConfig.parse(yaml);
      recipients.put(
          config.general().policy(),
          new Recipient(
              config.general().join().orElseThrow(),
              config.createValidator(),
              CandidateSpace.fromActionSpace(config.general().spaces().action()).isPresent()));
    }
  }

  /** Throws {@link InputException} unless {@code bytes} is a valid decision or reward. */
  PolicyEvent parseRecord(byte[] bytes, int partition, long offset, long arrivalTime) {
    if (AvroCodec.CHUNK.canDecode(bytes)) {
      DecisionRecord decision = new DecisionRecord(Chunk.decode(bytes));
      String policy = decision.chunk().origin().policy();
      Recipient recipient = requireRecipient(policy);
      checkUnmapped(policy, "decisions", recipient.settings().decisions());
      recipient.validator().validateChunk(decision.chunk());
      return new PolicyEvent(
          policy, JoinEvent.fromDecision(decision, bytes, partition, offset, arrivalTime));
    }
    RewardRecord reward =
        RewardRecord.decode(bytes, policy -> requireRecipient(policy).ranksCandidates());
    checkUnmapped(
        reward.policy(), "rewards", requireRecipient(reward.policy()).settings().rewards());
    return new PolicyEvent(
        reward.policy(), JoinEvent.fromReward(reward, partition, offset, arrivalTime));
  }

  private Recipient requireRecipient(String policy) {
    Recipient recipient = recipients.get(policy);
    if (recipient == null) {
      throw new InputException(
          "policy "
              + InputException.quote(policy)
              + " has no join section in this job; expected one of "
              + recipients.keySet());
    }
    return recipient;
  }

  private static void checkUnmapped(String policy, String key, @Nullable SourceSettings source) {
    if (source != null) {
      throw new InputException(
          "policy %s reads its %s only from join.%s.topic=%s"
              .formatted(policy, key, key, source.topic()));
    }
  }
}
