"""Loads a success classifier, and measures its precision and recall on labeled frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import cast

import fastavro
import numpy as np
from numpy.typing import NDArray

from freshet.policy import Policy
from freshet.spaces import Column, flatten
from freshet.wire import Record

_DEFAULT_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class ThresholdMetrics:
    """The results of a classifier that detects success when its probability is above `threshold`."""

    threshold: float
    true_positives: int
    false_positives: int
    false_negatives: int

    @property
    def precision(self) -> float:
        """The fraction of detections that are labeled as success, or NaN if there is no detection."""
        detection_count = self.true_positives + self.false_positives
        return self.true_positives / detection_count if detection_count else math.nan

    @property
    def recall(self) -> float:
        """The fraction of the frames labeled as success that are detected."""
        return self.true_positives / (self.true_positives + self.false_negatives)


@dataclass(frozen=True)
class ClassifierReport:
    """The result of `evaluate_classifier`, which prints as a table with one row per threshold."""

    frame_count: int
    success_count: int
    rows: list[ThresholdMetrics]

    def __str__(self) -> str:
        lines = [
            f"{self.frame_count} frames, {self.success_count} labeled as success",
            "threshold  precision  recall  false positives  false negatives",
        ]
        lines += [
            f"{row.threshold:9g}  {row.precision:9.3f}  {row.recall:6.3f}"
            f"  {row.false_positives:15}  {row.false_negatives:15}"
            for row in self.rows
        ]
        return "\n".join(lines)


def load_classifier(path: str | PathLike[str]) -> Policy:
    """Loads a policy file or run directory. Raises `ValueError` unless it is a binary classifier."""
    policy = Policy.load(path)
    metadata = policy.metadata
    is_binary = metadata.spaces.action.description == {"type": "discrete", "count": 2}
    if not (is_binary and metadata.outputs_probabilities and metadata.action_chunk_steps == 1):
        raise ValueError(
            f"invalid classifier={path}; expected a bc policy with action: {{discrete: 2}} and no action chunks"
        )
    return policy


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold < 1:
        raise ValueError(f"invalid threshold={threshold}; expected 0 <= threshold < 1")


def evaluate_classifier(
    classifier: str | PathLike[str],
    recording: str | PathLike[str],
    thresholds: Sequence[float] = _DEFAULT_THRESHOLDS,
) -> ClassifierReport:
    """Measures a success classifier's precision and recall at each threshold.

    Args:
        classifier: Policy file or run directory of a `bc` policy trained on `Recorder.label` examples.
        recording: An Avro file of `Recorder.label` examples that were held out from training.
        thresholds: Values of `SuccessReward`'s `threshold`, each in [0, 1).

    Raises:
        ValueError: An argument is invalid, or no frame of `recording` is labeled as success.
    """
    for threshold in thresholds:
        check_threshold(threshold)
    policy = load_classifier(classifier)
    try:
        scores = np.array(list(_score_frames(policy, recording))).reshape(-1, 2)
    except (ValueError, EOFError) as error:
        raise ValueError(f"invalid recording={recording}: {error}") from error
    probabilities, is_success = scores[:, 0], scores[:, 1] == 1
    success_count = int(is_success.sum())
    if not success_count:
        raise ValueError(f"invalid recording={recording}: expected at least one frame labeled as success")
    rows = []
    for threshold in thresholds:
        is_detected = probabilities > threshold
        true_positives = int((is_detected & is_success).sum())
        false_positives = int(is_detected.sum()) - true_positives
        rows.append(
            ThresholdMetrics(threshold, true_positives, false_positives, success_count - true_positives)
        )
    return ClassifierReport(len(scores), success_count, rows)


def _score_frames(policy: Policy, recording: str | PathLike[str]) -> Iterator[tuple[float, int]]:
    """Yields each frame's probability of success and its label."""
    (label_column,) = policy.spaces.action.columns
    with open(recording, "rb") as file:
        if not fastavro.is_avro(file):
            raise ValueError("expected an Avro file from freshet.Recorder")
        file.seek(0)
        for chunk in cast(Iterator[Record], fastavro.reader(file)):
            leaves = [_read_rows(chunk, column) for column in policy.spaces.observation.columns]
            for index, label in enumerate(_read_rows(chunk, label_column)):
                label_column.check_values(label)
                yield float(policy.forward(flatten([rows[index] for rows in leaves]))[1]), int(label[0])


def _read_rows(chunk: Record, column: Column) -> NDArray[np.generic]:
    stored = next((stored for stored in chunk["columns"] if stored["name"] == column.name), None)
    if stored is None:
        raise ValueError(f"{column.name} is missing")
    if tuple(stored["shape"]) != column.shape:
        raise ValueError(f"{column.name} has shape {tuple(stored['shape'])}; expected {column.shape}")
    return column.cast(np.frombuffer(stored["data"], stored["type"].lower())).reshape(-1, column.size)
