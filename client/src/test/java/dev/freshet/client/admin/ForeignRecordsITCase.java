package dev.freshet.client.admin;

import static dev.freshet.client.BrokerFixture.createJobTopics;
import static dev.freshet.client.BrokerFixture.waitUntil;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.BrokerFixture;
import dev.freshet.client.Topics;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.DeadLetter;
import dev.freshet.schemas.wire.Outcome;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Readers must skip records that the job did not write in the job's output topics. */
class ForeignRecordsITCase {
  private Topics topics;

  @BeforeEach
  void createTopics() throws Exception {
    topics = createJobTopics();
  }

  @Test
  void readsResponseAfterCorruptEvent() {
    byte[] response =
        AvroCodec.ANSWER.encode(new Answer("p", "id", Outcome.REFUSED, false, 0L, "no"));
    BrokerFixture.writeRecords(
        topics, topics.events(), "p", List.of(Arrays.copyOf(response, 12), response));
    try (ProgressTracker tracker = new ProgressTracker(topics, "p", 0)) {
      assertThat(waitUntil(() -> tracker.findResponse("id"), Optional::isPresent))
          .contains(AvroCodec.ANSWER.decode(response));
    }
  }

  @Test
  void skipsForeignRecordInDeadLetterTopic() {
    BrokerFixture.writeRecords(topics, topics.deadLetters(), "p", List.of(new byte[] {1}));
    List<DeadLetter> deadLetters = new ArrayList<>();
    DeadLetterReader.readDeadLetters(topics, deadLetters::add);
    assertThat(deadLetters).isEmpty();
  }
}
