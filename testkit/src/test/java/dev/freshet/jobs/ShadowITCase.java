package dev.freshet.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Topics;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.OfflineRun;
import dev.freshet.runtime.OfflineSource;
import dev.freshet.runtime.RunOptions;
import dev.freshet.runtime.RunSummary;
import dev.freshet.runtime.TrainingRun;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ShadowITCase {
  private static final LearnerConfig SOURCE = TestRecords.createConfig();
  private static final LearnerConfig SHADOW =
      TestRecords.createConfig(
          "policy=s", "shadow_of=p", "algorithm.gamma=0.5", "staleness.max_lag=0");
  private static final List<Chunk> CHUNKS =
      TestRecords.generateChunks("p", "a", 400, OptionalLong.of(0));

  @TempDir Path directory;

  @Test
  void trainsShadowInJobOfSourceAcrossRestore() throws Exception {
    try (JobHarness harness = JobHarness.builder(List.of(SOURCE, SHADOW)).start()) {
      TestRecords.sendChunks(harness.topics, CHUNKS.subList(0, 25));
      harness.awaitIdle("s", 200);
      harness.takeCheckpoint();
      TestRecords.sendChunks(harness.topics, CHUNKS.subList(25, 50));
      harness.restartTaskManager();
      harness.takeCheckpoint();
      long restoredMillis = System.currentTimeMillis();
      for (LearnerConfig config : List.of(SOURCE, SHADOW)) {
        String policy = config.general().policy();
        harness.await(policy, progress -> progress.getTime() > restoredMillis);
        assertThat(harness.awaitIdle(policy, 400).getLedger().getAdmitted()).isEqualTo(400);
        assertThat(harness.fetchLatestWeights(policy))
            .isEqualTo(TestRecords.trainReferencePolicy(config, CHUNKS));
      }
    }
  }

  @Test
  void trainsRecoversAndReproducesShadowInSeparateRun() throws Exception {
    try (JobHarness harness = new JobHarness(SOURCE)) {
      Topics topics = harness.topics;
      TestRecords.writeRecords(topics, topics.transitions(), "key", List.of(new byte[] {1}));
      TestRecords.sendChunks(topics, CHUNKS);
      harness.awaitIdle(400);
      LearnerConfig config =
          LearnerConfig.parse(
              SHADOW.yaml(), "topics.prefix=" + topics.prefix(), "stop.updates=96", "threads=1");
      Path run = directory.resolve("run");
      RunOptions options =
          RunOptions.builder().outputDirectory(run).bootstrapServers(topics.servers()).build();

      RunSummary summary = TrainingRun.start(config, options).awaitCompletion();
      assertThat(summary.progress().getLedger().getAdmitted()).isEqualTo(400);
      assertThat(summary.getMeanReturn()).isEmpty();
      byte[] expectedPolicy = Files.readAllBytes(run.resolve("policy.safetensors"));

      PathUtils.cleanDirectory(run.resolve("checkpoints"));
      TrainingRun.start(config, options).awaitCompletion();
      assertThat(run.resolve("policy.safetensors")).hasBinaryContent(expectedPolicy);

      RunOptions replayOptions =
          RunOptions.builder().outputDirectory(directory.resolve("replay")).build();
      assertThat(
              OfflineRun.start(config, OfflineSource.of(run), replayOptions)
                  .awaitCompletion()
                  .reproduced())
          .contains(true);

      harness.takeCheckpoint();
      assertThat(harness.awaitIdle(400).getMode()).isEqualTo(Mode.RUNNING);
      assertThat(TestRecords.readRecords(topics, topics.deadLetters())).hasSize(1);
    }
  }
}
