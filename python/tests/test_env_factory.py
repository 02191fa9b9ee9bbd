"""Wrappers, time limits and frame stacks."""

import gymnasium
import numpy as np
import pytest

from freshet.env_factory import create_env


def run_episode(env):
    """Returns the step count and the last info."""
    env.reset(seed=0)
    step_count, truncated = 0, False
    while not truncated:
        *_, truncated, info = env.step(np.zeros(1, np.float32))
        step_count += 1
    return step_count, info


def create_recorded_pendulum():
    return gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Pendulum-v1"))


@pytest.mark.parametrize("time_limit", [7, 250])
def test_time_limit_replaces_own_limit_inside_all_wrappers(time_limit):
    step_count, info = run_episode(create_env(create_recorded_pendulum, time_limit=time_limit))
    assert step_count == info["episode"]["l"] == time_limit


def test_applies_wrappers_in_order_and_then_stacks_frames():
    wrappers = [
        "TimeAwareObservation",
        {"gymnasium.wrappers.ReshapeObservation": {"shape": (2, 2)}},
        {"gymnasium.wrappers:ClipReward": {"min_reward": -0.001}},
    ]
    env = create_env("Pendulum-v1", wrappers=wrappers, frame_stack=3)
    env.reset(seed=0)
    observation, reward, *_ = env.step(np.zeros(1, np.float32))
    assert observation[:, 1, 1].tolist() == [0, 0, 1]
    assert reward == -0.001


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("CartPole-v1", {"wrappers": ["Absent"]}, "gymnasium.wrappers has no class or function Absent"),
        ("CartPole-v1", {"wrappers": [{"ClipReward": 1}]}, "expected NAME or"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), {"frame_stack": 2}, "wrap its sub-environments"),
    ],
)
def test_rejects_invalid_options(name, options, message):
    with pytest.raises(ValueError, match=message):
        create_env(name, **options)
