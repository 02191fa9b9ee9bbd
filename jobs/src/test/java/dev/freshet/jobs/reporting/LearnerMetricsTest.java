package dev.freshet.jobs.reporting;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.wire.Progress;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.junit.jupiter.api.Test;

class LearnerMetricsTest {
  private final Map<String, Gauge<?>> gaugesByPath = new HashMap<>();

  private MetricGroup createGroup(String path) {
    return new UnregisteredMetricsGroup() {
      @Override
      public MetricGroup addGroup(String key, String value) {
        return createGroup(path + value + ".");
      }

      @Override
      public MetricGroup addGroup(String name) {
        return createGroup(path + name + ".");
      }

      @Override
      public <T, G extends Gauge<T>> G gauge(String name, G gauge) {
        assertThat(gaugesByPath.put(path + name, gauge)).as("earlier gauge").isNull();
        return gauge;
      }
    };
  }

  private static Progress createProgress(Map<String, Float> metrics) {
    Progress progress = new Progress();
    progress.setPolicy("p");
    progress.setLosses(Map.of());
    progress.setMetrics(metrics);
    return progress;
  }

  @Test
  void registersEachMetricWhenItFirstAppears() {
    LearnerMetrics metrics =
        new LearnerMetrics(createGroup(""), createProgress(Map.of("entropy", 1f)), () -> 0);
    metrics.recordProgress(createProgress(Map.of("entropy", 0.7f, "info/is_success", 0f)));
    metrics.recordProgress(createProgress(Map.of("entropy", 0.5f, "info/is_success", 0.25f)));

    assertThat(gaugesByPath.get("freshet.p.entropy.metric").getValue()).isEqualTo(0.5f);
    assertThat(gaugesByPath.get("freshet.p.info/is_success.metric").getValue()).isEqualTo(0.25f);
  }
}
