"""Times Stable-Baselines3's PPO with the hyperparameters of RL Baselines3 Zoo, and prints one JSON line.

ppo_baseline.py ENV [--threads N] [--vector dummy|subprocess] [--seconds S]
ppo_baseline.py --find-game
"""

import argparse
import json
import time
from typing import Any

from freshet.env_factory import create_env


def find_game() -> dict[str, Any]:
    """Returns Pong or, if the installed `ale-py` lacks its ROM, Tetris, which every build includes."""
    try:
        name, env = "ALE/Pong-v5", create_env("ALE/Pong-v5")
    except (OSError, RuntimeError):
        name, env = "ALE/Tetris-v5", create_env("ALE/Tetris-v5")
    return {"env": name, "action_count": int(env.action_space.n)}


def measure_step_rate(name: str, thread_count: int, vector_type: str, seconds: float) -> dict[str, Any]:
    """Uses the settings of `examples/pong-ppo.yaml` or `examples/lunar-lander-ppo.yaml`."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import SubprocVecEnv

    torch.set_num_threads(thread_count)
    # With fork, the subprocesses do not import PyTorch again.
    options: dict[str, Any] = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    options = options if vector_type == "subprocess" else {}
    if name.startswith("ALE/"):
        model = PPO(
            "CnnPolicy", make_vec_env(lambda: create_env(name), 8, 0, **options), n_steps=128,
            batch_size=256, n_epochs=4, learning_rate=2.5e-4, clip_range=0.1, ent_coef=0.01, device="cpu",
        )  # fmt: skip
    else:
        model = PPO(
            "MlpPolicy", make_vec_env(name, 16, 0, **options), n_steps=1024, batch_size=64, n_epochs=4,
            gamma=0.999, gae_lambda=0.98, ent_coef=0.01, device="cpu",
        )  # fmt: skip
    # Each call collects one rollout and trains on it.
    model.learn(1)
    start_steps, start_time = model.num_timesteps, time.perf_counter()
    while time.perf_counter() - start_time < seconds:
        model.learn(1, reset_num_timesteps=False)
    return {"steps_per_second": (model.num_timesteps - start_steps) / (time.perf_counter() - start_time)}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("env", nargs="?")
    parser.add_argument("--find-game", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--vector", choices=["dummy", "subprocess"], default="dummy")
    parser.add_argument("--seconds", type=float, default=12)
    args = parser.parse_args()
    print(
        json.dumps(
            find_game()
            if args.find_game
            else measure_step_rate(args.env, args.threads, args.vector, args.seconds)
        )
    )


if __name__ == "__main__":
    main()
