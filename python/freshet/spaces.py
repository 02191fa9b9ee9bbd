"""Observation and action spaces. Every entry point validates and converts its values through them."""

import math
import re
import unicodedata
import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freshet.env_spaces import EnvLeaf, EnvSpace, EnvSpaces
from freshet.validation import check_integer, check_representable, check_shape, to_numeric_array

Floats = NDArray[np.float32]
Description = Mapping[str, Any]
# A scalar or an array or, for a composite space, a dict or tuple of values.
Value = Any

_DTYPES: dict[str, np.dtype[Any]] = {
    "FLOAT32": np.dtype("<f4"),
    "INT32": np.dtype("<i4"),
    "UINT8": np.dtype("u1"),
}


@lru_cache(1 << 16, typed=True)
def hash_feature(value: Hashable) -> int:
    """Returns the CRC-32 of the normalized text of `value`, whose remainder is its bucket."""
    text = str(value).strip()
    text = text.lower() if text.lower() in ("true", "false") else text
    return zlib.crc32(unicodedata.normalize("NFC", re.sub(r"^(-?[0-9]+)\.0+$", r"\1", text)).encode())


@dataclass(frozen=True)
class Column:
    """A chunk column: one leaf of a space, or a per-step field such as the reward."""

    name: str
    type: str
    shape: tuple[int, ...]
    # The keys that lead to this leaf in a composite value.
    path: tuple[str, ...] = ()
    bounds: tuple[Floats, Floats] | None = field(default=None, compare=False)
    # Zero unless the column is a hashed feature.
    bucket_count: int = field(default=0, compare=False)
    # The number of values of each element. Empty unless the column is discrete or multi-discrete.
    value_counts: tuple[int, ...] = field(default=(), compare=False)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return _DTYPES[self.type]

    @property
    def row_bytes(self) -> int:
        return self.size * _DTYPES[self.type].itemsize

    def to_array(self, value: ArrayLike) -> NDArray[Any]:
        """Converts a leaf value to a flat array of the column's type, hashed or clipped if applicable."""
        dtype = _DTYPES[self.type]
        if self.bucket_count:
            if value is None:
                raise ValueError(f"{self.name} is missing")
            return np.array([hash_feature(str(value)) % self.bucket_count], dtype)
        array = to_numeric_array(self.name, value, dtype if self.type == "FLOAT32" else None)
        # The learner's actions are flat, so only the environment's space knows their shape.
        is_flat = self.bounds or self.value_counts
        check_shape(self.name, array.ravel() if is_flat else array, self.shape)
        if self.bounds:
            clipped: Floats = np.minimum(np.maximum(array.ravel(), self.bounds[0]), self.bounds[1])
            return clipped
        return self.cast(array)

    def check_values(self, array: NDArray[Any]) -> None:
        """Raises `ValueError` if the learner would reject the result of `to_array`."""
        if self.value_counts:
            for value, count in zip(array.tolist(), self.value_counts, strict=True):
                check_integer(self.name, value, 0, count)
        else:
            check_representable(self.name, array)

    def cast(self, array: NDArray[Any]) -> NDArray[Any]:
        """Flattens an array of any size and casts it to the column's type. A lossy cast raises."""
        dtype = _DTYPES[self.type]
        if array.dtype == dtype:
            return array.ravel()
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype)
        if (converted != array).any():
            raise ValueError(
                f"{self.name} contains {array[converted != array][0]}; expected {dtype.name} values"
            )
        return converted.ravel()


def iterate_leaves(
    space: Description, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Description]]:
    """Yields the path and description of each leaf space, sorted by key."""
    if space["type"] != "parts":
        yield path, space
        return
    for key in sorted(space["parts"]):
        yield from iterate_leaves(space["parts"][key], (*path, key))


