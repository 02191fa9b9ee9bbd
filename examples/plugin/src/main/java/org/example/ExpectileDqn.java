package org.example;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.AlgorithmPlugin;
import dev.freshet.learning.algorithms.DqnLoss;
import dev.freshet.learning.algorithms.DqnSettings;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;

/** DQN with an expectile loss, which weights positive TD errors by {@code optimism}. */
public final class ExpectileDqn implements AlgorithmPlugin {
  @Override
  public String name() {
    return "expectile-dqn";
  }

  @Override
  public Algorithm read(Section section, Spaces spaces) {
    float optimism = section.get("optimism", Setting.FRACTION, 0.5).floatValue();
    return DqnSettings.read(section, spaces).withLoss(trainer -> createLoss(trainer, optimism));
  }

  private static DqnLoss createLoss(Trainer trainer, float optimism) {
    Metric value = trainer.metric("value");
    NDArray half = trainer.constant(0.5f);
    NDArray asymmetry = trainer.constant(optimism - 0.5f);
    return (optimizer, values, targets, weights) -> {
      NDArray tdErrors = targets.sub(values);
      NDArray errorWeights = tdErrors.stopGradient().sign().mul(asymmetry).add(half);
      optimizer.minimize(tdErrors.square().mul(errorWeights).mul(weights).mean());
      value.record(values);
    };
  }
}
