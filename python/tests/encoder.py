"""A user-defined module. The golden eye.pt is its TorchScript form, without debug records."""

import torch
from torch import nn


class ImageEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv2d(3, 4, 3, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.5))
        self.neck = nn.Linear(4 * 3 * 4 + 2, 5)

    def forward(self, camera: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        features = self.backbone(camera).view(camera.size(0), -1)
        return self.neck(torch.cat([features, state], 1)).tanh()


class TwoStageEncoder(nn.Module):
    """A module whose image features can be cached. The golden two-stage.pt is its TorchScript form."""

    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv2d(3, 4, 3, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten())
        self.neck = nn.Linear(4 * 3 * 4 + 2, 5)

    @torch.jit.export
    def encode_images(self, camera: torch.Tensor) -> torch.Tensor:
        return self.backbone(camera)

    @torch.jit.export
    def forward_encoded(self, encoded: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return self.neck(torch.cat([encoded, state], 1)).tanh()

    def forward(self, camera: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return self.forward_encoded(self.encode_images(camera), state)
