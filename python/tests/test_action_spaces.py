"""Every fixed-size Gymnasium action space, from the action selector to a training run."""

import json

import numpy as np
import pytest
from environments import MatchEveryComponent
from gymnasium import spaces
from helpers import GOLDEN_DIRECTORY, run_command, run_server
from local_policies import StubEnv, create_linear_policy, read_recording

import freshet
from freshet.action_selectors import create_selector
from freshet.gymnasium_adapter import GymnasiumAdapter
from freshet.spaces import Space

SAMPLING_CASES = json.loads((GOLDEN_DIRECTORY.parent / "wire/sampling.json").read_text())
OBSERVATION_SPACE = spaces.Box(-1, 1, (1,))
GRID = spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, -1], [0, 5]], dtype=np.int16)
HALF_BOUNDED = spaces.Box(np.float32([3, -np.inf]), np.float32([np.inf, -3]))
ACTION_SPACES = [
    GRID,
    spaces.MultiBinary((2, 3)),
    spaces.Box(-2, 2, (2,), np.int32),
    spaces.Box(-np.inf, np.inf, (2, 2), np.float64),
    spaces.Box(np.finfo(np.float32).min, np.finfo(np.float32).max, (1,)),
    HALF_BOUNDED,
    spaces.Box(np.float32([-1, 0.1]), np.float32([1, 0.1])),
    spaces.Tuple([spaces.Discrete(2, start=index) for index in range(12)]),
    spaces.Dict({"b": spaces.Tuple((HALF_BOUNDED, GRID)), "a": spaces.Box(-1, 1, ())}),
]


class FixedNoise:
    """A generator whose continuous samples are `noise`."""

    def __init__(self, noise):
        self.standard_normal = self.uniform = lambda *_: np.array(noise)
        self.random = np.random.default_rng(0).random


@pytest.mark.parametrize("case", SAMPLING_CASES, ids=lambda case: case["rule"]["type"])
def test_log_prob_matches_golden_file(case):
    space, rng = Space("action", case["action_space"]), FixedNoise(case["noise"])
    outputs = np.float32(case["outputs"])
    mask = case["allowed"] and np.isin(np.arange(len(outputs)), case["allowed"]).tobytes()
    selector = create_selector(case["rule"], space).for_rank(case["rank"]).with_mask(mask)
    samples = (selector.sample(outputs, rng) for _ in range(1000))
    log_prob = next(
        log_prob
        for action, log_prob in samples
        if np.allclose(np.concatenate(space.to_arrays(action)), case["action"], atol=1e-5)
    )
    assert log_prob == pytest.approx(case["log_prob"], abs=1e-5)


@pytest.mark.parametrize("uniform", [False, True])
@pytest.mark.parametrize("action_space", ACTION_SPACES)
def test_actions_are_in_their_space_and_convert_back(action_space, uniform):
    rule = {"type": "factored", "continuous": "squashed_gaussian", "uniform": uniform}
    rng = np.random.default_rng(0)
    policy = create_linear_policy(
        StubEnv(OBSERVATION_SPACE, action_space), bias=rng.normal(size=24), rule=rule
    )
    space = policy.spaces.action
    assert policy.act([0]) in action_space
    for _ in range(20):
        action, log_prob = policy.metadata.selector.sample(policy.outputs([0]), rng)
        assert np.isfinite(log_prob)
        assert space.to_env(action) in action_space
        assert space.pack(space.to_env(action)) == Space("action", space.description).pack(action)


@pytest.mark.parametrize(
    "dtype, expected_high", [(np.float32, 3.4028234663852886e38), (np.float64, "Infinity")]
)
def test_keeps_every_float32_bound_because_checkpoints_compare_bounds(dtype, expected_high):
    action_space = spaces.Box(0, np.finfo(dtype).max, (1,), dtype)
    description = GymnasiumAdapter(StubEnv(spaces.Discrete(2), action_space)).spaces.description
    assert description["action"] == {"type": "box", "low": [0], "high": [expected_high]}


def test_rejects_integer_box_with_too_many_values():
    with pytest.raises(ValueError, match="use a Box of floats"):
        GymnasiumAdapter(StubEnv(spaces.Discrete(2), spaces.Box(-(2**31), 2**31 - 1, (1,), np.int32)))


def test_recorder_stores_multi_discrete_action_from_zero(tmp_path):
    with freshet.Recorder(tmp_path / "a.avro", StubEnv(OBSERVATION_SPACE, GRID)) as recorder:
        recorder.add([0], [[2, 1], [3, 5]], 0, [1], True, False)
        with pytest.raises(ValueError, match="action contains 0; expected an integer from 5 to 6"):
            recorder.add([0], [[2, 1], [3, 0]], 0, [1], True, False)
    assert read_recording(tmp_path / "a.avro")[0]["action"] == [[1, 2, 3, 0]]


@pytest.mark.parametrize("action_space", [spaces.Text(3), spaces.Box(0, np.inf, (1,), np.int64)])
def test_rejects_unsupported_action_space(action_space):
    with pytest.raises(ValueError, match="unsupported action space.*expected Discrete, MultiDiscrete"):
        GymnasiumAdapter(StubEnv(OBSERVATION_SPACE, action_space))


def assert_matches_every_component(select_action):
    env = MatchEveryComponent()
    for env.cue in (0, 1):
        assert env.step(select_action(env.cue))[1] == 5


def write_config(directory, algorithm, **settings):
    algorithm |= {"learning_rate": 0.003, "network": {"hidden": [64]}}
    config = {"policy": "p", "env": "environments:MatchEveryComponent", "algorithm": algorithm, **settings}
    (directory / "config.yaml").write_text(json.dumps(config))
    return directory / "config.yaml"


def test_ppo_learns_every_component_of_python_environment(tmp_path):
    algorithm = {"name": "ppo", "batch_size": 256, "epochs": 2}
    config = write_config(tmp_path, algorithm, stop={"env_steps": 3000})
    summary = run_command("train", config, "--out", tmp_path / "run")
    assert summary["ledger"]["invalid"] == 0
    assert_matches_every_component(freshet.Policy.load(tmp_path / "run/policy.safetensors").act)


def test_cloned_policy_acts_locally_and_on_server(tmp_path):
    env = MatchEveryComponent()
    with freshet.Recorder(tmp_path / "expert.avro", env) as recorder:
        for cue in (0, 1) * 100:
            recorder.add(cue, env.get_optimal_action(cue), 5, 1 - cue, True, False)
    config = write_config(tmp_path, {"name": "bc", "batch_size": 32}, replay={"min_size": 32})
    run_command("replay", config, "--from", tmp_path / "expert.avro", "--out", tmp_path / "run")
    policy_file = tmp_path / "run/policy.safetensors"
    assert_matches_every_component(freshet.Policy.load(policy_file).act)
    with run_server(policy_file) as address, freshet.Policy.connect(address) as remote:
        assert_matches_every_component(lambda cue: remote.decide(cue).action)
