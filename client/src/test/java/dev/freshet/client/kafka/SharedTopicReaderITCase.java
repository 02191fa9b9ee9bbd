package dev.freshet.client.kafka;

import static dev.freshet.client.BrokerFixture.createJobTopics;
import static dev.freshet.client.BrokerFixture.waitUntil;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.BrokerFixture;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.SharedTopicReader.Delivery;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class SharedTopicReaderITCase {
  private Topics topics;

  @BeforeEach
  void createTopics() throws Exception {
    topics = createJobTopics();
  }

  private void writeValues(String key, String... values) {
    BrokerFixture.writeRecords(
        topics,
        topics.events(),
        key,
        Stream.of(values).map(value -> value.getBytes(UTF_8)).toList());
  }

  private static List<String> subscribeToKey(SharedTopicReader reader, String key) {
    List<String> received = new CopyOnWriteArrayList<>();
    reader.subscribe(key, bytes -> received.add(new String(bytes, UTF_8)));
    return received;
  }

  @Test
  void deliversLaterRecordsToSubscribersOfTheirKey() {
    try (TopicInspector inspector = new TopicInspector(topics);
        SharedTopicReader reader =
            new SharedTopicReader(inspector, topics.events(), Delivery.EVERY_RECORD)) {
      writeValues("p", "earlier");
      List<String> first = subscribeToKey(reader, "p");
      List<String> second = subscribeToKey(reader, "q");
      reader.subscribe("p", _ -> first.add("closed")).close();

      writeValues("p", "1", "2");
      writeValues("q", "3");

      waitUntil(() -> !second.isEmpty());
      assertThat(first).containsExactly("1", "2");
      assertThat(second).containsExactly("3");
      assertThat(SharedTopicReader.find(topics, topics.events())).containsSame(reader);
    }
    assertThat(SharedTopicReader.find(topics, topics.events())).isEmpty();
  }

  @Test
  void deliversLatestRecordToNewSubscriber() {
    try (TopicInspector inspector = new TopicInspector(topics);
        SharedTopicReader reader =
            new SharedTopicReader(inspector, topics.events(), Delivery.LATEST_RECORD)) {
      List<String> other = subscribeToKey(reader, "q");
      writeValues("p", "1", "2");
      writeValues("q", "3");
      waitUntil(() -> !other.isEmpty());

      assertThat(subscribeToKey(reader, "p")).containsExactly("2");
    }
  }
}