class Space:
    """An observation or action space, with one column per leaf.

    With `env_space`, its values are the environment's own. Otherwise they are the learner's: a discrete
    value starts at 0, a continuous action is flat, and a composite is a dict.
    """

    def __init__(self, name: str, description: Description, env_space: EnvSpace | None = None) -> None:
        self.description = description
        self.columns = [_create_column(name, path, leaf) for path, leaf in iterate_leaves(description)]
        self._env_space = env_space
        env_leaves = env_space.leaves if env_space else {}
        self._env_leaves = [env_leaves.get(column.path, EnvLeaf(column.path)) for column in self.columns]

    @property
    def leaf_keys(self) -> list[tuple[Any, ...]]:
        """For each column, the keys that lead to its leaf in a composite value."""
        return [leaf.keys for leaf in self._env_leaves]

    def to_arrays(self, value: Value, check_values: bool = True) -> list[NDArray[Any]]:
        """Validates `value`, and splits it into one flat array per column.

        Args:
            value: A value of this space.
            check_values: If False, leaves `Column.check_values` to the recipient.

        Raises:
            ValueError: A leaf is missing, or has the wrong shape or an invalid element.
        """
        arrays = []
        for column, leaf in zip(self.columns, self._env_leaves, strict=True):
            array = column.to_array(leaf.from_env(column.name, _get_leaf(column.name, value, leaf.keys)))
            if check_values:
                column.check_values(array)
            arrays.append(array)
        return arrays

    def pack(self, value: Value, check_values: bool = True) -> list[bytes]:
        """Returns the little-endian bytes of each array of `to_arrays`."""
        return [array.tobytes() for array in self.to_arrays(value, check_values)]

    def to_env(self, action: Value) -> Value:
        """Converts an action selector's result to a value of this space."""
        return self._env_space.to_env(action) if self._env_space else action

    def from_leaves(self, leaves: Sequence[Any]) -> Value:
        """Assembles one of the learner's values from one leaf per column."""
        tree: dict[str, Any] = {}
        for column, leaf in zip(self.columns, leaves, strict=True):
            *parent_keys, leaf_key = ("", *column.path)
            node = tree
            for key in parent_keys:
                node = node.setdefault(key, {})
            node[leaf_key] = leaf
        return tree[""]


def _get_leaf(name: str, value: Value, keys: tuple[Any, ...]) -> Value:
    try:
        for key in keys:
            value = value[int(key)] if isinstance(value, tuple) else value[key]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"{name} is missing") from None
    return value


def flatten(arrays: Sequence[NDArray[Any]]) -> Floats:
    """Concatenates the result of `Space.to_arrays` into a network's float32 input vector."""
    if len(arrays) == 1:
        return arrays[0].astype(np.float32, copy=False)
    return np.concatenate(arrays, dtype=np.float32)


def _create_column(space_name: str, path: tuple[str, ...], leaf: Description) -> Column:
    name = "/".join((space_name, *path))
    match leaf["type"]:
        case "array" | "integers":
            return Column(name, leaf.get("dtype", "FLOAT32"), tuple(leaf["shape"]), path)
        case "box":
            low, high = (np.array(leaf[bound], np.float32) for bound in ("low", "high"))
            return Column(name, "FLOAT32", low.shape, path, (low, high))
        case "discrete":
            count = leaf["count"]
            return Column(name, "INT32", (), path, None, count if leaf.get("hashed") else 0, (count,))
        case "multi_discrete":
            counts = tuple(leaf["counts"])
            return Column(name, "INT32", (len(counts),), path, value_counts=counts)
    raise ValueError(f"unsupported space type {leaf['type']!r} for {name}; upgrade the freshet package")


class Spaces:
    """A policy's observation and action spaces."""

    def __init__(self, description: Description, env_spaces: EnvSpaces | None = None) -> None:
        self.description = description
        self.observation = Space(
            "obs", description["observation"], env_spaces.observation if env_spaces else None
        )
        self.action = Space("action", description["action"], env_spaces.action if env_spaces else None)
        self._by_env_spaces: dict[EnvSpaces, Spaces] = {}

    def with_env(self, env_spaces: EnvSpaces | None) -> "Spaces":
        """Returns these spaces for the values of another environment, or `self` if `env_spaces` is None."""
        if env_spaces is None:
            return self
        if env_spaces not in self._by_env_spaces:
            self._by_env_spaces[env_spaces] = Spaces(self.description, env_spaces)
        return self._by_env_spaces[env_spaces]
