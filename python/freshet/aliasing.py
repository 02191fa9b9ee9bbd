"""Detects observations that an environment has overwritten in place before they were recorded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from freshet.spaces import Space, Value


class AliasingDetector:
    """Checks the consecutive steps of one recording.

    A leaf is aliased if its `observation` and `next_observation` are the same memory. That is harmless if
    the leaf did not change, which is known from the copy of the previous step's `next_observation`. An
    episode's first step has no such copy, so it is rejected only if every leaf is aliased and the step is
    not terminal.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self._previous_leaves: Sequence[bytes] | None = None

    def check_step(
        self,
        observation: Value,
        next_observation: Value,
        leaves: Sequence[bytes],
        next_leaves: Sequence[bytes],
        terminated: bool,
        truncated: bool,
    ) -> None:
        """Raises `ValueError` for an overwritten observation. `leaves` and `next_leaves` are packed values."""
        aliased = [
            index
            for index, keys in enumerate(self._space.leaf_keys)
            if leaves[index] == next_leaves[index] and _is_aliased(observation, next_observation, keys)
        ]
        if self._previous_leaves is not None:
            aliased = [index for index in aliased if leaves[index] != self._previous_leaves[index]]
        elif terminated or len(aliased) < len(leaves):
            aliased = []
        if aliased:
            raise ValueError(
                f"observation and next_observation are aliased: {self._space.columns[aliased[0]].name} is the"
                " same memory in both, so an in-place update overwrites the value before the step;"
                " pass copy.deepcopy(observation), taken before env.step"
            )
        self._previous_leaves = None if terminated or truncated else next_leaves


def _is_aliased(first: Any, second: Any, keys: Sequence[Any]) -> bool:
    """Returns whether the leaf at `keys`, or a mutable container of it, is shared by both values."""
    if first is second and isinstance(first, dict | list):
        return True
    if keys:
        key = int(keys[0]) if isinstance(first, tuple) else keys[0]
        return _is_aliased(first[key], second[key], keys[1:])
    return bool(np.shares_memory(first, second))
