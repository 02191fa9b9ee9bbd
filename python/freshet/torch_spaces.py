"""Converts batches of an environment's own values, as `env_spaces` and `spaces` convert single ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from freshet.env_spaces import EnvDescription, get_subspaces
from freshet.spaces import Column, Space
from freshet.torch_layers import OneHot

# A tensor whose first axis is the batch or, for a composite space, a dict or tuple of batches.
Batch = Any


def get_leaf(batch: Batch, keys: Sequence[Any]) -> Any:
    """Returns the leaf of a composite `batch` that `keys` lead to."""
    for key in keys:
        batch = batch[int(key)] if isinstance(batch, tuple | list) else batch[key]
    return batch


def assemble_batch(space: Space, env_space: EnvDescription | None, leaves: Sequence[Tensor]) -> Batch:
    """Nests one tensor per column of `space` in the environment's dicts and tuples."""
    return (
        _restore_containers(env_space, space.from_leaves(leaves)) if env_space else space.from_leaves(leaves)
    )


def _restore_containers(description: EnvDescription, batch: Batch) -> Batch:
    if "spaces" not in description:
        return batch
    subspaces = get_subspaces(description)
    items = {key: _restore_containers(subspace, batch[str(key)]) for key, subspace in subspaces.items()}
    return tuple(items.values()) if description["type"] == "tuple" else items


class LeafConverter:
    """Converts one leaf of a space.

    Args:
        column: The learner's column for the leaf.
        keys: The keys that lead to the leaf in a composite value.
        env_space: The environment's whole space, or None if its values are the learner's.

    Attributes:
        name: The name of the leaf's ONNX input or output.
        shape: The shape of one of the environment's values.
        dtype: The type of the environment's values.
    """

    def __init__(self, column: Column, keys: tuple[Any, ...], env_space: EnvDescription | None) -> None:
        if column.bucket_count:
            raise ValueError(
                f"cannot export the policy: {column.name} is a hashed feature, whose text a tensor cannot hold"
            )
        self.name, self.keys, self._column = column.name, keys, column
        description: Mapping[str, Any] = env_space or {}
        for key in keys if env_space else ():
            description = get_subspaces(description)[key]
        self._description, self._type = description, description.get("type")
        self.shape = tuple(description.get("shape", column.shape))
        default_dtype = "int64" if column.value_counts else column.type.lower()
        default_dtype = {"multi_discrete": "int64", "multi_binary": "int8"}.get(
            str(self._type), default_dtype
        )
        self.dtype: torch.dtype = getattr(torch, description.get("dtype", default_dtype))

    def create_example(self, batch_size: int) -> Tensor:
        """Returns a batch with the leaf's shape and dtype."""
        return torch.zeros((batch_size, *self.shape), dtype=self.dtype)

    def from_env(self, batch: Tensor) -> Tensor:
        """Returns the network's float32 inputs, with the shape `[batch, column.size]`."""
        if self._type == "multi_discrete":
            starts, counts = self._description["start"], self._description["nvec"]
            elements = batch.reshape(-1, len(counts))
            return torch.cat(
                [OneHot(count)(elements[:, i : i + 1] - starts[i]) for i, count in enumerate(counts)], 1
            )
        if self._type == "discrete":
            batch = batch.long() - self._description["start"]
        inputs = batch.float().reshape(batch.shape[0], self._column.size)
        if self._column.bounds:
            low, high = map(inputs.new_tensor, self._column.bounds)
            return torch.minimum(torch.maximum(inputs, low), high)
        return inputs

    def to_env(self, actions: Tensor) -> Tensor:
        """Converts the learner's actions."""
        if self._type == "discrete":
            return actions + int(self._description["start"])
        if self._type == "multi_discrete":
            actions = actions + actions.new_tensor(self._description["start"])
        actions = actions.to(self.dtype)
        if "low" in self._description:
            # Clip again: rounding a float64 bound to float32 can move it outside the space.
            low, high = (
                actions.new_tensor(list(map(float, self._description[bound]))) for bound in ("low", "high")
            )
            actions = torch.minimum(torch.maximum(actions, low), high)
        return actions.reshape(-1, *self.shape)


def create_converters(space: Space, env_space: EnvDescription | None) -> list[LeafConverter]:
    """Returns one converter per column of `space`."""
    return [
        LeafConverter(column, keys, env_space)
        for column, keys in zip(space.columns, space.leaf_keys, strict=True)
    ]
