"""Spaces and environments for the tests of imported Stable-Baselines3 models."""

import copy

import gymnasium
import numpy as np
from gymnasium import spaces

VECTOR = spaces.Box(-3, 3, (4,))
DISCRETE = spaces.Discrete(5)
BOX = spaces.Box(np.float32([-1, 0.1]), np.float32([3, 0.2]))
CHANNELS_LAST = spaces.Box(0, 255, (44, 52, 3), np.uint8)
CHANNELS_FIRST = spaces.Box(0, 255, (2, 44, 52), np.uint8)
# Keyword arguments keep their order, whereas a policy file sorts the keys.
UNSORTED_DICT = spaces.Dict(
    velocity=VECTOR,
    camera=CHANNELS_LAST,
    mode=spaces.Discrete(3),
    gears=spaces.MultiDiscrete([2, 3]),
    buttons=spaces.MultiBinary(2),
)


class DiscreteReplay(gymnasium.Env):
    """Replays a fixed sequence of observations. Its return is a checksum of the actions."""

    observation_space, action_space = UNSORTED_DICT, DISCRETE

    def reset(self, *, seed=None, options=None):
        self._space, self._step_count = copy.deepcopy(self.observation_space), 0
        self._space.seed(0)
        return self._space.sample(), {}

    def step(self, action):
        self._step_count += 1
        reward = float(np.sum(action) * np.sqrt(self._step_count))
        return self._space.sample(), reward, self._step_count == 30, False, {}


class BoxReplay(DiscreteReplay):
    action_space = BOX
