"""Checks on single values. They accept what the learner accepts, and raise `ValueError` otherwise."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# The learner holds every element as a float32, which represents smaller integers exactly.
_INTEGER_LIMIT = 1 << 24


def to_numeric_array(name: str, value: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Converts `value` to an array of numbers, of `dtype` if it is given."""
    try:
        array = np.asarray(value, dtype)
        return array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is {value!r:.80}; expected a number or an array of numbers") from error


def check_shape(name: str, array: NDArray[Any], shape: tuple[int, ...]) -> None:
    """Accepts `shape` or its flattened form, ignoring axes of length 1, as neither reorders elements."""
    if array.shape == shape:
        return
    size = math.prod(shape)
    if array.size != size:
        raise ValueError(f"{name} has {array.size} elements; expected {size}, in shape {shape}")
    axes = array.squeeze().shape
    if len(axes) > 1 and axes != tuple(length for length in shape if length != 1):
        raise ValueError(f"{name} has shape {array.shape}; expected {shape}")


def check_integer(name: str, value: float, start: int, count: int) -> int:
    """Returns `value` as an int, if it is one of the `count` integers from `start`."""
    if not (start <= value < start + count and value == int(value)):
        raise ValueError(f"{name} contains {value}; expected an integer from {start} to {start + count - 1}")
    return int(value)


def check_representable(name: str, array: NDArray[Any]) -> None:
    """Checks that a float32 array is finite, or that an int32 array converts to float32 exactly."""
    if array.dtype.kind == "f":
        if np.count_nonzero(np.isfinite(array)) != array.size:
            raise ValueError(f"{name} contains NaN or infinity; expected finite float32 values")
    elif array.dtype.kind == "i":
        for extreme in (array.min(), array.max()):
            check_integer(name, int(extreme), 1 - _INTEGER_LIMIT, 2 * _INTEGER_LIMIT - 1)
