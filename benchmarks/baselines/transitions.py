"""The steps in the baselines' replay buffers.

transitions.py FILE records HalfCheetah under a uniformly random policy. Each row of FILE is little-endian
float32: the observation, action, next observation, reward, terminated and truncated.
"""

import sys
from typing import NamedTuple

import gymnasium as gym
import numpy as np

OBSERVATION_SIZE, ACTION_SIZE = 17, 6
RECORDED_STEPS = 50_000


class Transitions(NamedTuple):
    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    terminated: np.ndarray


def generate_noise(step_count: int, observation_size: int, action_size: int) -> Transitions:
    """Samples the distribution of SyntheticChunks.java."""
    rng = np.random.default_rng(0)
    observations = 2 * rng.random((step_count + 1, observation_size), np.float32) - 1
    return Transitions(
        observations[:-1],
        2 * rng.random((step_count, action_size), np.float32) - 1,
        rng.standard_normal(step_count, np.float32),
        observations[1:].copy(),
        (rng.random(step_count) < 0.01).astype(np.float32),
    )


def load_sac_transitions(step_count: int, file: str | None) -> Transitions:
    """Repeats the rows of `file` up to `step_count`, or generates noise if `file` is None."""
    if file is None:
        return generate_noise(step_count, OBSERVATION_SIZE, ACTION_SIZE)
    ends = np.cumsum([OBSERVATION_SIZE, ACTION_SIZE, OBSERVATION_SIZE])
    rows = np.resize(np.fromfile(file, "<f4"), (step_count, int(ends[-1]) + 3))
    observations, actions, next_observations, scalars = np.split(rows, ends, axis=1)
    columns = (observations, actions, scalars[:, 0], next_observations, scalars[:, 1])
    return Transitions(*map(np.ascontiguousarray, columns))


def record_half_cheetah(file: str) -> None:
    env, rng, rows = gym.make("HalfCheetah-v5"), np.random.default_rng(0), []
    observation, _ = env.reset(seed=0)
    for action in rng.uniform(-1, 1, (RECORDED_STEPS, ACTION_SIZE)):
        next_observation, reward, terminated, truncated, _ = env.step(action)
        rows.append(np.hstack([observation, action, next_observation, float(reward), terminated, truncated]))
        observation = env.reset()[0] if terminated or truncated else next_observation
    np.array(rows, "<f4").tofile(file)


if __name__ == "__main__":
    record_half_cheetah(sys.argv[1])
