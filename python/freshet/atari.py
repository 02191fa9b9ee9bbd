"""The standard preprocessing of Atari games."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import AtariPreprocessing, RecordEpisodeStatistics, TransformReward


class AtariWrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Applies no-op starts, frame skipping with max pooling, 84x84 grayscale frames and reward clipping.

    Follows Mnih et al. (2015). Reported returns are the game's unclipped score.

    Args:
        env: An `ale-py` environment with `frameskip=1`.
        clip_reward: Whether to replace each reward with its sign.
        **options: Keyword arguments for `gymnasium.wrappers.AtariPreprocessing`.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], clip_reward: bool = True, **options: Any) -> None:
        env = RecordEpisodeStatistics(AtariPreprocessing(env, **options))
        super().__init__(TransformReward(env, lambda reward: np.sign(float(reward))) if clip_reward else env)
