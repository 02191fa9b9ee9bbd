package dev.freshet.jobs.join;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PositionQueueTest {
  private record Node(long time, long position) {}

  @Test
  void matchesPriorityQueueWhileGrowingAndShrinking(@TempDir Path directory) throws IOException {
    SplittableRandom random = new SplittableRandom(0);
    Queue<Node> expected =
        new PriorityQueue<>(Comparator.comparingLong(Node::time).thenComparingLong(Node::position));
    try (PageAllocator allocator = new MappedPageAllocator(directory)) {
      PositionQueue queue = new PositionQueue(allocator);
      for (long position = 0; position < 300_000; position++) {
        boolean isGrowing = position / 100_000 != 1;
        if (expected.isEmpty() || random.nextInt(10) < (isGrowing ? 9 : 1)) {
          Node node = new Node(random.nextInt(1000), position);
          expected.add(node);
          queue.addPosition(node.time(), node.position());
        } else {
          assertThat(new Node(queue.getFirstTime(), queue.removeFirst()))
              .isEqualTo(expected.remove());
        }
      }

      assertThat(queue.getSize()).isEqualTo(expected.size());
    }
  }
}
