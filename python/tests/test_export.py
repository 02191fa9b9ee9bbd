"""`to_torch` and `to_onnx` select the same actions as `Policy.act`."""

import dataclasses

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from helpers import (
    GOLDEN_DIRECTORY,
    GOLDEN_POLICY_NAMES,
    load_golden_policy,
    load_golden_steps,
    run_command,
    unflatten,
)
from local_policies import StubEnv, create_linear_policy
from sb3_environments import UNSORTED_DICT

import freshet
from freshet.torch_spaces import get_leaf

# Bounded, locked, half-bounded and unbounded elements, and each kind of integer array.
MIXED_ACTIONS = spaces.Dict(
    joints=spaces.Box(np.float32([-1, 2, 0, -np.inf, -np.inf]), np.float32([0.5, 2, np.inf, 1, np.inf])),
    gears=spaces.MultiDiscrete([2, 3], start=[-1, 4]),
    tool=spaces.Tuple([spaces.Box(0, 1, (1,), np.float64), spaces.Box(1, 3, (2,), np.uint8)]),
)


def create_factored_rule(continuous, steps=1):
    return {
        "type": "factored",
        "continuous": continuous,
        "uniform": False,
        "ensemble": {"steps": steps, "decay": 0.5},
    }


def stack_values(values):
    """Converts a list of a space's values to a batch."""
    first = values[0]
    if isinstance(first, dict):
        return {key: stack_values([value[key] for value in values]) for key in first}
    if isinstance(first, tuple):
        return tuple(map(stack_values, zip(*values, strict=True)))
    return np.stack(values)


def assert_exports_match(policy, episodes, tmp_path, masks=None):
    """Runs `episodes` of equal length as one batch. `masks` is indexed by step, episode and action."""
    module = policy.to_torch()
    policy.to_onnx(tmp_path / "policy.onnx", action_mask=masks is not None)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    ensembles = [freshet.Ensemble() for _ in episodes]
    torch_state, onnx_state = None, np.zeros((len(episodes), module.state_size), np.float32)
    for step, observations in enumerate(zip(*episodes, strict=True)):
        mask = None if masks is None else masks[step]
        expected = stack_values(
            [
                ensembles[row].act(policy, observation, action_mask=None if mask is None else mask[row])
                for row, observation in enumerate(observations)
            ]
        )
        batch = stack_values(observations)
        inputs = {leaf.name: get_leaf(batch, leaf.keys) for leaf in module.observation_leaves}
        inputs |= {"state": onnx_state} if module.state_size else {}
        onnx_outputs = session.run(None, inputs if mask is None else inputs | {"action_mask": mask})
        torch_action = module(batch, torch_state, mask)
        if module.state_size:
            (torch_action, torch_state), onnx_state = torch_action, onnx_outputs.pop()
        assert isinstance(torch_action, torch.Tensor if isinstance(expected, np.ndarray) else type(expected))
        for leaf, onnx_action in zip(module.action_leaves, onnx_outputs, strict=True):
            for actual in (onnx_action, get_leaf(torch_action, leaf.keys).numpy()):
                np.testing.assert_allclose(actual, get_leaf(expected, leaf.keys), 0, 1e-5, strict=True)


def create_golden_episodes(name):
    """Returns the policy, and five episodes that are rotations of its golden observations."""
    policy = load_golden_policy(name)
    space, observations = policy.spaces.observation, []
    for step in load_golden_steps(name):
        arrays = space.to_arrays(unflatten(space, step["obs"]))
        leaves = [
            array.reshape(column.shape).astype(np.int64 if column.value_counts else array.dtype)
            for column, array in zip(space.columns, arrays, strict=True)
        ]
        observations.append(space.from_leaves(leaves))
    return policy, [observations[shift:] + observations[:shift] for shift in range(5)]


@pytest.mark.parametrize("name", GOLDEN_POLICY_NAMES)
def test_golden_policy_exports_match(name, tmp_path):
    assert_exports_match(*create_golden_episodes(name), tmp_path)


@pytest.mark.parametrize("name", ["dqn", "r2d2", "bc-discrete"])
def test_exports_apply_action_mask(name, tmp_path):
    policy, episodes = create_golden_episodes(name)
    masks = np.random.default_rng(0).random((len(episodes[0]), len(episodes), 3)) < 0.5
    masks[..., 1] |= ~masks.any(-1)
    assert_exports_match(policy, episodes, tmp_path, masks)


