package dev.freshet.jobs.join;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PositionIndexTest {
  @Test
  void matchesArrayAcrossBucketSplitsAndRemovals(@TempDir Path directory) throws IOException {
    SplittableRandom random = new SplittableRandom(0);
    long[] expected = new long[150_000];
    Arrays.fill(expected, PagedLog.NO_POSITION);
    try (PageAllocator allocator = new MappedPageAllocator(directory)) {
      PositionIndex index = new PositionIndex(allocator);
      for (long position = 0; position < 500_000; position++) {
        int key = random.nextInt(expected.length);
        if (expected[key] == PagedLog.NO_POSITION || random.nextBoolean()) {
          assertThat(index.putPosition(key, position)).isEqualTo(expected[key]);
          expected[key] = position;
        } else if (random.nextBoolean()) {
          index.removePosition(key, expected[key]);
          expected[key] = PagedLog.NO_POSITION;
        } else {
          // The key maps to another position, so it remains.
          index.removePosition(key, position);
        }
      }

      assertThat(LongStream.range(0, expected.length).map(index::getPosition).toArray())
          .isEqualTo(expected);
    }
  }
}
