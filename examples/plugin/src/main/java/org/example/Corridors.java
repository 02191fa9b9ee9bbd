package org.example;

import dev.freshet.environments.Environment;
import dev.freshet.environments.EnvironmentPlugin;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.random.RandomGenerator;

/** A one-dimensional corridor. Reaching its last cell has reward 1, and each other step -0.01. */
public final class Corridors implements EnvironmentPlugin {
  @Override
  public String name() {
    return "Corridor";
  }

  @Override
  public Environment create(Section arguments) {
    return new Corridor(arguments.get("length", Setting.integer(2, 1000), 5));
  }

  private static final class Corridor implements Environment {
    private final int length;
    private int position;
    private int stepCount;

    Corridor(int length) {
      this.length = length;
    }

    @Override
    public Spaces spaces() {
      return new Spaces(new Space.Discrete(length), new Space.Discrete(2));
    }

    @Override
    public float[] reset(RandomGenerator random) {
      position = 0;
      stepCount = 0;
      return new float[] {position};
    }

    @Override
    public Step step(float[] action) {
      position = Math.max(0, position + (action[0] == 1 ? 1 : -1));
      boolean arrived = position == length - 1;
      return new Step(
          new float[] {position}, arrived ? 1 : -0.01, arrived, ++stepCount == 10 * length);
    }
  }
}
