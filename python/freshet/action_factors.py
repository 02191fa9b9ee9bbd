"""Splits an action space into independent factors: its box elements and its categorical variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freshet.spaces import Floats, Space, Value

# Environments often write the largest float32 for a bound that does not exist.
# In an element whose range overflows float32, a bound of this magnitude counts as absent.
_MIN_UNBOUNDED_MAGNITUDE = 1e30


class ActionFactors:
    """The factors of an action space, each kind in the order of the space's columns.

    A network output `u` gives the box element `clip(offset + scale * f(u), low, high)`, where `f` is tanh,
    softplus or the identity. `docs/wire-format.md` has the table.

    Args:
        space: The action space.
        squash: If False, `f` is the identity, `offset` is 0 and `scale` is 1, so outputs are only clipped.

    Attributes:
        counts: The number of values of each categorical variable.
        is_free: False for each locked box element, whose bounds are equal.
    """

    def __init__(self, space: Space, squash: bool = True) -> None:
        self._space = space
        self.counts = [count for column in space.columns for count in column.value_counts]
        bounds = [column.bounds for column in space.columns if column.bounds]
        self.low, self.high = (
            np.concatenate([np.zeros(0, np.float32), *(pair[side] for pair in bounds)]) for side in (0, 1)
        )
        self.is_free = self.low < self.high
        with np.errstate(over="ignore", invalid="ignore"):
            radius = (self.high - self.low) / 2
            center = self.low + radius
        self.is_tanh = np.isfinite(radius) & squash
        has_low, has_high = (
            (abs(bound) < _MIN_UNBOUNDED_MAGNITUDE) & ~self.is_tanh & squash
            for bound in (self.low, self.high)
        )
        self.is_softplus = has_low | has_high
        cases = [self.is_tanh, has_low, has_high]
        self.offset: Floats = np.select(cases, [center, self.low, self.high], 0).astype(np.float32)
        self.scale: Floats = np.select(cases, [radius, 1, -1], 1).astype(np.float32)
        self.is_all_tanh = bool((self.is_tanh & self.is_free).all())
        self._is_box = space.description["type"] == "box"

    def apply_transform(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Returns `f(outputs)`."""
        squashed: NDArray[Any] = np.tanh(outputs)
        if self.is_all_tanh:
            return squashed
        return np.where(self.is_tanh, squashed, np.where(self.is_softplus, np.logaddexp(outputs, 0), outputs))

    def compute_derivative(self, normalized: NDArray[Any]) -> NDArray[Any]:
        """Returns the derivative of `f` where its value is `normalized`."""
        tanh_derivative: NDArray[Any] = 1 - normalized * normalized
        if self.is_all_tanh:
            return tanh_derivative
        other_derivative = np.where(self.is_softplus, -np.expm1(-abs(normalized)), 1)
        return np.where(self.is_tanh, tanh_derivative, other_derivative)

    def build_action(self, normalized: NDArray[Any], indices: Sequence[int]) -> Value:
        """Assembles an action from the values of `f` and the index of each categorical variable."""
        rescaled = (self.offset + normalized * self.scale).astype(np.float32)
        elements = np.maximum(np.minimum(rescaled, self.high), self.low)
        if self._is_box:
            return elements
        leaves: list[Any] = []
        for column in self._space.columns:
            if column.bounds:
                leaves.append(elements[: column.size])
                elements = elements[column.size :]
            else:
                leaves.append(np.array(indices[: column.size]) if column.shape else indices[0])
                indices = indices[column.size :]
        return self._space.from_leaves(leaves)
