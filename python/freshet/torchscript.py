"""Runs the user's TorchScript module with a policy's parameters."""

import hashlib
import importlib
import io
import itertools
import math
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from freshet.errors import ModuleError
from freshet.spaces import Floats

# The shape of a tensor that stands for a frozen parameter, whose value is in the module's file.
MODULE_VALUE_SHAPE: tuple[int, ...] = (0, 0)


def load_module(
    description: Mapping[str, Any], tensors: Mapping[str, Floats], file: str | PathLike[str] | None
) -> Any:
    """Loads the module in `file`, verifies its digest, and replaces its parameters with `tensors`."""
    if file is None:
        raise ModuleError("the policy has a TorchScript module; pass its path as module=")
    try:
        torch = importlib.import_module("torch")
        data = Path(file).read_bytes()
    except ModuleNotFoundError as error:
        raise ModuleError('the policy has a TorchScript module; run: pip install "freshet[torch]"') from error
    except OSError as error:
        raise ModuleError(f"cannot read the policy's TorchScript module: {error}") from error
    digest = hashlib.sha256(data).hexdigest()
    if digest != description["sha256"]:
        raise ModuleError(
            f"module={file} has SHA-256 {digest}; expected {description['sha256']};"
            " use module.pt from the policy's run directory"
        )
    module = torch.jit.load(io.BytesIO(data), "cpu").eval()
    for name, parameter in module.named_parameters():
        parameter.requires_grad_(False)
        if tensors[name].shape != MODULE_VALUE_SHAPE:
            parameter.copy_(torch.tensor(tensors[name]))
    return module


def build_layer(
    description: Mapping[str, Any], tensors: Mapping[str, Floats], file: str | PathLike[str] | None
) -> Callable[[Floats], Floats]:
    """Builds a layer that runs the result of `load_module` on numpy arrays."""
    module, torch = load_module(description, tensors, file), importlib.import_module("torch")
    shapes = description["shapes"]
    split_offsets = list(itertools.accumulate(map(math.prod, shapes[:-1])))

    def forward(x: Floats) -> Floats:
        leaves = zip(np.split(np.atleast_2d(x), split_offsets, 1), shapes, strict=True)
        arguments = [
            torch.tensor(np.moveaxis(leaf.reshape(-1, *shape), -1, 1).copy()) for leaf, shape in leaves
        ]
        # JIT optimization would delay the first steps of every policy version.
        with torch.jit.optimized_execution(False):
            y: Floats = module(*arguments).numpy()
        return y.reshape(*x.shape[:-1], -1)

    return forward
