"""PyTorch implementations of a policy file's layers. Each maps a batch of flat vectors to another."""

import math
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import torch
from torch import Tensor, nn

from freshet import torchscript
from freshet.spaces import Description, Floats


def build_sequential(
    descriptions: Sequence[Description],
    tensors: Mapping[str, Floats],
    module_path: str | PathLike[str] | None = None,
) -> nn.Sequential:
    """Composes the described layers. `module_path` is the TorchScript file for a layer of type `script`."""
    return nn.Sequential(*(_build_layer(description, tensors, module_path) for description in descriptions))


def _build_layer(
    description: Description, tensors: Mapping[str, Floats], module_path: str | PathLike[str] | None
) -> nn.Module:
    def get_tensor(suffix: str) -> Tensor:
        return torch.tensor(tensors[f"{description['name']}.{suffix}"])

    match description:
        case {"type": "normalize", "clip": clip}:
            return _Normalize(get_tensor("mean"), get_tensor("scale"), clip)
        case {"type": "dense", "relu": relu}:
            weight = get_tensor("weight")
            linear = _set_parameters(
                nn.Linear(weight.shape[1], len(weight), device="meta"), weight, get_tensor("bias")
            )
            return nn.Sequential(linear, nn.ReLU()) if relu else linear
        case {"type": "dueling"}:
            return _Dueling()
        case {"type": "softmax", "size": size}:
            return _GroupSoftmax(size)
        case {"type": "tanh"}:
            return nn.Tanh()
        case {"type": "branches", "branches": branches}:
            return _Branches(branches, tensors)
        case {"type": "one_hot", "count": count}:
            return OneHot(count)
        case {"type": "pixels", "image": image}:
            return _Pixels(image)
        case {"type": "conv"}:
            return _Conv(description, get_tensor("weight"), get_tensor("bias"))
        case {"type": "layer_norm"}:
            weight = get_tensor("weight")
            return _set_parameters(nn.LayerNorm(len(weight)), weight, get_tensor("bias"))
        case {"type": "script", "shapes": shapes}:
            return _Script(torchscript.load_module(description, tensors, module_path), shapes)
    raise ValueError(
        f"cannot export the policy: layer type {description['type']!r} has no PyTorch equivalent"
    )


def _set_parameters(layer: nn.Module, weight: Tensor, bias: Tensor) -> nn.Module:
    layer.weight, layer.bias = nn.Parameter(weight, False), nn.Parameter(bias, False)
    return layer


class _Normalize(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, mean: Tensor, scale: Tensor, clip: float) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("scale", scale)
        # The decimal form of the largest float32 exceeds it as a float64.
        self._clip = min(clip, torch.finfo(torch.float32).max)

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) * self.scale).clamp(-self._clip, self._clip)


class _Dueling(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, 1:] + (x[:, :1] - x[:, 1:].mean(1, keepdim=True))


class _GroupSoftmax(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(-1, self._size).softmax(1).reshape_as(x)


class _Branches(nn.Module):
    def __init__(self, descriptions: Sequence[Description], tensors: Mapping[str, Floats]) -> None:
        super().__init__()
        self._input_sizes = [description["inputs"] for description in descriptions]
        self.branches = nn.ModuleList(build_sequential(branch["layers"], tensors) for branch in descriptions)

    def forward(self, x: Tensor) -> Tensor:
        slices = torch.split(x, self._input_sizes, 1)
        return torch.cat([branch(inputs) for branch, inputs in zip(self.branches, slices, strict=True)], 1)


class OneHot(nn.Module):
    """Encodes a `[batch, 1]` tensor of values from 0 to `count - 1`."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    def forward(self, x: Tensor) -> Tensor:
        return (x.long() == torch.arange(self._count, device=x.device)).float()


class _Pixels(nn.Module):
    def __init__(self, image: Mapping[str, int]) -> None:
        super().__init__()
        self._shape = (image["planes"], image["height"] * image["width"], image["depth"])

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(-1, *self._shape).transpose(1, 2).flatten(1) * (1 / 255)


class _Conv(nn.Module):
    def __init__(self, description: Description, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        output_channels, kernel, _, input_channels = weight.shape
        self._input_shape = (description["height"], description["width"], input_channels)
        conv = nn.Conv2d(
            input_channels,
            output_channels,
            kernel,
            description["stride"],
            description["padding"],
            device="meta",
        )
        self.conv = _set_parameters(conv, weight.permute(0, 3, 1, 2).contiguous(), bias)

    def forward(self, x: Tensor) -> Tensor:
        feature_maps: Tensor = self.conv(x.reshape(-1, *self._input_shape).permute(0, 3, 1, 2))
        return feature_maps.relu().permute(0, 2, 3, 1).flatten(1)


class _Script(nn.Module):
    def __init__(self, module: Any, shapes: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.module, self._shapes = module, shapes

    def forward(self, x: Tensor) -> Tensor:
        leaves = zip(torch.split(x, list(map(math.prod, self._shapes)), 1), self._shapes, strict=True)
        arguments = [
            leaf.reshape(-1, *shape).permute(0, len(shape), *range(1, len(shape))).contiguous()
            for leaf, shape in leaves
        ]
        features: Tensor = self.module(*arguments)
        return features.flatten(1)


class Lstm(nn.Module):
    """An LSTM cell. Its state is the hidden state followed by the cell state."""

    def __init__(self, description: Description, tensors: Mapping[str, Floats]) -> None:
        super().__init__()
        self.size: int = description["size"]
        self.input_weight, self.recurrent_weight, self.bias = (
            nn.Parameter(torch.tensor(tensors[f"{description['name']}.{suffix}"]), False)
            for suffix in ("input", "recurrent", "bias")
        )

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        """Returns the next state."""
        hidden, cell = state[:, : self.size], state[:, self.size :]
        gates = x @ self.input_weight.T + hidden @ self.recurrent_weight.T + self.bias
        input_gate, forget_gate, candidate, output_gate = torch.split(gates, [self.size] * 4, 1)
        cell = (forget_gate + 1).sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
        return torch.cat([output_gate.sigmoid() * cell.tanh(), cell], 1)


class TemporalEnsemble(nn.Module):
    """Averages overlapping action chunks, as `freshet.Ensemble` does.

    Its state is the number of earlier chunks that overlap the current step, followed by their weighted mean
    for each of the next `step_count - 1` steps.
    """

    # By the number of earlier predictions for a step, the normalized weight of a new one.
    update_weights: Tensor

    def __init__(self, step_count: int, decay: float, output_size: int) -> None:
        super().__init__()
        self._step_count, self._output_size = step_count, output_size
        self.state_size = 1 + (step_count - 1) * output_size
        exponents = -decay * torch.arange(step_count, dtype=torch.float64)
        self.register_buffer("update_weights", (-exponents.logcumsumexp(0)).exp().float())

    def forward(self, chunk: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the outputs for the current step, and the next state."""
        size, chunk_count = self._output_size, state[:, :1]
        max_counts = torch.arange(self._step_count - 1, -1, -1, device=state.device)
        weights = self.update_weights[torch.minimum(chunk_count.long(), max_counts)].unsqueeze(2)
        shape = (-1, self._step_count, size)
        means = nn.functional.pad(state[:, 1:], (0, size)).reshape(shape)
        means = (means + weights * (chunk.reshape(shape) - means)).flatten(1)
        next_count = (chunk_count + 1).clamp(max=self._step_count - 1)
        return means[:, :size], torch.cat([next_count, means[:, size:]], 1)
