"""Compares the built-in encoders with the same networks in PyTorch's own layers."""

import pytest
import safetensors.torch
import torch
from helpers import run_command
from torch import nn
from torch.nn import functional

CONFIG = """
policy: p
observation:
  color: {{shape: [70, 161, 3], dtype: uint8}}
  gray: {{shape: [2, 40, 40], dtype: uint8}}
  state: {{shape: [2]}}
action: {{discrete: 2}}
algorithm: {{name: bc, network: {{module: {{name: {name}, file: weights.safetensors, features: 5}}}}}}
"""


def pad_as_jax(x, value=0.0):
    """Pads for a window of 3 with stride 2."""
    height, width = ((-(-side // 2) - 1) * 2 + 3 - side for side in x.shape[2:])
    return functional.pad(x, (width // 2, width - width // 2, height // 2, height - height // 2), value=value)


class Backbone:
    """Creates each layer on its first use, under the name that the published weights give it."""

    def __init__(self):
        self.layers = {}

    def apply_layers(self, x, names, norm, outputs, kernel, stride, padding):
        if names[0] not in self.layers:
            convolution = nn.Conv2d(x.shape[1], outputs, kernel, stride, padding, bias=False)
            self.layers |= {names[0]: convolution, names[1]: norm(outputs).eval()}
            for tensor in self.layers[names[1]].state_dict().values():
                if tensor.is_floating_point():
                    tensor.add_(torch.rand(outputs) - 0.4)
        return self.layers[names[1]](self.layers[names[0]](x))

    def get_weights(self):
        return {
            f"{name}.{key}": tensor
            for name, layer in self.layers.items()
            for key, tensor in layer.state_dict().items()
        }

    def resnet18(self, x):
        def apply(x, prefix, convolution, norm, *sizes):
            return self.apply_layers(x, (prefix + convolution, prefix + norm), nn.BatchNorm2d, *sizes)

        x = functional.max_pool2d(apply(x, "", "conv1", "bn1", 64, 7, 2, 3).relu(), 3, 2, 1)
        for stage, width in enumerate([64, 128, 256, 512], 1):
            for prefix in f"layer{stage}.0.", f"layer{stage}.1.":
                stride = width // x.shape[1]
                y = apply(x, prefix, "conv1", "bn1", width, 3, stride, 1).relu()
                if stride == 2:
                    x = apply(x, prefix, "downsample.0", "downsample.1", width, 1, 2, 0)
                x = (x + apply(y, prefix, "conv2", "bn2", width, 3, 1, 1)).relu()
        return x

    def resnet10(self, x):
        def apply(x, prefix, convolution, norm, *sizes):
            return self.apply_layers(
                x, (prefix + convolution, prefix + norm), lambda n: nn.GroupNorm(4, n), *sizes
            )

        x = functional.max_pool2d(
            pad_as_jax(apply(x, "embedder.", "0", "1", 64, 7, 2, 3).relu(), -torch.inf), 3, 2
        )
        for stage, width in enumerate([64, 128, 256, 512]):
            prefix = f"encoder.stages.{stage}."
            if stage == 0:
                y = apply(x, prefix, "conv1.conv", "norm1", width, 3, 1, 1).relu()
            else:
                y = apply(pad_as_jax(x), prefix, "conv1.conv", "norm1", width, 3, 2, 0).relu()
                x = apply(x, prefix, "shortcut.0.conv", "shortcut.1", width, 1, 2, 0)
            x = (x + apply(y, prefix, "conv2.conv", "norm2", width, 3, 1, 1)).relu()
        return x


@pytest.mark.parametrize("name", ["resnet10", "resnet18"])
@torch.no_grad()
def test_exported_module_matches_pytorch_layers(name, tmp_path):
    torch.manual_seed(0)
    color, gray, state = torch.rand(2, 3, 70, 161), torch.rand(2, 2, 40, 40), torch.rand(2, 2)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    backbone = Backbone()
    color_map, *gray_maps = (
        getattr(backbone, name)((frame - mean) / std) for frame in (color, gray[:, :1], gray[:, 1:])
    )
    maps = [functional.adaptive_avg_pool2d(color_map, (3, 4)), *gray_maps]
    safetensors.torch.save_file(backbone.get_weights(), tmp_path / "weights.safetensors")
    (tmp_path / "config.yaml").write_text(CONFIG.format(name=name))

    run_command("export", "--module", "--config", tmp_path / "config.yaml", "--to", tmp_path / "module.pt")

    module = torch.jit.load(tmp_path / "module.pt")
    expected = torch.cat([feature_map.flatten(1) for feature_map in maps], 1)
    torch.testing.assert_close(module.encode_images(color, gray), expected, rtol=1e-3, atol=1e-4)
    outputs = module(color, gray, state)
    assert outputs.shape == (2, 12)
    assert torch.equal(outputs[:, 10:], state)
