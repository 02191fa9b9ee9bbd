"""Validates action masks, and encodes them as one byte, 0 or 1, per discrete action."""

import numpy as np
from numpy.typing import ArrayLike

from freshet.spaces import Space
from freshet.validation import to_numeric_array


def encode_mask(action_space: Space, mask: ArrayLike | None, name: str = "action_mask") -> bytes | None:
    """Encodes a mask that allows at least one action. Returns None if `mask` is None."""
    if mask is None:
        return None
    encoded = _encode(action_space, mask, name)
    if 1 not in encoded:
        raise ValueError(f"{name} allows no action; expected at least one true element")
    return encoded


def encode_next_mask(
    action_space: Space, mask: ArrayLike | None, terminated: bool, truncated: bool
) -> bytes | None:
    """Encodes the mask of a step's next observation. Returns None if it is unknown or no action follows."""
    if mask is None or terminated or (truncated and not np.any(mask)):
        return None
    return encode_mask(action_space, mask, "next_action_mask")


def _encode(action_space: Space, mask: ArrayLike, name: str) -> bytes:
    if action_space.description["type"] != "discrete":
        raise ValueError(f"{name} is set, but the action space is not discrete; expected {name}=None")
    count = action_space.description["count"]
    array = to_numeric_array(name, mask)
    flags = array.astype(bool)
    if array.size != count or (array.dtype != bool and (flags != array).any()):
        raise ValueError(f"invalid {name}={array.tolist()!r:.80}; expected {count} booleans, one per action")
    return flags.tobytes()
