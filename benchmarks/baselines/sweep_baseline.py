"""Runs a grid of learning rates and seeds in Stable-Baselines3, in single-threaded worker processes.

Every other hyperparameter is Stable-Baselines3's default, except that PPO collects its 2,048 steps from
eight environments. Each trial ends with ten greedy episodes. Prints one JSON line.
"""

import argparse
import itertools
import json
import multiprocessing

import numpy as np
import torch
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


def run_trial(algorithm: str, step_count: int, learning_rate: float, seed: int) -> float:
    torch.set_num_threads(1)
    model: BaseAlgorithm
    if algorithm == "ppo":
        model = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8), learning_rate, n_steps=256, seed=seed)
    elif algorithm == "dqn":
        model = DQN("MlpPolicy", "CartPole-v1", learning_rate, seed=seed)
    else:
        model = SAC("MlpPolicy", "Pendulum-v1", learning_rate, seed=seed)
    model.learn(step_count)
    env = model.get_env()
    assert env is not None
    return float(np.mean(evaluate_policy(model, env, 10)[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", choices=["ppo", "dqn", "sac"])
    parser.add_argument("steps", type=int)
    parser.add_argument("learning_rates")
    parser.add_argument("seeds")
    parser.add_argument("--threads", type=int, required=True, help="the number of worker processes")
    args = parser.parse_args()
    grid = itertools.product(map(float, args.learning_rates.split(",")), map(int, args.seeds.split(",")))
    # Forked workers share the imports, which take seconds.
    with multiprocessing.get_context("fork").Pool(args.threads) as pool:
        returns = pool.starmap(
            run_trial, [(args.algorithm, args.steps, *trial) for trial in grid], chunksize=1
        )
    print(json.dumps({"returns": returns}))


if __name__ == "__main__":
    main()
