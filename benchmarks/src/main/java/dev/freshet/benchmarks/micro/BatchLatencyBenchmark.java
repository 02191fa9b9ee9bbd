package dev.freshet.benchmarks.micro;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.replay.ReplayBuffer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.random.RandomGenerator;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.runner.RunnerException;
import org.rocksdb.CompressionType;
import org.rocksdb.Options;
import org.rocksdb.ReadOptions;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;

/** Compares the time to read a batch of images from the heap, the page file and RocksDB. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MILLISECONDS)
public class BatchLatencyBenchmark {
  private static final int STEP_COUNT = 20_000;
  private static final int BATCH_SIZE = 32;
  private static final int IMAGE_BYTES = 84 * 84 * Float.BYTES;

  @Param({"heap", "disk", "RocksDB"})
  String storage = "";

  private final RandomGenerator random = new SplittableRandom(0);

  @SuppressWarnings("NullAway.Init") // Set by fillStorage. Its resources end with the forked JVM.
  private Callable<?> reader;

  public static void run(BenchmarkContext context) throws RunnerException {
    JmhRunner.runClass(
        context,
        BatchLatencyBenchmark.class,
        "storage",
        (storage, millis) ->
            context
                .results()
                .recordValue("A batch of " + BATCH_SIZE + " from " + storage, "ms", millis));
  }

  @Setup
  public void fillStorage() throws IOException, RocksDBException {
    Path directory = Files.createTempDirectory("storage");
    reader =
        storage.equals("RocksDB") ? createRocksDbReader(directory) : createReplayReader(directory);
  }

  @Benchmark
  public Object readBatch() throws Exception {
    return reader.call();
  }

  private Callable<?> createReplayReader(Path directory) {
    LearnerConfig config =
        Workload.DQN64.createConfig(
            "observation.shape=[84, 84]",
            "algorithm.batch_size=" + BATCH_SIZE,
            "replay.capacity=" + STEP_COUNT,
            "replay.storage=" + storage);
    ReplayBuffer buffer = ReplayFixtures.createFilledBuffer(config, STEP_COUNT, directory);
    return () -> buffer.sampleBatch(random);
  }

  /** RocksDB's best case: one value per observation, read into native memory without Flink. */
  private Callable<?> createRocksDbReader(Path directory) throws RocksDBException {
    Options options =
        new Options().setCreateIfMissing(true).setCompressionType(CompressionType.NO_COMPRESSION);
    RocksDB rocks = RocksDB.open(options, directory.toString());
    byte[] image = new byte[IMAGE_BYTES];
    for (int step = 0; step <= STEP_COUNT; step++) {
      random.nextBytes(image);
      rocks.put(ByteBuffer.allocate(Integer.BYTES).putInt(step).array(), image);
    }
    rocks.compactRange();
    ReadOptions readOptions = new ReadOptions();
    ByteBuffer key = ByteBuffer.allocateDirect(Integer.BYTES);
    ByteBuffer batch = ByteBuffer.allocateDirect(2 * BATCH_SIZE * IMAGE_BYTES);
    return () -> {
      for (int row = 0, step = 0; row < 2 * BATCH_SIZE; row++) {
        step = row % 2 == 0 ? random.nextInt(STEP_COUNT) : step + 1;
        rocks.get(
            readOptions,
            key.clear().putInt(step).flip(),
            batch.slice(row * IMAGE_BYTES, IMAGE_BYTES));
      }
      return batch;
    };
  }
}
