"""A policy takes and returns values in the environment's own spaces."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from local_policies import StubEnv, create_linear_policy, read_recording

import freshet
from freshet.gymnasium_adapter import GymnasiumAdapter

OFFSET_ENV = StubEnv(spaces.Discrete(3, start=5), spaces.Discrete(3, start=-1))


def create_offset_policy(**options):
    """The greedy action index equals the observation index."""
    return create_linear_policy(OFFSET_ENV, bias=[0, -0.5, -2], weight=[[0], [1], [2]], **options)


def test_discrete_spaces_keep_their_start():
    policy = create_offset_policy()
    assert [policy.act(observation) for observation in (5, 6, 7)] == [-1, 0, 1]
    assert freshet.Ensemble().act(policy, 5) == -1
    rng = np.random.default_rng(0)
    assert {policy.act(5, greedy=False, random=rng) for _ in range(100)} == {-1, 0, 1}
    with pytest.raises(ValueError, match="obs contains 0; expected an integer from 5 to 7"):
        policy.act(0)


def test_policy_without_env_spaces_uses_indices():
    policy = create_offset_policy(has_env_spaces=False)
    assert [policy.act(observation) for observation in (0, 1, 2)] == [0, 1, 2]


MATRIX = spaces.Box(-0.1, 0.1, (2, 3), np.float64)


@pytest.mark.parametrize(
    "action_space",
    [
        MATRIX,
        spaces.Tuple((MATRIX, spaces.Discrete(2, start=7))),
        spaces.Dict({1: spaces.Tuple((MATRIX,)), 0: spaces.Discrete(2, start=7)}),
    ],
)
def test_action_has_the_shape_type_and_structure_of_its_space(action_space):
    env = StubEnv(spaces.Box(-1, 1, (1,)), action_space)
    rule = {"type": "squashed_gaussian", "uniform": False}
    policy = create_linear_policy(env, bias=[100] * 14, rule=rule)
    action = policy.act([0])
    assert action in action_space
    assert isinstance(action, type(action_space.sample()))
    assert len(policy.spaces.action.pack(action)) == len(policy.spaces.action.columns)


@pytest.mark.parametrize(
    "observation_space",
    [
        spaces.MultiDiscrete([3, 2]),
        spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, -1], [0, 5]]),
        spaces.MultiBinary((2, 3)),
        spaces.Tuple((spaces.MultiDiscrete([3, 2]), spaces.Box(0, 1, (2, 2)))),
    ],
)
def test_observation_is_flattened_like_gymnasium(observation_space):
    size = spaces.flatdim(observation_space)
    env = StubEnv(observation_space, spaces.Discrete(size))
    policy = create_linear_policy(env, bias=[0] * size, weight=np.eye(size))
    observation_space.seed(0)
    for observation in (observation_space.sample() for _ in range(10)):
        assert policy.outputs(observation) == pytest.approx(spaces.flatten(observation_space, observation))


def test_rejects_values_outside_the_environments_spaces():
    env_spaces = GymnasiumAdapter(StubEnv(spaces.MultiDiscrete([3, 2]), MATRIX)).spaces
    with pytest.raises(ValueError, match="obs contains 2; expected an integer from 0 to 1"):
        env_spaces.observation.pack([2, 2])
    with pytest.raises(ValueError, match=r"action has shape \(3, 2\); expected \(2, 3\)"):
        env_spaces.action.pack(np.zeros((3, 2)))


def test_recorder_flattens_text_observation(tmp_path):
    env = StubEnv(spaces.Text(2, charset="ab"), spaces.Discrete(2))
    with freshet.Recorder(tmp_path / "a.avro", env) as recorder:
        recorder.add("ab", 0, 0, "b", True, False)
    expected = [spaces.flatten(env.observation_space, text).tolist() for text in ("ab", "b")]
    assert read_recording(tmp_path / "a.avro")[0]["obs"] == expected


def test_labels_are_converted_like_the_steps_of_their_environment(tmp_path):
    observation_space = spaces.Dict({"mode": spaces.Discrete(3, start=5), "state": spaces.Box(0, 1, (2,))})
    with freshet.Recorder(tmp_path / "a.avro", StubEnv(observation_space, MATRIX)) as recorder:
        recorder.label({"mode": 6}, True)
    assert read_recording(tmp_path / "a.avro") == [{"obs/mode": [1, 1], "action": [1], "reward": [0]}]


def create_normalized_env():
    return gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))


@pytest.mark.parametrize(
    "create_env",
    [
        lambda: gymnasium.wrappers.NormalizeReward(create_normalized_env()),
        lambda: gymnasium.vector.SyncVectorEnv([create_normalized_env]),
        lambda: gymnasium.wrappers.vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 2)),
    ],
)
def test_rejects_running_observation_normalizer(create_env):
    with pytest.raises(ValueError, match="NormalizeObservation.*normalize_observations"):
        GymnasiumAdapter(create_env())


def test_accepts_frozen_observation_normalizer():
    env = create_normalized_env()
    env.update_running_mean = False
    assert GymnasiumAdapter(env).spaces.observation.columns[0].shape == (4,)


@pytest.mark.parametrize("has_statistics", [False, True])
def test_warns_if_raw_returns_are_unavailable(caplog, has_statistics):
    env = gymnasium.make("CartPole-v1")
    if has_statistics:
        env = gymnasium.wrappers.RecordEpisodeStatistics(env)
    GymnasiumAdapter(gymnasium.wrappers.NormalizeReward(env))
    assert ("apply RecordEpisodeStatistics" in caplog.text) != has_statistics
