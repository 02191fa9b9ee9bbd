"""Image layers. Their inputs and outputs are flattened images in channels-last order."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from freshet.spaces import Floats

_PIXEL_SCALE = np.float32(1 / 255)
_FLOAT_BYTES = 4


def build_pixel_input(image: Mapping[str, int]) -> Callable[[Floats], Floats]:
    """Builds a layer that merges stacked planes into channels and scales pixel values to [0, 1]."""
    planes, depth = image["planes"], image["depth"]

    def forward(x: Floats) -> Floats:
        return x.reshape(*x.shape[:-1], planes, -1, depth).swapaxes(-3, -2).reshape(x.shape) * _PIXEL_SCALE

    return forward


def build_conv2d(layer: Mapping[str, Any], weight: Floats, bias: Floats) -> Callable[[Floats], Floats]:
    """Builds a convolution followed by ReLU, computed as matrix products over patches (im2col)."""
    height, width, kernel, stride, padding = map(
        layer.__getitem__, ("height", "width", "kernel", "stride", "padding")
    )
    output_height, output_width = ((size + 2 * padding - kernel) // stride + 1 for size in (height, width))
    channels = weight.shape[-1]
    matrix = np.ascontiguousarray(weight.reshape(len(bias), -1).T)
    # numpy adds a full-length vector much faster than it broadcasts a short one.
    tiled_bias = np.tile(bias, output_height * output_width)
    zeros = np.zeros_like(tiled_bias)

    def forward(x: Floats) -> Floats:
        images = np.ascontiguousarray(x).reshape(-1, height, width, channels)
        if padding:
            padded = np.zeros((len(images), height + 2 * padding, width + 2 * padding, channels), np.float32)
            padded[:, padding:-padding, padding:-padding] = images
            images = padded
        pixel_bytes = _FLOAT_BYTES * channels
        row_bytes = pixel_bytes * images.shape[2]
        image_bytes = row_bytes * images.shape[1]
        patches = as_strided(
            images,
            (len(images), output_height, output_width, kernel, kernel * channels),
            (image_bytes, stride * row_bytes, stride * pixel_bytes, row_bytes, _FLOAT_BYTES),
        )
        # One product per output row is small enough that BLAS does not start its busy-waiting threads.
        y: Floats = (patches.reshape(-1, output_width, len(matrix)) @ matrix).reshape(*x.shape[:-1], -1)
        y += tiled_bias
        return np.maximum(y, zeros, out=y)

    return forward
