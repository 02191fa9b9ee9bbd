"""Batches one session's steps into sequence-numbered chunk records."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from freshet.episode_info import select_info_values
from freshet.ranking import Ranking
from freshet.spaces import Column, Floats, Spaces
from freshet.wire import Record

_REWARD = Column("reward", "FLOAT32", ())
_LOG_PROB = Column("log_prob", "FLOAT32", ())
_SOURCE = Column("source", "UINT8", ())
_TRIAL = Column("trial", "INT32", ())
_SOURCE_INTERVENTION = b"\x01"
_DECISION_ENDING: Record = {"terminated": True, "truncated": False, "totals": None}
_MAX_STEPS = 32
_TARGET_BYTES = 512 << 10
_MAX_MASK_BYTES = 128 << 10


class PendingStep(NamedTuple):
    """The fields of a step that are known before its action is executed.

    `observation` and `action` hold immutable bytes for each column, so callers can reuse their arrays.
    """

    observation: list[bytes]
    action: list[bytes]
    log_prob: float | None
    version: int | None
    state: Floats | None = None
    intervention: bool = False
    action_mask: bytes | None = None
    trial_id: int | None = None


def _create_mask_column(name: str, mask: bytes) -> Column:
    return Column(name, "UINT8", (len(mask),))


def _to_column_records(data: dict[Column, bytes]) -> list[Record]:
    return [_to_column_record(column, column_data) for column, column_data in data.items()]


def _to_column_record(column: Column, data: bytes) -> Record:
    return {"name": column.name, "type": column.type, "shape": list(column.shape), "data": data}


def build_decision_fields(spaces: Spaces, step: PendingStep, action_mask: bytes | None) -> Record:
    """Returns the chunk fields of a decision, a one-step episode, except for its origin and position."""
    data = {
        column: 2 * packed
        for column, packed in zip(spaces.observation.columns, step.observation, strict=True)
    }
    data[spaces.action.columns[0]] = step.action[0]
    data[_REWARD] = bytes(4)
    data[_LOG_PROB] = np.array(step.log_prob, "<f4").tobytes()
    if action_mask is not None:
        data[_create_mask_column("allowed", action_mask)] = action_mask
    if step.trial_id is not None:
        data[_TRIAL] = step.trial_id.to_bytes(4, "little")
    return _DECISION_ENDING | {"steps": 1, "version": step.version, "columns": _to_column_records(data)}


def build_ranking_fields(
    spaces: Spaces, context: Floats, candidates: Floats, ranking: Ranking, trial_id: int | None
) -> Record:
    """Like `build_decision_fields`, with a step for each position. The arrays hold flat values."""
    count = len(ranking.indices)
    *feature_columns, position_column = spaces.action.columns
    records = [
        *_split_rows(spaces.observation.columns, context[None], count + 1),
        *_split_rows(feature_columns, candidates.take(ranking.indices, 0), 1),
        _to_column_record(position_column, struct.pack(f"<{count}i", *range(count))),
        _to_column_record(_REWARD, bytes(4 * count)),
        _to_column_record(_LOG_PROB, struct.pack(f"<{count}f", *map(math.log, ranking.probabilities))),
        {
            "name": "candidates",
            "type": "FLOAT32",
            "shape": list(candidates.shape),
            "data": candidates.tobytes(),
        },
    ]
    if trial_id is not None:
        records.append(_to_column_record(_TRIAL, count * trial_id.to_bytes(4, "little")))
    return _DECISION_ENDING | {"steps": count, "version": ranking.version, "columns": records}


def _split_rows(columns: list[Column], rows: Floats, repetitions: int) -> Iterator[Record]:
    start = 0
    for column in columns:
        yield _to_column_record(
            column, repetitions * rows[:, start : start + column.size].astype(column.dtype).tobytes()
        )
        start += column.size


class ChunkBuilder:
    """Buffers steps and passes each completed chunk to `sink`. Not thread-safe.

    A chunk is completed when it is full, when the episode ends, when the policy version or the action's
    source changes, and when a step's observation or action mask is not the one that the previous step led to.
    """

    def __init__(
        self, policy: str, actor: str, session: str, spaces: Spaces, sink: Callable[[Record], None]
    ) -> None:
        self._origin = {"policy": policy, "actor": actor, "session": session}
        self._spaces = spaces
        self._sink = sink
        self._steps: list[PendingStep] = []
        self._rewards: list[float] = []
        self._last_observation: list[bytes] = []
        self._last_mask: bytes | None = None
        step_bytes = sum(column.row_bytes for column in spaces.observation.columns + spaces.action.columns)
        self._max_steps = max(1, min(_MAX_STEPS, _TARGET_BYTES // step_bytes))
        self._sequence = self._episode = self._episode_steps = 0
        self._episode_reward = 0.0

    @property
    def episode_index(self) -> int:
        """The index of the episode to which the next step belongs."""
        return self._episode

    def add(
        self,
        step: PendingStep,
        reward: float,
        next_observation: list[bytes],
        terminated: bool,
        truncated: bool,
        next_action_mask: bytes | None = None,
        episode_return: float | None = None,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        """Appends a step.

        If it ends the episode, `episode_return` replaces the sum of the rewards, and `info`'s numbers are sent.
        """
        if self._steps and not self._can_append(step):
            self.flush()
        self._steps.append(step)
        self._rewards.append(reward)
        self._last_observation, self._last_mask = next_observation, next_action_mask
        self._episode_steps += 1
        self._episode_reward += reward
        mask_bytes = len(self._steps) * len(step.action_mask or b"")
        if terminated or truncated:
            if episode_return is not None:
                self._episode_reward = episode_return
            self._emit_chunk(terminated, truncated, select_info_values(info or {}))
            self.end_episode()
        elif len(self._steps) == self._max_steps or mask_bytes >= _MAX_MASK_BYTES:
            self.flush()
        elif step.trial_id is not None and self._episode_steps == 1:
            # The learner orders a trial's pending episodes by their first chunks, so the time at which
            # that chunk is sent must not depend on the episode's length.
            self.flush()

    def _can_append(self, step: PendingStep) -> bool:
        first = self._steps[0]
        return (
            step.observation == self._last_observation
            and step.version == first.version
            and step.intervention == first.intervention
            and (step.log_prob is None) == (first.log_prob is None)
            and (step.action_mask is None) == (first.action_mask is None)
            and self._last_mask in (None, step.action_mask)
        )

    def flush(self) -> None:
        if self._steps:
            self._emit_chunk(False, False, {})

    def end_episode(self) -> None:
        """Makes the next step the first of a new episode."""
        self.flush()
        if self._episode_steps:
            self._episode += 1
            self._episode_steps, self._episode_reward = 0, 0.0

    def _emit_chunk(self, terminated: bool, truncated: bool, info_values: dict[str, float]) -> None:
        observations, actions, log_probs, versions, states, interventions, masks, trial_ids = zip(
            *self._steps, strict=True
        )
        rows_by_column = *zip(*observations, self._last_observation, strict=True), *zip(*actions, strict=True)
        columns = self._spaces.observation.columns + self._spaces.action.columns
        data = dict(zip(columns, map(b"".join, rows_by_column), strict=True))
        data[_REWARD] = np.array(self._rewards, "<f4").tobytes()
        if log_probs[0] is not None:
            data[_LOG_PROB] = np.array(log_probs, "<f4").tobytes()
        if states[0] is not None:
            data[Column("state", "FLOAT32", states[0].shape)] = states[0].tobytes()
        if interventions[0]:
            data[_SOURCE] = _SOURCE_INTERVENTION * len(actions)
        if masks[0] is not None:
            data[_create_mask_column("allowed", masks[0])] = b"".join(masks)
        if self._last_mask is not None:
            data[_create_mask_column("next_allowed", self._last_mask)] = self._last_mask
        if trial_ids[0] is not None:
            data[_TRIAL] = np.array(trial_ids, "<i4").tobytes()
        for key, value in info_values.items():
            data[Column(f"info/{key}", "FLOAT32", ())] = np.array(value, "<f4").tobytes()
        # A non-finite reward invalidates its own chunk. Omit the totals so that this chunk stays valid.
        has_totals = (terminated or truncated) and math.isfinite(self._episode_reward)
        chunk = self._origin | {
            "sequence": self._sequence,
            "episode": self._episode,
            "label": None,
            "version": versions[0],
            "steps": len(actions),
            "terminated": terminated,
            "truncated": truncated,
            "totals": {"reward": self._episode_reward, "steps": self._episode_steps} if has_totals else None,
            "columns": _to_column_records(data),
        }
        self._sequence += len(actions)
        self._steps, self._rewards = [], []
        self._sink(chunk)
