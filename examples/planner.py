"""A frozen planner module that feeds subgoals to a cloned policy with action chunks.

The demonstrations never cross the wall. The policy learns only to move toward a subgoal, and the
planner leads it through the door. To write planner.pt and planner.avro: python examples/planner.py [DIRECTORY]
"""

import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

SPEED = 0.03
DOOR_HALF_WIDTH = 0.15
SUCCESS_RADIUS = 0.1
MAX_EPISODE_STEPS = 200


class TwoRooms(gymnasium.Env[dict[str, Any], NDArray[np.float32]]):
    """A wall at x = 0 has a door at a random height. The reward is 1 at the goal, and 0 elsewhere."""

    observation_space = spaces.Dict(
        {
            "door": spaces.Box(-1, 1, (1,)),
            "goal": spaces.Box(-1, 1, (2,)),
            "position": spaces.Box(-1, 1, (2,)),
        }
    )
    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, same_room: bool = False) -> None:
        self.same_room = same_room

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self.step_count = 0
        self.door = self.np_random.uniform(-0.8, 0.8, 1)
        self.position, self.goal = self.np_random.uniform([0.1, -0.9], [0.9, 0.9], (2, 2))
        side = self.np_random.choice([-1, 1])
        self.position[0] *= side
        self.goal[0] *= side if self.same_room else -side
        return self.get_observation(), {}

    def step(self, action: NDArray[np.float32]) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        self.step_count += 1
        target = np.clip(self.position + SPEED * action, -1, 1)
        if target[0] * self.position[0] > 0 or abs(target[1] - self.door[0]) < DOOR_HALF_WIDTH:
            self.position = target
        arrived = bool(np.linalg.norm(self.goal - self.position) < SUCCESS_RADIUS)
        return self.get_observation(), float(arrived), arrived, self.step_count == MAX_EPISODE_STEPS, {}

    def get_observation(self) -> dict[str, Any]:
        parts = {"door": self.door, "goal": self.goal, "position": self.position}
        return {name: value.astype(np.float32) for name, value in parts.items()}


class Planner(nn.Module):
    """Returns the next subgoal. A pretrained network could take the place of this geometry."""

    def __init__(self) -> None:
        super().__init__()
        self.clearance = nn.Parameter(torch.tensor([0.1]))

    def forward(self, door: Tensor, goal: Tensor, position: Tensor) -> Tensor:
        goal_side = goal[:, :1].sign()
        is_aligned = (position[:, 1:] - door).abs() < self.clearance
        beside_door = torch.cat(
            [torch.where(is_aligned, goal_side, -goal_side) * 2 * self.clearance, door], 1
        )
        return torch.where(position[:, :1] * goal_side > self.clearance / 2, goal, beside_door)


class SubgoalEncoder(nn.Module):
    """Gives the policy the offset to the planner's subgoal, through a trained layer."""

    def __init__(self) -> None:
        super().__init__()
        self.planner = Planner()
        self.embedding = nn.Linear(2, 32)

    def forward(self, door: Tensor, goal: Tensor, position: Tensor) -> Tensor:
        return self.embedding(4 * (self.planner(door, goal, position) - position)).tanh()


def record_demonstrations(file: Path, episode_count: int = 200) -> None:
    import freshet

    env = TwoRooms(same_room=True)
    with freshet.Recorder(file, env) as recorder:
        for episode in range(episode_count):
            observation, ended = env.reset(seed=episode)[0], False
            while not ended:
                offset = env.goal - env.position
                action = (offset / np.linalg.norm(offset)).astype(np.float32)
                next_observation, reward, terminated, truncated, _ = env.step(action)
                recorder.add(observation, action, reward, next_observation, terminated, truncated)
                observation, ended = next_observation, terminated or truncated


if __name__ == "__main__":
    output_directory = Path(*sys.argv[1:2])
    torch.manual_seed(0)
    torch.jit.save(torch.jit.script(SubgoalEncoder()), output_directory / "planner.pt")
    record_demonstrations(output_directory / "planner.avro")
