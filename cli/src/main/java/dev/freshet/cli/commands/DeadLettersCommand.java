package dev.freshet.cli.commands;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.cli.options.JobOptions;
import dev.freshet.client.admin.DeadLetterReader;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.DeadLetter;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "dead-letters",
    description = "List the records that a job rejected, with the reasons.")
public final class DeadLettersCommand extends BaseCommand {
  @Mixin private JobOptions job = new JobOptions();

  @Option(
      names = "--limit",
      paramLabel = "N",
      description = "List only the latest N (default: ${DEFAULT-VALUE}).")
  private int limit = 100;

  @Override
  void run() {
    if (limit < 0) {
      throw new InputException("--limit must be at least 0, not " + limit);
    }
    Deque<ObjectNode> latestEntries = new ArrayDeque<>();
    AtomicLong count = new AtomicLong();
    readDeadLetters(entry -> {
      count.incrementAndGet();
      latestEntries.addLast(
          JsonNodeFactory.instance
              .objectNode()
              .put("topic", entry.getTopic())
              .put("partition", entry.getPartition())
              .put("offset", entry.getOffset())
              .put("size", entry.getSize())
              .put("reason", entry.getReason()));
      if (latestEntries.size() > limit) {
        latestEntries.removeFirst();
      }
    });
    ObjectNode json = JsonNodeFactory.instance.objectNode().put("count", count.get());
    json.putArray("dead_letters").addAll(latestEntries);
    StringJoiner text = new StringJoiner(System.lineSeparator());
    for (ObjectNode entry : latestEntries) {
      text.add(
          InputException.stripControlCharacters(
              entry.get("topic").asText()
                  + "-"
                  + entry.get("partition")
                  + " offset "
                  + entry.get("offset")
                  + ": "
                  + entry.get("reason").asText()));
    }
    text.add(count + " rejected" + (count.get() > limit ? "; these are the latest " + limit : ""));
    printResult(json, text.toString());
  }

  /** Reads from the job's brokers or, if the run is not active, from its stored log. */
  private void readDeadLetters(Consumer<DeadLetter> action) {
    Optional<RunDirectory> inactiveRun = job.findRunDirectory().filter(run -> !run.isLocked());
    if (inactiveRun.isEmpty()) {
      DeadLetterReader.readDeadLetters(job.resolveTopics(), action);
      return;
    }
    String topic = inactiveRun.get().resolveTopics(job.kafka).deadLetters();
    try (LogReader log = inactiveRun.get().resolveLogAddress(job.kafka, topic).open()) {
      for (OffsetRange range : log.getOffsetRanges(topic)) {
        try (Stream<StoredRecord> records = log.readRange(topic, range)) {
          records.map(StoredRecord::value).forEach(DeadLetterReader.createDecoder(action));
        }
      }
    }
  }
}
