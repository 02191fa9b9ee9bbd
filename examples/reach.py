"""A reaching task whose target is visible only in the camera image. A scripted expert simulates the operator.

To record demonstrations: python examples/reach.py reach.avro [EPISODES] [SEED]
"""

import sys
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

IMAGE_SIZE = 32
SPEED = 0.15
SUCCESS_RADIUS = 0.15
MAX_EPISODE_STEPS = 40


class Reach(gymnasium.Env[dict[str, Any], NDArray[np.float32]]):
    """The reward is 1 when the hand reaches the target, and 0 otherwise."""

    observation_space = spaces.Dict(
        {"camera": spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8), "hand": spaces.Box(-1, 1, (2,))}
    )
    action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self.step_count = 0
        self.hand = self.target = self.np_random.uniform(-0.8, 0.8, 2)
        while self.get_distance() < 0.6:
            self.hand = self.np_random.uniform(-1, 1, 2)
        return self.get_observation(), {}

    def step(self, action: NDArray[np.float32]) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        self.step_count += 1
        self.hand = np.clip(self.hand + SPEED * action, -1, 1)
        arrived = self.get_distance() < SUCCESS_RADIUS
        return self.get_observation(), float(arrived), arrived, self.step_count == MAX_EPISODE_STEPS, {}

    def get_distance(self) -> float:
        return float(np.linalg.norm(self.target - self.hand))

    def get_observation(self) -> dict[str, Any]:
        camera = np.zeros((IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
        axis = np.linspace(-1.15, 1.15, IMAGE_SIZE)
        for channel, (x, y) in enumerate((self.hand, self.target)):
            camera[..., channel] = 255 * (np.hypot(axis - x, axis[:, None] - y) < SUCCESS_RADIUS)
        return {"camera": camera, "hand": self.hand.astype(np.float32)}

    def sample_expert_action(self) -> NDArray[np.float32]:
        """Returns the direction of the target, with Gaussian noise."""
        direction = (self.target - self.hand) / self.get_distance()
        action: NDArray[np.float32] = np.clip(direction + self.np_random.normal(0, 0.2, 2), -1, 1).astype(
            np.float32
        )
        return action


class Helped(Reach):
    """Adds interventions: after five steps without progress, the expert acts for three steps."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        initial = super().reset(seed=seed)
        self.min_distance, self.stalled_steps, self.expert_steps_left = self.get_distance(), 0, 0
        return initial

    def step(self, action: NDArray[np.float32]) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if self.stalled_steps == 5:
            self.stalled_steps, self.expert_steps_left = 0, 3
        info = {"intervene_action": self.sample_expert_action()} if self.expert_steps_left else {}
        observation, reward, terminated, truncated, _ = super().step(info.get("intervene_action", action))
        improved = self.get_distance() < self.min_distance
        self.stalled_steps = 0 if improved or self.expert_steps_left else self.stalled_steps + 1
        self.expert_steps_left = max(0, self.expert_steps_left - 1)
        self.min_distance = min(self.min_distance, self.get_distance())
        return observation, reward, terminated, truncated, info


def record_demonstrations(file: str, episodes: int = 20, seed: int = 0) -> None:
    import freshet

    env = Reach()
    with freshet.Recorder(file, env) as recorder:
        for episode in range(episodes):
            observation, ended = env.reset(seed=None if episode else seed)[0], False
            while not ended:
                action = env.sample_expert_action()
                next_observation, reward, terminated, truncated, _ = env.step(action)
                recorder.add(observation, action, reward, next_observation, terminated, truncated)
                observation, ended = next_observation, terminated or truncated


if __name__ == "__main__":
    record_demonstrations(sys.argv[1], *map(int, sys.argv[2:]))
