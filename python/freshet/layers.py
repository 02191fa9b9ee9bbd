"""numpy implementations of a policy file's layers. Each accepts one input vector or a batch."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from freshet import image_layers, torchscript
from freshet.spaces import Floats

Layer = Callable[[Floats], Floats]


def build_sequential(
    descriptions: Sequence[Mapping[str, Any]],
    tensors: Mapping[str, Floats],
    module: str | PathLike[str] | None = None,
) -> Layer:
    """Composes the described layers. `module` is the TorchScript file for a layer of type `script`."""
    layers = [
        torchscript.build_layer(description, tensors, module)
        if description["type"] == "script"
        else _build_layer(description, tensors)
        for description in descriptions
    ]

    def forward(x: Floats) -> Floats:
        for layer in layers:
            x = layer(x)
        return x

    return forward


def _build_layer(description: Mapping[str, Any], tensors: Mapping[str, Floats]) -> Layer:
    match description:
        case {"type": "normalize", "name": name, "clip": clip}:
            mean, scale = tensors[f"{name}.mean"], tensors[f"{name}.scale"]
            return lambda x: np.maximum(np.minimum((x - mean) * scale, clip), -clip)
        case {"type": "dense", "name": name, "relu": relu}:
            return _build_dense(tensors[f"{name}.weight"].T, tensors[f"{name}.bias"], relu)
        case {"type": "dueling"}:
            return lambda x: x[..., 1:] + (x[..., :1] - x[..., 1:].mean(-1, keepdims=True))
        case {"type": "softmax", "size": size}:
            return lambda x: softmax(x.reshape(-1, size)).reshape(x.shape)
        case {"type": "tanh"}:
            return np.tanh
        case {"type": "branches", "branches": branches}:
            return _build_branches(branches, tensors)
        case {"type": "one_hot", "count": count}:
            return _build_one_hot(count)
        case {"type": "pixels", "image": image}:
            return image_layers.build_pixel_input(image)
        case {"type": "conv", "name": name}:
            return image_layers.build_conv2d(description, tensors[f"{name}.weight"], tensors[f"{name}.bias"])
        case {"type": "layer_norm", "name": name}:
            return _build_layer_norm(tensors[f"{name}.weight"], tensors[f"{name}.bias"])
    raise ValueError(f"unsupported layer type {description.get('type')!r}; upgrade the freshet package")


class Lstm:
    """An LSTM cell. Its state is the hidden state followed by the cell state."""

    def __init__(self, description: Mapping[str, Any], tensors: Mapping[str, Floats]) -> None:
        name, self._size = description["name"], description["size"]
        self.initial_state = np.zeros(2 * self._size, np.float32)
        # sigmoid(x) = (tanh(x / 2) + 1) / 2, so a single tanh call computes all four gates.
        gate_scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), self._size)
        forget_bias = np.repeat(np.array([0, 1, 0, 0], np.float32), self._size)
        self._input_weight = tensors[f"{name}.input"].T * gate_scale
        self._recurrent_weight = tensors[f"{name}.recurrent"].T * gate_scale
        self._bias = (tensors[f"{name}.bias"] + forget_bias) * gate_scale

    def __call__(self, x: Floats, state: Floats) -> Floats:
        """Returns the next state."""
        size = self._size
        activations = np.tanh(
            x.dot(self._input_weight) + state[..., :size].dot(self._recurrent_weight) + self._bias
        )
        gates = (activations + 1) / 2
        cell = (
            gates[..., size : 2 * size] * state[..., size:]
            + gates[..., :size] * activations[..., 2 * size : 3 * size]
        )
        return np.concatenate([gates[..., 3 * size :] * np.tanh(cell), cell], -1)


def _build_dense(weight: Floats, bias: Floats, relu: bool) -> Layer:
    zeros = np.zeros_like(bias)

    def forward(x: Floats) -> Floats:
        y: Floats = x.dot(weight)
        y += bias
        return np.maximum(y, zeros, out=y) if relu else y

    return forward


def _build_branches(descriptions: Sequence[Mapping[str, Any]], tensors: Mapping[str, Floats]) -> Layer:
    end_offsets = itertools.accumulate(description["inputs"] for description in descriptions)
    branches = [
        (slice(end - description["inputs"], end), build_sequential(description["layers"], tensors))
        for end, description in zip(end_offsets, descriptions, strict=True)
    ]
    return lambda x: np.concatenate([branch(x[..., input_slice]) for input_slice, branch in branches], -1)


def _build_one_hot(count: int) -> Layer:
    indices = np.arange(count, dtype=np.float32)

    def forward(x: Floats) -> Floats:
        y: Floats = (x == indices).astype(np.float32)
        if np.count_nonzero(y) != x.size:
            raise ValueError(
                f"invalid discrete observation {x.ravel()}; expected an integer from 0 to {count - 1}"
            )
        return y

    return forward


def _build_layer_norm(weight: Floats, bias: Floats) -> Layer:
    mean_weights = np.full((len(weight), 1), 1 / len(weight), np.float32)

    def forward(x: Floats) -> Floats:
        centered = x - x.dot(mean_weights)
        variance = (centered * centered).dot(mean_weights)
        y: Floats = centered / np.sqrt(variance + np.float32(1e-5)) * weight + bias
        return y

    return forward


def softmax(logits: Floats) -> Floats:
    probabilities: Floats = np.exp(logits - logits.max(-1, keepdims=True))
    probabilities /= probabilities.sum(-1, keepdims=True)
    return probabilities