@pytest.mark.parametrize("name", ["parts", "r2d2", "script"])
def test_network_outputs_match_java(name):
    module, steps = load_golden_policy(name).to_torch(), load_golden_steps(name)
    outputs = module.backbone(torch.tensor([step["obs"] for step in steps]))
    if module.lstm:
        state = module.lstm(outputs, torch.zeros(len(steps), module.state_size))
        outputs = module.head(state[:, : module.lstm.size])
    np.testing.assert_allclose(outputs, [step["outputs"] for step in steps], 0, 1e-5)


def test_recurrent_state_matches_ensemble():
    policy, (episode, *_) = create_golden_episodes("r2d2")
    module, ensemble, state = policy.to_torch(), freshet.Ensemble(), None
    for observation in episode:
        ensemble.act(policy, observation)
        _, state = module(observation[None], state)
        np.testing.assert_allclose(state[0], ensemble.state, 0, 1e-5)


@pytest.mark.parametrize(
    ("action_space", "rule", "output_size"),
    [
        (spaces.Discrete(4, start=-2), None, 4),
        (spaces.Box(-0.1, 0.3, (2, 2), np.float64), {"type": "scaled"}, 4),
        (spaces.Box(-2, 2, (1,)), {"type": "scaled", "ensemble": {"steps": 4, "decay": -10}}, 4),
        (
            spaces.Tuple([spaces.Discrete(3, start=5), spaces.Box(0, 2, (1, 2))]),
            {"type": "squashed_gaussian", "uniform": False},
            7,
        ),
        (spaces.MultiBinary((2, 1)), create_factored_rule("deterministic"), 4),
        (spaces.Discrete(3), create_factored_rule("squashed_gaussian"), 3),
        (MIXED_ACTIONS, create_factored_rule("deterministic"), 17),
        (MIXED_ACTIONS, create_factored_rule("deterministic", steps=2), 34),
        (MIXED_ACTIONS, {"type": "mixture", "components": 2, "steps": 1}, 36),
        (MIXED_ACTIONS, {"type": "mixture", "components": 3, "steps": 2}, 105),
        (MIXED_ACTIONS, create_factored_rule("squashed_gaussian"), 23),
        (MIXED_ACTIONS, create_factored_rule("clipped_gaussian"), 23),
    ],
)
def test_exports_use_environment_spaces(action_space, rule, output_size, tmp_path):
    observation_space = spaces.Dict(
        position=spaces.Box(-1, 1, (2, 2), np.float64),
        mode=spaces.Discrete(3, start=7),
        nested=spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[1, -1]), spaces.MultiBinary(2)]),
        seed=0,
    )
    weight = np.random.default_rng(0).normal(0, 0.4, (output_size, 12))
    policy = create_linear_policy(StubEnv(observation_space, action_space), [0] * output_size, rule, weight)
    episodes = [[observation_space.sample() for _ in range(6)] for _ in range(7)]
    assert_exports_match(policy, episodes, tmp_path)


def test_rejects_hashed_observation():
    file = load_golden_policy("dqn")._file
    hashed = {"type": "parts", "parts": {"country": {"type": "discrete", "count": 3, "hashed": True}}}
    description = file.description | {"spaces": file.description["spaces"] | {"observation": hashed}}
    policy = freshet.Policy(dataclasses.replace(file, description=description).encode())
    with pytest.raises(ValueError, match="cannot export the policy: obs/country is a hashed feature"):
        policy.to_torch()


def test_rejects_mask_for_continuous_actions_and_writes_no_file(tmp_path):
    with pytest.raises(ValueError, match="action_mask is set, but the action space is not discrete"):
        load_golden_policy("sac").to_onnx(tmp_path / "policy.onnx", action_mask=True)
    assert not list(tmp_path.iterdir())


def test_save_omits_canary_candidate_and_keeps_outputs(tmp_path):
    policy = freshet.Policy.load(GOLDEN_DIRECTORY.parent / "wire/canary.safetensors")
    policy.save(tmp_path / "policy.safetensors")
    assert b"freshet.candidate" not in (tmp_path / "policy.safetensors").read_bytes()
    saved = freshet.Policy.load(tmp_path)
    assert saved.version == policy.version
    np.testing.assert_array_equal(saved.outputs([1, 2, 3]), policy.outputs([1, 2, 3]))


def test_trained_convolutional_recurrent_policy_exports_match(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(
        "policy: p\nenv: sb3_environments:BoxReplay\nevaluation: none\nstop: {updates: 5}\n"
        "algorithm: {name: impala, batch_size: 32, normalize_observations: true, network: {memory: 8}}"
    )
    assert run_command("train", config, "--out", tmp_path / "run")["updates"] >= 5
    episodes = [[UNSORTED_DICT.sample() for _ in range(8)] for _ in range(3)]
    assert_exports_match(freshet.Policy.load(tmp_path / "run"), episodes, tmp_path)
