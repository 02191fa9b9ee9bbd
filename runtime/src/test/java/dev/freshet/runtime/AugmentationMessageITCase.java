package dev.freshet.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.LearnerConfig;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AugmentationMessageITCase {
  @Test
  void reportsDefaultRandomShiftOfCameraSizedImage(@TempDir Path directory) throws Exception {
    LearnerConfig config =
        ConfigLoader.parse(
            """
            policy: p
            observation: {shape: [64, 64], dtype: uint8}
            action: {discrete: 2}
            algorithm: {name: bc, batch_size: 1}
            replay: {capacity: 100, min_size: 1, samples_per_insert: 0, extra_updates: 1}
            """);
    String image = Collections.nCopies(64, Collections.nCopies(64, 0)).toString();
    Path recording =
        Files.writeString(
            directory.resolve("steps.jsonl"),
            "{\"episode\": 0, \"obs\": %s, \"action\": 0, \"reward\": 0, \"next_obs\": %s, \"terminated\": true, \"truncated\": false}\n"
                .formatted(image, image));
    List<String> messages = new CopyOnWriteArrayList<>();
    RunListener listener =
        new RunListener() {
          @Override
          public void onMessage(String message) {
            messages.add(message);
          }
        };
    RunOptions options =
        RunOptions.builder().outputDirectory(directory.resolve("run")).listener(listener).build();

    try (OfflineRun run = OfflineRun.start(config, OfflineSource.of(recording), options)) {
      run.awaitCompletion(Duration.ofMinutes(3));
    }

    assertThat(messages)
        .anySatisfy(message -> assertThat(message).contains("4 pixels", "algorithm.random_shift"));
  }
}
