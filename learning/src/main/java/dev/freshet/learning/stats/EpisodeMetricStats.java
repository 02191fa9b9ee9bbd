package dev.freshet.learning.stats;

import dev.freshet.schemas.chunk.EpisodeInfo;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.TreeMap;

/** Sliding windows of the episodes' lengths and {@code info} values. */
public final class EpisodeMetricStats implements Saveable {
  /** Persisted in checkpoints. Those of the first release lack it. */
  private static final String SECTION = "episode_metrics";

  /** As Stable-Baselines3's {@code stats_window_size}. */
  private static final int WINDOW_EPISODES = 100;

  /** Bounds the state and the number of gauges, if keys differ between episodes. */
  private static final int MAX_KEY_COUNT = 2 * EpisodeInfo.MAX_KEY_COUNT;

  private final Map<String, Deque<Float>> windowsByMetric = new TreeMap<>();

  /** Adds an episode of {@code stepCount} steps, with the finite values of its last step's info. */
  public void recordEpisode(long stepCount, Map<String, Float> info) {
    addSample(EpisodeInfo.LENGTH_METRIC, (float) stepCount);
    info.forEach((key, value) -> {
      int keyCount = windowsByMetric.size() - 1;
      if (keyCount < MAX_KEY_COUNT
          || key.equals(EpisodeInfo.SUCCESS_KEY)
          || windowsByMetric.containsKey(EpisodeInfo.PREFIX + key)) {
        addSample(EpisodeInfo.PREFIX + key, value);
      }
    });
  }

  private void addSample(String metric, float value) {
    Deque<Float> window = windowsByMetric.computeIfAbsent(metric, unused -> new ArrayDeque<>());
    if (window.size() == WINDOW_EPISODES) {
      window.removeFirst();
    }
    window.addLast(value);
  }

  /** Adds the mean of each window to the metrics that {@code progress} already has. */
  public void fillProgress(Progress progress) {
    windowsByMetric.forEach((metric, window) ->
        progress
            .getMetrics()
            .put(
                metric,
                (float) window.stream().mapToDouble(Float::doubleValue).average().orElseThrow()));
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeInt(windowsByMetric.size());
          for (Map.Entry<String, Deque<Float>> entry : windowsByMetric.entrySet()) {
            out.writeUTF(entry.getKey());
            out.writeInt(entry.getValue().size());
            for (float value : entry.getValue()) {
              out.writeFloat(value);
            }
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    windowsByMetric.clear();
    if (!snapshot.sections().containsKey(SECTION)) {
      return;
    }
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          for (int metricCount = in.readInt(); metricCount > 0; metricCount--) {
            String metric = in.readUTF();
            for (int sampleCount = in.readInt(); sampleCount > 0; sampleCount--) {
              addSample(metric, in.readFloat());
            }
          }
        });
  }
}
