package dev.freshet.client.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.BrokerFixture;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.schemas.InputException;
import java.time.Instant;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;

class PurgeRuleResolverITCase {
  private static PurgeCriteria selectUntil(Instant time) {
    return new PurgeCriteria(
        Optional.empty(), Optional.empty(), Optional.empty(), Optional.of(time));
  }

  @Test
  void refusesTimeWhoseRecordsWereDeleted() throws Exception {
    Topics topics = BrokerFixture.createJobTopics();
    Instant before = Instant.now().minusSeconds(60);
    Instant after = before.plusSeconds(600);
    BrokerFixture.writeRecords(
        topics, topics.transitions(), "s", Collections.nCopies(3, new byte[1]));
    try (TopicInspector inspector = new TopicInspector(topics);
        Admin admin = topics.kafka().createAdmin(BrokerFixture.DEFAULT_TIMEOUT)) {
      PurgeRuleResolver resolver = new PurgeRuleResolver(inspector, "p", after.plusSeconds(1));
      assertThat(resolver.resolveCriteria(selectUntil(before)).endOffsets()).containsExactly(0L);

      admin
          .deleteRecords(
              Map.of(new TopicPartition(topics.transitions(), 0), RecordsToDelete.beforeOffset(2)))
          .all()
          .get();

      assertThatThrownBy(() -> resolver.resolveCriteria(selectUntil(before)))
          .isInstanceOf(InputException.class)
          .hasMessageContainingAll("--until", "before the oldest record");
      assertThat(resolver.resolveCriteria(selectUntil(after)).endOffsets()).containsExactly(3L);
    }
  }
}
