from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces
from local_policies import StubEnv, create_linear_policy, read_recording

import freshet

ENV = StubEnv(spaces.Box(-9, 9, (1,)), spaces.Discrete(4, start=10))
CATEGORICAL = {"type": "categorical"}


@pytest.mark.parametrize(
    ("rule", "outputs", "expected"),
    [
        ({"type": "epsilon_greedy", "epsilon": 0.5}, [9, -2, 8, -1], {1: 0.25, 3: 0.75}),
        ({"type": "epsilon_ladder", "highest": 0.5, "spread": 2}, [9, -2, 8, -1], {1: 0.125, 3: 0.875}),
        (CATEGORICAL, [0.3, 0.1, 0.3, 0.3], {1: 0.25, 3: 0.75}),
        (CATEGORICAL, [1, 0, 0, 0], {1: 0.5, 3: 0.5}),
    ],
)
def test_samples_and_log_probs_follow_the_masked_distribution(rule, outputs, expected):
    policy, rng = create_linear_policy(ENV, outputs, rule), np.random.default_rng(0)
    selector = policy.metadata.selector.for_rank(0.5).with_mask(bytes([0, 1, 0, 1]))
    counts = Counter(selector.sample(np.float32(outputs), rng) for _ in range(4_000))
    assert {action: np.exp(log_prob) for action, log_prob in counts} == pytest.approx(expected)
    assert {action: count / 4_000 for (action, _), count in counts.items()} == pytest.approx(
        expected, abs=0.03
    )


def test_policy_acts_within_mask():
    policy, mask = create_linear_policy(ENV, [9, -2, 8, -1]), np.int8([0, 1, 0, 1])
    assert policy.act([0]) == 10
    assert policy.act([0], action_mask=mask) == freshet.Ensemble().act(policy, [0], action_mask=mask) == 13
    rng = np.random.default_rng(0)
    assert {policy.act([0], False, rng, action_mask=mask) for _ in range(100)} == {11, 13}


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([1, 3], r"invalid action_mask=\[1, 3\]; expected 4 booleans"),
        ([0, 1, 2, 3], "expected 4 booleans"),
        ([False] * 4, "action_mask allows no action"),
    ],
)
def test_rejects_invalid_mask(mask, message):
    with pytest.raises(ValueError, match=message):
        create_linear_policy(ENV, [0] * 4).act([0], action_mask=mask)


def test_rejects_mask_for_continuous_actions():
    policy = create_linear_policy(StubEnv(spaces.Box(0, 1), spaces.Box(0, 1)), [0], {"type": "scaled"})
    with pytest.raises(ValueError, match="the action space is not discrete"):
        policy.act([0], action_mask=[True])


def test_recorder_stores_masks(tmp_path):
    first, second, third = [1, 0, 0], [1, 1, 0], [1, 1, 1]
    with freshet.Recorder(tmp_path / "a.avro") as recorder:
        recorder.add([0], 0, 0, [1], False, False, action_mask=first)
        recorder.add([1], 0, 0, [2], False, True, action_mask=second, next_action_mask=third)
        recorder.add([0], 0, 0, [1], False, False)
        recorder.add([1], 0, 0, [2], True, False, action_mask=first, next_action_mask=[0, 0, 0])
    chunks = read_recording(tmp_path / "a.avro")
    assert [(columns.get("allowed"), columns.get("next_allowed")) for columns in chunks] == [
        ([first, second], [third]),
        (None, None),
        ([first], None),
    ]


def test_recorder_rejects_mask_that_is_updated_in_place(tmp_path):
    mask = np.int8([0, 1])
    with (
        freshet.Recorder(tmp_path / "a.avro") as recorder,
        pytest.raises(ValueError, match="action_mask does not allow the action 0"),
    ):
        recorder.add([0], 0, 0, [1], False, False, action_mask=mask)
