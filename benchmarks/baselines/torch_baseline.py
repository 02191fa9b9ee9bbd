"""Times plain PyTorch on the updates that Stable-Baselines3 lacks. It serves timing.py's requests.

torch_baseline.py update bc|iql|pixels|r2d2 [--threads N] [--stored-steps N] [--device cpu|cuda]
"""

import argparse
import copy
from collections.abc import Callable

import torch
from timing import serve_measurements
from torch import Tensor, nn

ACTION_SIZE = 6

Loss = Callable[[], Tensor]


def build_mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, outputs)
    )


def build_bc(step_count: int) -> tuple[nn.Module, Loss]:
    """Behavior cloning on precomputed action chunks."""
    chunk = 8
    observations, actions = torch.rand(step_count, 17), torch.rand(step_count, chunk, ACTION_SIZE)
    loss_mask = (torch.rand(step_count, chunk) < 0.97).float()
    network = build_mlp(17, chunk * ACTION_SIZE).append(nn.Tanh())

    def compute_loss() -> Tensor:
        indices = torch.randint(step_count, (256,), device=actions.device)
        errors = (
            (network(observations[indices]).view(-1, chunk, ACTION_SIZE) - actions[indices]).abs().mean(2)
        )
        mask = loss_mask[indices]
        return (errors * mask).sum() / mask.sum()

    return network, compute_loss


def build_pixel_dqn(step_count: int) -> tuple[nn.Module, Loss]:
    """DQN with Freshet's default image encoder. Frames stay in host memory, as a large replay buffer requires."""
    frames = torch.randint(256, (step_count + 1, 84, 84, 4), dtype=torch.uint8, device="cpu")
    actions, rewards = torch.randint(ACTION_SIZE, (step_count, 1)), torch.randn(step_count, 1)
    network = nn.Sequential(
        *(nn.Conv2d(4, 32, 4, 4), nn.ReLU(), nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU()),
        *(nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(6 * 6 * 32, 64)),
        *(nn.LayerNorm(64), nn.Tanh(), build_mlp(64, ACTION_SIZE)),
    )
    target = copy.deepcopy(network).requires_grad_(False)

    def load_frames(indices: Tensor) -> Tensor:
        return frames.index_select(0, indices).to(rewards.device).permute(0, 3, 1, 2).float().mul_(1 / 255)

    def compute_loss() -> Tensor:
        indices = torch.randint(step_count, (32,))
        td_targets = rewards[indices] + 0.99 * target(load_frames(indices + 1)).amax(1, keepdim=True)
        return nn.functional.smooth_l1_loss(
            network(load_frames(indices)).gather(1, actions[indices]), td_targets
        )

    return network, compute_loss


class RecurrentQNetwork(nn.Module):
    BURN_IN = 52

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(17, 128)
        self.head = build_mlp(128, 1 + ACTION_SIZE)

    def forward(self, observations: Tensor, state: Tensor) -> Tensor:
        head = self.head(self.lstm(observations, tuple(state))[0][self.BURN_IN :])
        advantages = head[..., 1:]
        return head[..., :1] + advantages - advantages.mean(2, keepdim=True)


def build_r2d2(step_count: int) -> tuple[nn.Module, Loss]:
    """5-step double Q-learning with value rescaling, on 32 sequences of Freshet's default maximum length, 52 + 40 + 5."""
    length, n, epsilon = 44, 5, 1e-3
    observations, states = torch.rand(step_count, 17), torch.rand(2, 1, step_count, 128)
    actions, rewards = torch.randint(ACTION_SIZE, (step_count, 1)), torch.randn(step_count, 1)
    network = RecurrentQNetwork()
    target = copy.deepcopy(network).requires_grad_(False)
    target.lstm.flatten_parameters()
    time_offsets = torch.arange(RecurrentQNetwork.BURN_IN + length + 1)[:, None]

    def compute_loss() -> Tensor:
        starts = torch.randint(step_count - len(time_offsets), (32,), device=actions.device)
        indices = starts + time_offsets
        sequences, state, loss_indices = (
            observations[indices],
            states[:, :, starts],
            indices[RecurrentQNetwork.BURN_IN : -1],
        )
        values = network(sequences, state)
        bootstrap_values = target(sequences, state).gather(2, values.detach().argmax(2, keepdim=True))
        root = ((1 + 4 * epsilon * (bootstrap_values.abs() + 1 + epsilon)).sqrt() - 1) / (2 * epsilon)
        returns = bootstrap_values.sign() * (root.square() - 1)
        step_rewards = rewards[loss_indices]
        for _ in range(n):
            returns = torch.cat([step_rewards + 0.997 * returns[1:], returns[-1:]])
        td_targets = returns.sign() * ((returns.abs() + 1).sqrt() - 1) + epsilon * returns
        return (values[:-1].gather(2, actions[loss_indices]) - td_targets[:-1]).square().mean()

    return network, compute_loss


def build_iql(step_count: int) -> tuple[nn.Module, Loss]:
    """IQL with two critics. The losses share no parameters, so their sum takes one backward pass."""
    observations, actions = torch.rand(step_count + 1, 17), torch.rand(step_count, ACTION_SIZE)
    rewards = torch.randn(step_count, 1)
    actor, value = build_mlp(17, 2 * ACTION_SIZE), build_mlp(17, 1)
    critics = nn.ModuleList(build_mlp(17 + ACTION_SIZE, 1) for _ in range(2))
    targets = copy.deepcopy(critics).requires_grad_(False)

    def compute_loss() -> Tensor:
        indices = torch.randint(step_count, (256,), device=actions.device)
        states, logged = observations[indices], actions[indices]
        inputs = torch.cat([states, logged], 1)
        with torch.no_grad():
            torch._foreach_lerp_(list(targets.parameters()), list(critics.parameters()), 0.005)
            td_targets = rewards[indices] + 0.99 * value(observations[indices + 1])
        advantages = torch.minimum(targets[0](inputs), targets[1](inputs)) - value(states)
        value_loss = (torch.where(advantages > 0, 0.7, 0.3) * advantages.square()).mean()
        critic_loss = torch.cat([critic(inputs) - td_targets for critic in critics]).square().mean()
        weights = (3 * advantages.detach()).exp().clamp(max=100)
        means, log_stds = actor(states).chunk(2, 1)
        errors = means.tanh() - logged
        actor_loss = (weights * (errors.square() + (log_stds.exp() - errors.detach().abs()).square())).mean()
        return value_loss + critic_loss + actor_loss

    return nn.ModuleList([actor, value, critics]), compute_loss


# The builder and maximum gradient norm of each workload.
WORKLOADS = {
    "bc": (build_bc, None),
    "iql": (build_iql, None),
    "pixels": (build_pixel_dqn, 10),
    "r2d2": (build_r2d2, 40),
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("mode", choices=["update"])
    parser.add_argument("work", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--stored-steps", type=int, default=5_000)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    build, max_grad_norm = WORKLOADS[args.work]
    with torch.device(args.device):
        network, compute_loss = build(args.stored_steps)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0, fused=True)

    def train(updates: int) -> None:
        for _ in range(updates):
            optimizer.zero_grad()
            last_loss = compute_loss()
            last_loss.backward()
            if max_grad_norm:
                nn.utils.clip_grad_norm_(network.parameters(), max_grad_norm)
            optimizer.step()
        # Waits for the device.
        last_loss.item()

    serve_measurements(train, 5)


if __name__ == "__main__":
    main()
