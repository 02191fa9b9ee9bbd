package dev.freshet.learning.algorithms.supervised;

import dev.freshet.learning.algorithms.ActionSpaceErrors;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.policy.action.MctsActionSelector;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Map;
import java.util.Optional;

/** The settings of {@code alphazero}. */
public record AlphaZeroSettings(CommonSettings common, int moveCount, MctsActionSelector search)
    implements Algorithm {
  public static AlphaZeroSettings read(Section section, Spaces spaces) {
    if (!MctsActionSelector.isGameSpaces(spaces)) {
      throw ActionSpaceErrors.createError(
          section, "alphazero", "a board game, such as env=TicTacToe-v0", spaces);
    }
    int moveCount = MctsActionSelector.getMoveCount(spaces.action());
    MctsActionSelector search =
        new MctsActionSelector(
            section.get("simulations", Setting.integer(1, MctsActionSelector.MAX_SIMULATIONS), 64),
            section.get("exploration", Setting.POSITIVE, 1.5),
            section.get("noise_alpha", Setting.POSITIVE, Math.min(1, 10.0 / moveCount)),
            section.get("noise_share", Setting.FRACTION, 0.25),
            section.get("opening", Setting.integer(0, 1 << 16), 30));
    return new AlphaZeroSettings(
        CommonSettings.read(section, spaces, new SampleSpec(1, 0, 1), 1e-3, 256, Optional.empty()),
        moveCount,
        search);
  }

  @Override
  public double samplesPerInsert() {
    return 8;
  }

  /**
   * The default is large because a game is sent only when it ends, and because search compensates
   * for policy lag.
   */
  @Override
  public long maxLag() {
    return 100_000;
  }

  @Override
  public Mlp policyNetwork() {
    return common.network(moveCount + 1);
  }

  @Override
  public Map<String, Object> shape() {
    return Map.of();
  }

  @Override
  public Agent build(Trainer trainer) {
    return new AlphaZero(this, trainer);
  }
}
