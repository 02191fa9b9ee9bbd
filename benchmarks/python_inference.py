"""Prints the median remote and local `act` latency in microseconds: python_inference.py POLICY HOST:PORT."""

import json
import statistics
import sys
import timeit

import numpy as np

import freshet
from freshet.predictor import Predictor


def measure_latency(policy: Predictor) -> int:
    observation = np.random.default_rng(0).random(policy.spaces.observation.columns[0].size, np.float32)
    return round(
        statistics.median(timeit.repeat(lambda: policy.act(observation), number=1, repeat=5000)) * 1e6
    )


if __name__ == "__main__":
    with freshet.Policy.connect(sys.argv[2]) as remote:
        print(
            json.dumps(
                {
                    "remote": measure_latency(remote),
                    "local": measure_latency(freshet.Policy.load(sys.argv[1])),
                }
            )
        )
