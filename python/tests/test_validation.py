"""Every entry point accepts and rejects what the learner does."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from helpers import PROJECT_ROOT, unflatten
from local_policies import StubEnv, create_linear_policy, read_recording

import freshet
from freshet.spaces import Space

SHARED_CASES = json.loads((PROJECT_ROOT / "schemas/src/test/resources/validation-cases.json").read_text())


@pytest.mark.parametrize("case", SHARED_CASES, ids=lambda case: case["name"])
def test_validation_agrees_with_java(case):
    space = Space("obs" if case["role"] == "observation" else "action", case["space"])
    elements = np.array(list(map(float, case["values"])))
    value = unflatten(space, elements)
    if case["error"] is None:
        assert np.concatenate(space.to_arrays(value)) == pytest.approx(elements)
    elif case["space"]["type"] == "box" and np.isfinite(elements).all():
        # Actors clip an intervention before the learner validates it.
        assert space.to_arrays(value)[0].tolist() == case["space"]["high"]
    else:
        with pytest.raises(ValueError, match=f"^{case['error'].split()[0].split('[')[0]} "):
            space.to_arrays(value)


MATRIX_ENV = StubEnv(spaces.Box(-1, 1, (4, 8)), spaces.Discrete(2))


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (np.zeros((8, 4)), r"obs has shape \(8, 4\); expected \(4, 8\)"),
        (np.zeros((2, 2, 8)), r"obs has shape \(2, 2, 8\); expected \(4, 8\)"),
        (np.full((4, 8), np.inf), "obs contains NaN or infinity"),
        ({"x": 1}, "expected a number or an array of numbers"),
    ],
)
def test_policy_and_recorder_reject_invalid_observation(tmp_path, observation, message):
    policy = create_linear_policy(MATRIX_ENV, bias=[0, 1])
    for call in (policy.act, policy.outputs, lambda value: freshet.Ensemble().act(policy, value)):
        with pytest.raises(ValueError, match=message):
            call(observation)
    with (
        freshet.Recorder(tmp_path / "a.avro", MATRIX_ENV) as recorder,
        pytest.raises(ValueError, match=message),
    ):
        recorder.add(np.zeros((4, 8)), 0, 0, observation, False, False)
    assert read_recording(tmp_path / "a.avro") == []


@pytest.mark.parametrize("shape", [(4, 8), (32,), (1, 4, 8), (4, 8, 1)])
def test_accepts_shapes_that_keep_the_element_order(shape):
    assert create_linear_policy(MATRIX_ENV, bias=[0, 1]).act(np.zeros(shape)) == 1


@pytest.mark.parametrize(("env", "action"), [(MATRIX_ENV, 2), (MATRIX_ENV, 0.5), (None, -1)])
def test_recorder_rejects_action_outside_its_space(tmp_path, env, action):
    with (
        freshet.Recorder(tmp_path / "a.avro", env) as recorder,
        pytest.raises(ValueError, match=f"action contains {action}; expected an integer from 0 to"),
    ):
        recorder.add(np.zeros((4, 8)), action, 0, np.ones((4, 8)), False, False)


def test_recorder_infers_spaces_from_first_valid_step(tmp_path):
    with freshet.Recorder(tmp_path / "a.avro") as recorder:
        with pytest.raises(ValueError, match="obs contains NaN"):
            recorder.add([np.nan], 0, 0, [1], False, False)
        recorder.add([0, 0], np.ones((2, 3)), 0, [1, 1], True, False)
    [columns] = read_recording(tmp_path / "a.avro")
    assert (columns["obs"], columns["action"]) == ([[0, 0], [1, 1]], [[1] * 6])


@pytest.mark.parametrize("observation", [np.ones(2), [1.0, 1.0], {"x": 1.0}, (np.ones(2), np.ones(3))])
def test_recorder_rejects_one_object_as_both_observations(tmp_path, observation):
    with (
        freshet.Recorder(tmp_path / "a.avro") as recorder,
        pytest.raises(ValueError, match="observation and next_observation are aliased"),
    ):
        recorder.add(observation, 0, 0, observation, False, False)
    assert read_recording(tmp_path / "a.avro") == []


def test_recorder_rejects_view_of_leaf_that_is_updated_in_place(tmp_path):
    position = np.ones(2)
    with freshet.Recorder(tmp_path / "a.avro") as recorder:
        recorder.add(
            {"position": np.zeros(2), "time": 0}, 0, 0, {"position": position, "time": 1}, False, False
        )
        position += 1
        with pytest.raises(ValueError, match="aliased: obs/position is the same memory"):
            recorder.add(
                {"position": position, "time": 1}, 0, 0, {"position": position[:], "time": 2}, True, False
            )


def test_recorder_accepts_unchanged_observations(tmp_path):
    goal, frames = np.ones(2), np.arange(4.0)
    first, second = ({"goal": goal, "frames": frames[start : start + 3]} for start in (0, 1))
    with freshet.Recorder(tmp_path / "a.avro") as recorder:
        recorder.add(first, 0, 0, second, False, False)
        recorder.add(second, 0, 0, second, False, True)
        recorder.add(first, 0, 0, {key: leaf.copy() for key, leaf in first.items()}, False, True)
        recorder.add(first, 0, 0, first, True, False)
    assert [len(columns["action"]) for columns in read_recording(tmp_path / "a.avro")] == [2, 1, 1]
