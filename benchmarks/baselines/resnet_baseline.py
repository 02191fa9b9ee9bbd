"""SAC behind a frozen, randomly initialized ResNet-18 with two cameras, in eager PyTorch.

resnet_baseline.py update [--threads N] [--stored-steps N] [--device cpu|cuda] serves timing.py's requests.
resnet_baseline.py script FILE writes the same encoder as TorchScript, for Freshet.
"""

import argparse
import copy

import torch
import torchvision
from timing import serve_measurements
from torch import Tensor, nn
from torch_baseline import ACTION_SIZE, build_mlp

BATCH_SIZE, IMAGE_SIZE, STATE_SIZE, CAMERA_FEATURES = 32, 128, 17, 64
FEATURE_SIZE = 2 * CAMERA_FEATURES + STATE_SIZE
GAMMA, TAU, LEARNING_RATE = 0.99, 0.005, 3e-4


def build_camera_head() -> nn.Module:
    return nn.Sequential(nn.Linear(512, CAMERA_FEATURES), nn.LayerNorm(CAMERA_FEATURES), nn.Tanh())


class CameraEncoder(nn.Module):
    """The cameras share the frozen backbone, and each has a trained head."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = torchvision.models.resnet18().requires_grad_(False)
        self.backbone.fc = nn.Identity()
        self.left_head, self.right_head = build_camera_head(), build_camera_head()

    @torch.jit.export
    def encode_images(self, left: Tensor, right: Tensor) -> Tensor:
        """The frozen part, whose output Freshet may cache."""
        return torch.cat([self.backbone(left), self.backbone(right)], 1)

    @torch.jit.export
    def forward_encoded(self, encoded: Tensor, state: Tensor) -> Tensor:
        left, right = encoded.chunk(2, 1)
        return torch.cat([self.left_head(left), self.right_head(right), state], 1)

    def forward(self, left: Tensor, right: Tensor, state: Tensor) -> Tensor:
        return self.forward_encoded(self.encode_images(left, right), state)


def sample_action(actor: nn.Module, features: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_std = actor(features).chunk(2, 1)
    distribution = torch.distributions.Normal(mean, log_std.clamp(-20, 2).exp(), validate_args=False)
    unsquashed = distribution.rsample()
    action = unsquashed.tanh()
    log_prob = distribution.log_prob(unsquashed) - torch.log(1 - action.square() + 1e-6)
    return action, log_prob.sum(1, keepdim=True)


def compute_q_values(critics: nn.ModuleList, features: Tensor, action: Tensor) -> Tensor:
    inputs = torch.cat([features, action], 1)
    return torch.cat([critic(inputs) for critic in critics], 1)


def minimize_loss(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


def serve_updates(step_count: int, device: str) -> None:
    """As in Freshet, an update encodes the observations and the next observations once each."""
    frames = torch.randint(256, (2, step_count + 1, IMAGE_SIZE, IMAGE_SIZE, 3), dtype=torch.uint8)
    with torch.device(device):
        states, actions = torch.rand(step_count + 1, STATE_SIZE), torch.rand(step_count, ACTION_SIZE)
        rewards, log_alpha = torch.randn(step_count, 1), torch.zeros(1, requires_grad=True)
        encoder = CameraEncoder().eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        actor = build_mlp(FEATURE_SIZE, 2 * ACTION_SIZE)
        critics = nn.ModuleList(build_mlp(FEATURE_SIZE + ACTION_SIZE, 1) for _ in range(2))
    targets = copy.deepcopy(critics).requires_grad_(False)
    head_parameters = [parameter for parameter in encoder.parameters() if parameter.requires_grad]
    critic_optimizer, actor_optimizer, alpha_optimizer = (
        torch.optim.Adam(parameters, LEARNING_RATE, fused=True)
        for parameters in ([*critics.parameters(), *head_parameters], [*actor.parameters()], [log_alpha])
    )

    def encode_steps(indices: Tensor) -> Tensor:
        cameras = (camera[indices].to(device).permute(0, 3, 1, 2).float().mul_(1 / 255) for camera in frames)
        return encoder(*cameras, states[indices])

    def train(update_count: int) -> None:
        for _ in range(update_count):
            indices, alpha = torch.randint(step_count, (BATCH_SIZE,)), log_alpha.detach().exp()
            with torch.no_grad():
                next_features = encode_steps(indices + 1)
                next_action, next_log_prob = sample_action(actor, next_features)
                next_value = compute_q_values(targets, next_features, next_action).amin(1, keepdim=True)
                td_targets = rewards[indices] + GAMMA * (next_value - alpha * next_log_prob)
            features = encode_steps(indices)
            td_errors = compute_q_values(critics, features, actions[indices]) - td_targets
            minimize_loss(critic_optimizer, td_errors.square().mean())
            action, log_prob = sample_action(actor, features.detach())
            value = compute_q_values(critics, features.detach(), action).amin(1, keepdim=True)
            minimize_loss(actor_optimizer, (alpha * log_prob - value).mean())
            minimize_loss(alpha_optimizer, (log_alpha * (ACTION_SIZE - log_prob.detach())).mean())
            with torch.no_grad():
                for target, source in zip(targets.parameters(), critics.parameters(), strict=True):
                    target.lerp_(source, TAU)
        # Waits for the device.
        log_alpha.item()

    serve_measurements(train, 1)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("mode", choices=["update", "script"])
    parser.add_argument("file", nargs="?")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--stored-steps", type=int, default=256)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    if args.mode == "script":
        torch.jit.save(torch.jit.script(CameraEncoder().eval()), args.file)
    else:
        serve_updates(args.stored_steps, args.device)


if __name__ == "__main__":
    main()
