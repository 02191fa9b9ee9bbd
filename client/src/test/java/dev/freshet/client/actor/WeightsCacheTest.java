package dev.freshet.client.actor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.BrokerFixture;
import dev.freshet.client.Topics;
import dev.freshet.client.producer.ClientDirectories;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.format.Canary;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.UUID;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class WeightsCacheTest {
  private final String clusterId = UUID.randomUUID().toString();
  private final LocalPredictorSource source =
      new LocalPredictorSource(new Topics("127.0.0.1:1"), InputLayer.Script.Runner.NONE);
  private final WeightsCache cache = new WeightsCache(source, "p");
  private final Path file =
      ClientDirectories.getCacheRoot().resolve(Path.of(clusterId, "freshet.weights", "p.weights"));

  @BeforeEach
  void writeWeights() {
    cache.writeWeights(clusterId, PolicyFile.decode(BrokerFixture.encodePolicy(7, 8)));
    assertThat(cache.readWeights(clusterId).orElseThrow().predictor().version()).isEqualTo(7);
  }

  @Test
  void restoresOnlyStableVersionOfTrial() {
    Canary canary = new Canary(3, 1, PolicyFile.decode(BrokerFixture.encodePolicy(9, 8)));
    cache.writeWeights(
        clusterId, PolicyFile.decode(BrokerFixture.encodePolicy(8, 8)).withCanary(canary));

    Predictor cached = cache.readWeights(clusterId).orElseThrow().predictor();
    assertThat(cached.version()).isEqualTo(8);
    assertThat(TrialAssignment.assignKey(cached.metadata(), "id")).isEqualTo(TrialAssignment.NONE);
  }

  @Test
  void ignoresDamagedFile() throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length - 2] ^= 1;
    for (int length : new int[] {bytes.length, 40, 0}) {
      Files.write(file, Arrays.copyOf(bytes, length));
      assertThat(cache.readWeights(clusterId)).isEmpty();
    }
  }

  @Test
  void ignoresCopyOfAnotherPolicysFile() throws IOException {
    Files.copy(file, file.resolveSibling("q.weights"));

    assertThat(new WeightsCache(source, "q").readWeights(clusterId)).isEmpty();
  }
}
