package dev.freshet.learning;

import dev.freshet.learning.admission.AdmissionFilter;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.outliers.OutlierLimiter;
import dev.freshet.learning.replay.RateLimiter;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.learning.stats.ValidationSet;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A learner's effective config, and the stateful components that depend on it. Internal API. */
public record LearnerComponents(
    LearnerConfig config,
    AdmissionFilter admission,
    OutlierLimiter outliers,
    ReplayBuffer replay,
    ValidationSet validationSet,
    RateLimiter rateLimiter,
    TrainableModel model)
    implements Saveable {
  public static LearnerComponents fromConfig(LearnerConfig config, PageFile pageFile) {
    CommonSettings common = config.algorithm().common();
    return new LearnerComponents(
        config,
        new AdmissionFilter(config.staleness().maxLag(), config.general().isShadow()),
        new OutlierLimiter(config.general().spaces(), config.outliers()),
        new ReplayBuffer(
            config.general().spaces(),
            config.replay(),
            common.window(),
            common.batchSize(),
            pageFile),
        new ValidationSet(config, pageFile),
        new RateLimiter(config.replay(), common.batchSize()),
        TrainableModel.fromConfig(config));
  }

  /**
   * Applies {@code newConfig} and returns the components to use from now on. Their state equals
   * that of a snapshot restored under {@code newConfig}, but only the model is ever rebuilt, and
   * only if it cannot apply the new settings in place. If the algorithm throws, nothing has
   * changed.
   */
  public LearnerComponents reconfigure(LearnerConfig newConfig) {
    TrainableModel newModel = model;
    // Only this step runs the algorithm's code, so it precedes every mutation.
    if (!getAlgorithmValues(newConfig).equals(getAlgorithmValues(config))
        && !(newConfig.outliers().equals(config.outliers())
            && model.tryReconfigure(newConfig.algorithm()))) {
      newModel = model.copyWithConfig(newConfig);
      model.close();
    }
    CommonSettings common = newConfig.algorithm().common();
    admission.setMaxLag(newConfig.staleness().maxLag());
    outliers.setEnabled(newConfig.outliers().clipOutliers());
    replay.reconfigure(newConfig.replay(), common.window(), common.batchSize());
    validationSet.reconfigure(newConfig);
    rateLimiter.reconfigure(newConfig.replay(), common.batchSize());
    return new LearnerComponents(
        newConfig, admission, outliers, replay, validationSet, rateLimiter, newModel);
  }

  private static Map<String, String> getAlgorithmValues(LearnerConfig config) {
    Map<String, String> values = new HashMap<>(config.values());
    values.keySet().removeIf(key -> !key.startsWith("algorithm."));
    return values;
  }

  @Override
  public void saveState(Snapshot snapshot) {
    getStatefulComponents().forEach(component -> component.saveState(snapshot));
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    getStatefulComponents().forEach(component -> component.restoreState(snapshot));
  }

  private List<Saveable> getStatefulComponents() {
    return List.of(admission, outliers, replay, validationSet, rateLimiter, model);
  }
}
