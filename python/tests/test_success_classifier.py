import math

import numpy as np
import pytest
from gymnasium import spaces
from local_policies import StubEnv, create_linear_policy

import freshet


@pytest.fixture
def classifier(tmp_path):
    """Returns the file of a classifier whose probability of success is the observation's `score`."""
    env = StubEnv(spaces.Dict(score=spaces.Box(0, 1, (1,))), spaces.Discrete(2))
    policy = create_linear_policy(env, [1, 0], {"type": "categorical"}, [[-1], [1]])
    policy.save(tmp_path / "policy.safetensors")
    return tmp_path / "policy.safetensors"


def record_frames(path, observations, labels):
    with freshet.Recorder(path) as recorder:
        for observation, label in zip(observations, labels, strict=True):
            recorder.label(observation, label)
    return path


def test_precision_and_recall_match_direct_computation(classifier, tmp_path):
    rng = np.random.default_rng(0)
    # Multiples of 1/8 are exact in float32, so some scores equal a threshold.
    scores = rng.integers(0, 8, 300) / 8
    labels = rng.random(300) < scores
    observations = [{"score": [score], "unused": [0.0, 1.0]} for score in scores]
    recording = record_frames(tmp_path / "frames.avro", observations, labels)

    report = freshet.evaluate_classifier(classifier, recording, thresholds=[0, 0.5, 0.75, 0.9])

    assert (report.frame_count, report.success_count) == (300, labels.sum())
    for row, threshold in zip(report.rows[:-1], [0, 0.5, 0.75], strict=True):
        assert row.precision == pytest.approx(labels[scores > threshold].mean())
        assert row.recall == pytest.approx((scores[labels] > threshold).mean())
    assert math.isnan(report.rows[-1].precision)
    assert str(report).splitlines()[-1].split() == ["0.9", "nan", "0.000", "0", str(labels.sum())]


@pytest.mark.parametrize(
    ("observation", "label", "message"),
    [
        ({"other": [0.5]}, True, "obs/score is missing"),
        ({"score": [0.5, 0.5]}, True, r"obs/score has shape \(2,\); expected \(1,\)"),
        ({"score": [0.5]}, False, "expected at least one frame labeled as success"),
    ],
)
def test_rejects_unsuitable_recording(classifier, observation, label, message, tmp_path):
    recording = record_frames(tmp_path / "frames.avro", [observation], [label])
    with pytest.raises(ValueError, match=f"frames.avro: {message}"):
        freshet.evaluate_classifier(classifier, recording)


def test_rejects_invalid_threshold_and_file_that_is_not_avro(classifier):
    with pytest.raises(ValueError, match="invalid threshold=90"):
        freshet.evaluate_classifier(classifier, "frames.avro", thresholds=[90])
    with pytest.raises(ValueError, match="invalid recording=.*policy.safetensors"):
        freshet.evaluate_classifier(classifier, classifier)
