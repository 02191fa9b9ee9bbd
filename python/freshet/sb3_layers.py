"""Converts the PyTorch modules of a Stable-Baselines3 policy to the layers and tensors of a policy file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import NatureCNN
from torch import Tensor, nn

from freshet.spaces import Column, Floats

LayerDescription = dict[str, Any]


class UnsupportedModelError(ValueError):
    """A policy file cannot represent the model exactly."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"cannot import the model: {reason}")


class Features(NamedTuple):
    """Converted layers, whose output `i` times `scales[i]` equals the model's feature `indices[i]`."""

    layers: list[LayerDescription]
    indices: NDArray[np.intp]
    scales: NDArray[np.float64]


def to_array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy().astype(np.float32)


def _create_identity_features(layers: list[LayerDescription], size: int) -> Features:
    return Features(layers, np.arange(size), np.ones(size))


def _get_channels_last_indices(channel_count: int, height: int, width: int) -> NDArray[np.intp]:
    """Returns the index in a channels-first image of each element of the channels-last one."""
    return np.arange(channel_count * height * width).reshape(-1, height, width).transpose(1, 2, 0).ravel()


class LayerConverter:
    """Converts modules to layer descriptions, and collects their `tensors`."""

    def __init__(self) -> None:
        self.tensors: dict[str, Floats] = {}

    def convert_normalizer(
        self, column: Column, statistics: Any, model_shape: tuple[int, ...], vec_normalize: Any
    ) -> LayerDescription:
        """Converts the running `statistics` of one observation leaf of `vec_normalize`."""
        mean, scale = statistics.mean, 1 / np.sqrt(statistics.var + vec_normalize.epsilon)
        if mean.shape not in (column.shape, model_shape):
            raise UnsupportedModelError(
                f"VecNormalize has statistics of shape {mean.shape} for {column.name}; expected {column.shape}"
            )
        if mean.shape != column.shape:
            mean, scale = mean.transpose(1, 2, 0), scale.transpose(1, 2, 0)
        name = column.name.replace("obs", "normalizer", 1)
        self.tensors[f"{name}.mean"] = mean.ravel().astype(np.float32)
        self.tensors[f"{name}.scale"] = scale.ravel().astype(np.float32)
        clip = min(vec_normalize.clip_obs, float(np.finfo(np.float32).max))
        return {"type": "normalize", "name": name, "clip": float(clip)}

    def convert_extractor(
        self, column: Column, extractor: nn.Module, model_space: spaces.Space[Any], normalize_images: bool
    ) -> Features:
        """Converts the preprocessing and the features extractor of one observation leaf."""
        if type(extractor) not in (nn.Flatten, NatureCNN):
            raise UnsupportedModelError(
                f"{column.name} has the features extractor {type(extractor).__name__};"
                " expected FlattenExtractor, NatureCNN or CombinedExtractor"
            )
        if isinstance(model_space, spaces.Discrete):
            count = int(model_space.n)
            return _create_identity_features([{"type": "one_hot", "count": count}], count)
        shape = tuple(map(int, model_space.shape or ()))
        is_transposed = isinstance(model_space, spaces.Box) and shape != column.shape
        is_scaled = normalize_images and is_image_space(model_space)
        if not (is_transposed or is_scaled or isinstance(extractor, NatureCNN)):
            return _create_identity_features([], column.size)
        channel_count, height, width = shape
        planes, depth = (1, channel_count) if is_transposed else (channel_count, 1)
        pixels = {
            "type": "pixels",
            "image": {"planes": planes, "height": height, "width": width, "depth": depth},
        }
        # The pixels layer always divides by 255, so the next weights cancel that if the model does not.
        scale = 1.0 if is_scaled else 255.0
        if isinstance(extractor, NatureCNN):
            return self._convert_cnn(column.name, extractor, pixels, scale)
        return Features([pixels], _get_channels_last_indices(*shape), np.full(column.size, scale))

    def _convert_cnn(
        self, name: str, cnn: NatureCNN, pixels: LayerDescription, input_scale: float
    ) -> Features:
        modules = [*cnn.cnn, *cnn.linear]
        if list(map(type, modules)) != [nn.Conv2d, nn.ReLU] * 3 + [nn.Flatten, nn.Linear, nn.ReLU]:
            raise UnsupportedModelError(
                f"the NatureCNN of {name} has been modified; expected its default layers"
            )
        layers, height, width = [pixels], pixels["image"]["height"], pixels["image"]["width"]
        for index, conv in enumerate(module for module in modules if isinstance(module, nn.Conv2d)):
            kernel, stride, layer_name = conv.kernel_size[0], conv.stride[0], f"{name}.conv{index}"
            weight = to_array(conv.weight).transpose(0, 2, 3, 1) * np.float32(1 if index else input_scale)
            self.tensors[f"{layer_name}.weight"] = weight
            self.tensors[f"{layer_name}.bias"] = to_array(conv.get_parameter("bias"))
            layers.append(
                {"type": "conv", "name": layer_name, "height": height, "width": width}
                | {"outputs": conv.out_channels, "kernel": kernel, "stride": stride, "padding": 0}
            )
            height, width = ((size - kernel) // stride + 1 for size in (height, width))
        indices = _get_channels_last_indices(layers[-1]["outputs"], height, width)
        feature_maps = Features(layers, indices, np.ones(len(indices)))
        layers = self.convert_mlp(f"{name}.dense", feature_maps, list(cnn.linear))
        return _create_identity_features(layers, cnn.features_dim)

    def convert_mlp(
        self, name_prefix: str, features: Features, modules: Sequence[nn.Module]
    ) -> list[LayerDescription]:
        """Returns the layers of `features`, followed by those of the linear layers and activations in `modules`."""
        layers, dense_count = list(features.layers), 0
        for module in modules:
            if type(module) is nn.Linear:
                name, weight = f"{name_prefix}{dense_count}", to_array(module.weight)
                if dense_count == 0:
                    weight = (weight[:, features.indices] * features.scales).astype(np.float32)
                self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"] = weight, to_array(module.bias)
                layers.append({"type": "dense", "name": name, "outputs": len(weight), "relu": False})
                dense_count += 1
            elif type(module) is nn.ReLU:
                layers[-1]["relu"] = True
            elif type(module) is nn.Tanh:
                layers.append({"type": "tanh"})
            else:
                raise UnsupportedModelError(
                    f"its network has a {type(module).__name__} module; expected only Linear, ReLU and Tanh"
                )
        return layers
