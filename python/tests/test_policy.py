import zlib
from collections import Counter

import numpy as np
import pytest
import safetensors.torch
from encoder import ImageEncoder
from gymnasium import spaces
from helpers import GOLDEN_DIRECTORY, GOLDEN_POLICY_NAMES, load_golden_policy, load_golden_steps, unflatten
from local_policies import StubEnv, create_linear_policy

import freshet
from freshet.spaces import Column


@pytest.mark.parametrize("name", GOLDEN_POLICY_NAMES)
def test_outputs_and_actions_match_java(name):
    policy, ensemble = load_golden_policy(name), freshet.Ensemble()
    steps = load_golden_steps(name)
    for step in steps:
        observation = unflatten(policy.spaces.observation, step["obs"])
        assert policy.outputs(observation) == pytest.approx(step["outputs"], abs=1e-5)
        action = np.concatenate(policy.spaces.action.to_arrays(ensemble.act(policy, observation)))
        assert action == pytest.approx(step["action"], abs=1e-5)
    batch = policy.forward(np.array([step["obs"] for step in steps], np.float32))
    assert batch == pytest.approx(np.array([step["outputs"] for step in steps]), abs=1e-5)


def sample_actions(name):
    policy, rng = load_golden_policy(name), np.random.default_rng(0)
    outputs = freshet.Ensemble().predict(policy, [0.5, 5, -0.5])[0]
    return [policy.metadata.selector.sample(outputs, rng) for _ in range(20_000)]


@pytest.mark.parametrize("name", ["dqn", "bc-discrete"])
def test_discrete_action_frequency_matches_log_prob(name):
    counts = Counter(sample_actions(name))
    assert len(counts) == 3
    for (_, log_prob), count in counts.items():
        assert count / 20_000 == pytest.approx(np.exp(log_prob), abs=0.01)


def test_mixture_samples_components_by_probability_and_keeps_mode_until_reset():
    env = StubEnv(spaces.Box(-9, 9, (1,)), spaces.Box(-1, 1, (1,)))
    rule = {"type": "mixture", "components": 2, "steps": 2}
    # The observation is the logit of the positive mode.
    policy = create_linear_policy(env, [1, 1, -1, -1, 0, 0], rule, [[0], [0], [0], [0], [1], [0]])
    rng, ensemble = np.random.default_rng(0), freshet.Ensemble()

    is_positive = [policy.act([1], greedy=False, random=rng)[0] > 0 for _ in range(4000)]
    actions = [ensemble.act(policy, [logit])[0] for logit in (1, -2.9, -3.1, 1)]
    ensemble.reset()
    actions.append(ensemble.act(policy, [1])[0])

    assert np.mean(is_positive) == pytest.approx(1 / (1 + np.exp(-1)), abs=0.02)
    assert actions == pytest.approx(np.tanh([1, 1, -1, -1, 1]))


def test_continuous_action_density_estimates_box_area():
    weights = [
        np.exp(-log_prob) * (1 < action[0] < 4 and -1.5 < action[1] < 0.5)
        for action, log_prob in sample_actions("sac")
    ]
    assert np.mean(weights) == pytest.approx(3 * 2, rel=0.03)


def test_hybrid_action_distribution_matches_logits_and_density():
    policy, rng = load_golden_policy("parts"), np.random.default_rng(0)
    outputs = np.float32([0, 0, 0, 0, *np.log([0.2, 0.3, 0.5])])
    samples = [policy.metadata.selector.sample(outputs, rng) for _ in range(20_000)]
    for grip, probability in enumerate([0.2, 0.3, 0.5]):
        matching = [(action["move"], log_prob) for action, log_prob in samples if action["grip"] == grip]
        assert len(matching) / 20_000 == pytest.approx(probability, abs=0.01)
        area = sum(
            np.exp(-log_prob) for move, log_prob in matching if 1 < move[0] < 4 and -1.5 < move[1] < 0.5
        )
        assert area / 20_000 == pytest.approx(3 * 2, rel=0.06)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"front": np.full((9, 7, 3), 0.5)}, "obs/front contains 0.5; expected uint8 values"),
        ({"front": np.full((9, 7, 3), 256)}, "obs/front contains 256; expected uint8 values"),
        (
            {"front": np.zeros((3, 9, 7), np.uint8)},
            r"obs/front has shape \(3, 9, 7\); expected \(9, 7, 3\)",
        ),
        ({"arm": {"joints": [0, 0], "ticks": [0, 0]}}, "obs/arm/mode is missing"),
        ({"arm": {"joints": [0, 0], "ticks": [0, 0], "mode": 3}}, "expected an integer from 0 to 2"),
    ],
)
def test_error_names_invalid_observation_leaf(change, message):
    policy = load_golden_policy("parts")
    observation = unflatten(policy.spaces.observation, load_golden_steps("parts")[0]["obs"])
    with pytest.raises(ValueError, match=message):
        policy.act(observation | change)


@pytest.mark.parametrize("value", [True, np.True_, "True", " TRUE"])
def test_boolean_spellings_hash_to_same_bucket(value):
    assert Column("member", "INT32", (), bucket_count=1000).to_array(value) == [zlib.crc32(b"true") % 1000]


def test_module_parameters_keep_their_names_and_digest_is_verified():
    published = safetensors.torch.load_file(GOLDEN_DIRECTORY / "script.safetensors")
    assert {name for name, _ in ImageEncoder().named_parameters()} == {
        name for name in published if "dense" not in name
    }
    with pytest.raises(ValueError, match="dqn.json has SHA-256 [0-9a-f]{64}; expected [0-9a-f]{64}"):
        freshet.Policy.load(GOLDEN_DIRECTORY / "script.safetensors", GOLDEN_DIRECTORY / "dqn.json")


def test_rejects_wrong_observation_size_and_truncated_policy_file(tmp_path):
    with pytest.raises(ValueError, match="obs has 2 elements; expected 3"):
        load_golden_policy("dqn").act([1, 2])
    (tmp_path / "policy.safetensors").write_bytes((GOLDEN_DIRECTORY / "dqn.safetensors").read_bytes()[:-1])
    with pytest.raises(
        ValueError, match="is not a policy file: the data is truncated or not in safetensors format"
    ):
        freshet.Policy.load(tmp_path)
