"""Converts between an environment's own values and the zero-based, flat values that the learner uses.

The conversion needs only the JSON description of the Gymnasium spaces, which a policy file stores under
the metadata key `freshet.env_spaces`. `gymnasium_adapter` writes that description.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freshet.validation import check_integer, check_shape, to_numeric_array

EnvDescription = Mapping[str, Any]


class EnvLeaf:
    """A leaf of an environment's space. This base class converts nothing.

    Attributes:
        keys: The dict keys and tuple indices that lead to this leaf in a composite value.
    """

    def __init__(self, keys: tuple[Any, ...]) -> None:
        self.keys = keys

    def from_env(self, name: str, value: Any) -> Any:
        """Converts the environment's `value`, which error messages call `name`."""
        return value

    def to_env(self, value: Any) -> Any:
        """Converts a policy's action."""
        return value


class _DiscreteLeaf(EnvLeaf):
    def __init__(self, keys: tuple[Any, ...], description: EnvDescription) -> None:
        super().__init__(keys)
        self._start: int = description["start"]
        self._count: int = description["n"]

    def from_env(self, name: str, value: Any) -> int:
        array = to_numeric_array(name, value)
        check_shape(name, array, ())
        return check_integer(name, array.item(), self._start, self._count) - self._start

    def to_env(self, value: Any) -> int:
        return int(np.ravel(value)[0]) + self._start


class _BoxActionLeaf(EnvLeaf):
    def __init__(self, keys: tuple[Any, ...], description: EnvDescription) -> None:
        super().__init__(keys)
        self._shape, self._dtype = tuple(description["shape"]), np.dtype(description["dtype"])
        self._low, self._high = (np.array(description[bound], self._dtype) for bound in ("low", "high"))

    def from_env(self, name: str, value: Any) -> NDArray[Any]:
        array = to_numeric_array(name, value)
        check_shape(name, array, self._shape)
        return array.ravel()

    def to_env(self, value: Any) -> Any:
        # Clip again: rounding a float64 bound to float32 can move it outside the space.
        return np.asarray(value, self._dtype).clip(self._low, self._high).reshape(self._shape)


class _MultiDiscreteActionLeaf(EnvLeaf):
    """A `MultiDiscrete`, `MultiBinary` or integer `Box` action. The learner's is flat and starts at 0."""

    def __init__(self, keys: tuple[Any, ...], description: EnvDescription) -> None:
        super().__init__(keys)
        self._shape, self._dtype = tuple(description["shape"]), np.dtype(description["dtype"])
        self._starts, self._counts = description["start"], description["nvec"]

    def from_env(self, name: str, value: Any) -> list[int]:
        array = to_numeric_array(name, value)
        check_shape(name, array, self._shape)
        elements = zip(array.ravel().tolist(), self._starts, self._counts, strict=True)
        return [check_integer(name, element, start, count) - start for element, start, count in elements]

    def to_env(self, value: Any) -> Any:
        return (np.asarray(value, np.int64) + self._starts).astype(self._dtype).reshape(self._shape)


class _MultiDiscreteLeaf(EnvLeaf):
    """Concatenates the one-hot encoding of each element, like `gymnasium.spaces.flatten`."""

    def __init__(self, keys: tuple[Any, ...], description: EnvDescription) -> None:
        super().__init__(keys)
        self._shape = tuple(description["shape"])
        self._starts, self._counts = description["start"], description["nvec"]

    def from_env(self, name: str, value: Any) -> NDArray[Any]:
        array = to_numeric_array(name, value)
        check_shape(name, array, self._shape)
        one_hot, offset = np.zeros(sum(self._counts), np.float32), 0
        for element, start, count in zip(array.ravel().tolist(), self._starts, self._counts, strict=True):
            one_hot[offset + check_integer(name, element, start, count) - start] = 1
            offset += count
        return one_hot


class _MultiBinaryLeaf(EnvLeaf):
    def __init__(self, keys: tuple[Any, ...], description: EnvDescription) -> None:
        super().__init__(keys)
        self._shape = tuple(description["shape"])

    def from_env(self, name: str, value: Any) -> NDArray[Any]:
        array = to_numeric_array(name, value)
        check_shape(name, array, self._shape)
        return array.ravel()


class _FlattenedLeaf(EnvLeaf):
    """A space that only Gymnasium can flatten, such as `Text`."""

    def __init__(self, keys: tuple[Any, ...], space: Any) -> None:
        super().__init__(keys)
        self._space = space

    def from_env(self, name: str, value: Any) -> Any:
        from gymnasium.spaces import flatten

        return flatten(self._space, value)


def _create_leaf(keys: tuple[Any, ...], description: EnvDescription) -> EnvLeaf:
    match description:
        case {"type": "discrete"}:
            return _DiscreteLeaf(keys, description)
        case {"type": "box", "low": _}:
            return _BoxActionLeaf(keys, description)
        case {"type": "multi_discrete", "dtype": _}:
            return _MultiDiscreteActionLeaf(keys, description)
        case {"type": "multi_discrete"}:
            return _MultiDiscreteLeaf(keys, description)
        case {"type": "multi_binary"}:
            return _MultiBinaryLeaf(keys, description)
        # JSON holds only the text of a flattened space, so the caller flattens the value.
        case {"type": "box"} | {"type": "flattened", "space": str()}:
            return EnvLeaf(keys)
        case {"type": "flattened", "space": space}:
            return _FlattenedLeaf(keys, space)
    raise ValueError(f"unsupported environment space {description['type']!r}; upgrade the freshet package")


def get_subspaces(description: EnvDescription) -> dict[Any, EnvDescription]:
    subspaces = description.get("spaces", [])
    return dict(zip(description.get("keys", range(len(subspaces))), subspaces, strict=True))


def _iterate_leaves(description: EnvDescription, keys: tuple[Any, ...]) -> Iterator[EnvLeaf]:
    if "spaces" not in description:
        yield _create_leaf(keys, description)
    for key, subspace in get_subspaces(description).items():
        yield from _iterate_leaves(subspace, (*keys, key))


class EnvSpace:
    """An environment's observation or action space.

    Attributes:
        leaves: Each leaf, by the path of its column.
    """

    def __init__(self, description: EnvDescription) -> None:
        self._description = description
        self.leaves = {tuple(map(str, leaf.keys)): leaf for leaf in _iterate_leaves(description, ())}

    def to_env(self, action: Any) -> Any:
        """Converts a policy's action, in which every composite is a dict with string keys."""
        return self._convert(self._description, (), action)

    def _convert(self, description: EnvDescription, path: tuple[str, ...], value: Any) -> Any:
        if "spaces" not in description:
            return self.leaves[path].to_env(value)
        items = {
            key: self._convert(subspace, (*path, str(key)), value[str(key)])
            for key, subspace in get_subspaces(description).items()
        }
        return tuple(items.values()) if description["type"] == "tuple" else items


class EnvSpaces:
    """An environment's observation and action spaces."""

    def __init__(self, description: EnvDescription) -> None:
        self.description = description
        self.observation = EnvSpace(description["observation"])
        self.action = EnvSpace(description["action"])
