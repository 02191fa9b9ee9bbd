package dev.freshet.recordings;

import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.purge.PurgeRule;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.stream.Stream;

/** Offset ranges of a topic's partitions, merged by timestamp and then by partition. */
public record TopicRecording(LogReader.Address address, String name, List<OffsetRange> ranges)
    implements Recording {
  private record PartitionHead(StoredRecord record, Iterator<StoredRecord> remaining) {}

  @Override
  public List<PurgeRule> readPurgeRules(String policy) {
    return PurgeHistory.readRules(address, name).getOrDefault(policy, List.of());
  }

  @Override
  public Stream<StoredRecord> open() {
    LogReader log = address.open();
    PriorityQueue<PartitionHead> heads =
        new PriorityQueue<>(
            Comparator.comparingLong((PartitionHead head) -> head.record().timestamp())
                .thenComparingInt(head -> head.record().partition()));
    List<Iterator<StoredRecord>> toAdvance =
        new ArrayList<>(
            ranges.stream().map(range -> log.readRange(name, range).iterator()).toList());
    return LazyStreams.generate(
            () -> {
              toAdvance.stream()
                  .filter(Iterator::hasNext)
                  .forEach(remaining -> heads.add(new PartitionHead(remaining.next(), remaining)));
              toAdvance.clear();
              PartitionHead first = heads.poll();
              if (first == null) {
                return null;
              }
              toAdvance.add(first.remaining());
              return first.record();
            })
        .onClose(log::close);
  }
}
