"""User-defined environments."""

import os
import subprocess
import sys
import time

import gymnasium
import numpy as np
from gymnasium import spaces


class MatchCue(gymnasium.Env):
    """A one-step episode that rewards the action matching the cue. Prints to stdout; actions start at 5."""

    observation_space = spaces.Dict({"cue": spaces.Discrete(2), "noise": spaces.Box(0, 1, (2, 2))})
    action_space = spaces.Discrete(2, start=5)

    def __init__(self, reward=1, pid_file=None, fail=False):
        print("hello")
        self.reward, self.fail = reward, fail
        if pid_file:
            with open(pid_file, "a") as file:
                print(os.getpid(), file=file)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = {
            "cue": int(self.np_random.integers(2)),
            "noise": self.np_random.random((2, 2), np.float32),
        }
        return self.observation, {}

    def step(self, action):
        if self.fail:
            raise RuntimeError("simulated step failure")
        is_success = action == 5 + self.observation["cue"]
        info = {"is_success": is_success, "undefined": np.nan}
        return self.observation, self.reward * is_success, True, False, info


def create_with_child_process(pid_file):
    """Starts a child process that it never terminates."""
    with open(pid_file, "a") as file:
        print(subprocess.Popen(["sleep", "600"], stderr=subprocess.DEVNULL).pid, file=file)
    return MatchCue()


class RobotArm(gymnasium.Env):
    """Three-step episodes whose second step is an intervention. Every pixel is 80 times the step count."""

    observation_space = spaces.Dict(
        {"camera": spaces.Box(0, 255, (8, 10, 3), np.uint8), "state": spaces.Box(-1, 1, (2,))}
    )
    action_space = spaces.Dict({"move": spaces.Box(-1, 1, (2,)), "grip": spaces.Discrete(3, start=-1)})

    def get_observation(self):
        return {
            "camera": np.full((8, 10, 3), 80 * self.step_count, np.uint8),
            "state": np.zeros(2, np.float32),
        }

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return self.get_observation(), {}

    def step(self, action):
        assert action in self.action_space
        self.step_count += 1
        info = (
            {"intervene_action": {"move": np.array([0.5, -1.01]), "grip": 1}} if self.step_count == 2 else {}
        )
        return self.get_observation(), 0, False, self.step_count == 3, info


class MaskedCounter(gymnasium.Env):
    """Three-step episodes that are truncated. The observation is 5 plus the step count.

    The actions are -1 to 3. Only those at indices `step_count` and `step_count + 1` are allowed, and the
    second has reward 1.
    """

    observation_space = spaces.Discrete(4, start=5)
    action_space = spaces.Discrete(5, start=-1)

    def __init__(self, mask_source="info"):
        self.mask, self.mask_source = np.zeros(5, np.int8), mask_source
        if mask_source == "method":
            self.action_masks = lambda: self.mask

    def observe_step(self, step_count):
        self.step_count = step_count
        self.mask[:] = [index - step_count in (0, 1) for index in range(5)]
        return 5 + step_count, {"action_mask": self.mask.copy()} if self.mask_source == "info" else {}

    def reset(self, *, seed=None, options=None):
        return self.observe_step(0)

    def step(self, action):
        assert action in self.action_space and self.mask[action + 1], f"action {action} is masked"
        reward = float(action == self.step_count)
        observation, info = self.observe_step(self.step_count + 1)
        return observation, reward, False, self.step_count == 3, info


def create_scaled_counter(mask_source="info"):
    """Multiplies the rewards by 100, and reports the raw returns in `info["episode"]`."""
    env = gymnasium.wrappers.RecordEpisodeStatistics(MaskedCounter(mask_source))
    return gymnasium.wrappers.TransformReward(env, lambda reward: 100 * reward)


class Faulty(MatchCue):
    """Hangs or raises in `step`, and prints to stderr when it is closed."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def step(self, action):
        if self.fault == "hang":
            time.sleep(600)
        np.linalg.inv(np.zeros((2, 2)))

    def close(self):
        print("closed the environment", file=sys.stderr)


class VariableCounter(MaskedCounter):
    """Ends after `length` steps, and reports that in its last info."""

    def __init__(self, length, mask_source="info"):
        super().__init__(mask_source)
        self.length = length

    def step(self, action):
        observation, reward, _, _, info = super().step(action)
        ended = self.step_count == self.length
        return observation, reward, False, ended, info | ({"length": self.length} if ended else {})


def create_vector_counter(mode="NextStep", mask_source="info"):
    """Three sub-environments, whose episodes have 1, 2 and 3 steps."""
    factories = [lambda length=length: VariableCounter(length, mask_source) for length in (1, 2, 3)]
    return gymnasium.vector.SyncVectorEnv(factories, autoreset_mode=mode)


class MatchEveryComponent(gymnasium.Env):
    """One-step episodes. The reward is the number of action components that match the cue, at most 5."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Dict(
        {
            "arm": spaces.Box(np.float32([-1, 0, -np.inf]), np.float32([1, 0, np.inf])),
            "keys": spaces.Tuple(
                (spaces.MultiDiscrete([[3], [2]], start=[[-1], [5]]), spaces.MultiBinary(1))
            ),
        }
    )

    @staticmethod
    def get_optimal_action(cue):
        keys = np.array([[2 * cue - 1], [6 - cue]]), np.int8([cue])
        return {"arm": np.float32([cue - 0.5, 0, 2 - 4 * cue]), "keys": keys}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.cue, {}

    def step(self, action):
        assert action in self.action_space, action
        optimal = self.get_optimal_action(self.cue)
        matches = [action["arm"] * optimal["arm"] > 0, *map(np.equal, action["keys"], optimal["keys"])]
        return self.cue, sum(match.sum() for match in matches), True, False, {}
