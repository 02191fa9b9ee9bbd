"""Selects the `info` values of an episode's last step that the learner reports, such as `is_success`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_MAX_KEY_COUNT = 16
_SUCCESS_KEY = "is_success"
_VALID_KEY = re.compile(r"[A-Za-z0-9_./-]{1,64}")
_MAX_MAGNITUDE = float(np.finfo(np.float32).max)
# An intervention's action may be a number, and is not a statistic.
_RESERVED_KEYS = ("action_mask", "intervene_action")


def select_info_values(info: Mapping[str, Any]) -> dict[str, float]:
    """Returns the booleans and finite numbers in `info` that have valid keys, sorted by key.

    Beyond 16 keys, the alphabetically last are omitted, but never `is_success`.
    """
    values = {
        key: number
        for key, value in info.items()
        if isinstance(key, str)
        and key not in _RESERVED_KEYS
        and _VALID_KEY.fullmatch(key)
        and (number := _to_finite_number(value)) is not None
    }
    selected_keys = sorted(values, key=lambda key: (key != _SUCCESS_KEY, key))[:_MAX_KEY_COUNT]
    return {key: values[key] for key in sorted(selected_keys)}


def _to_finite_number(value: Any) -> float | None:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1 and value.dtype.kind in "biuf":
        value = value.item()
    return float(value) if isinstance(value, int | float) and abs(value) <= _MAX_MAGNITUDE else None
