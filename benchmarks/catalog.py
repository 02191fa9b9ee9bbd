"""Measures regret and ranking time on the catalog simulator, with delayed clicks. Prints one JSON line.

catalog.py SEED [SERVERS]

With SERVERS, it ranks through a job that runs examples/catalog.yaml. Without, it runs Vowpal Wabbit.
"""

import json
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from catalog_simulator import CatalogSimulator, Request

DECISION_COUNT = 100_000
REWARD_DELAY = 1_000
# The join closes a decision after two seconds, so this rate delays every reward by at least REWARD_DELAY.
DECISIONS_PER_SECOND = 500
# The best of 12 option sets that were tried.
VW_OPTIONS = "--cb_explore_adf --quiet -b 22 -q ui --squarecb --gamma_scale 500"

# Takes a decision's number and request. Returns the chosen index, the seconds that scoring took, and a
# function that receives the click.
Chooser = Callable[[int, Request], tuple[int, float, Callable[[int], None]]]


def create_freshet_chooser(servers: str) -> Chooser:
    import freshet

    decider = freshet.Decider(servers, "catalog")
    decider.client.await_policy()
    start_time = time.monotonic()

    def choose(number: int, request: Request) -> tuple[int, float, Callable[[int], None]]:
        time.sleep(max(0, start_time + number / DECISIONS_PER_SECOND - time.monotonic()))
        start = time.perf_counter()
        ranking = decider.rank(number, request.context, request.candidates)
        seconds = time.perf_counter() - start
        return ranking.indices[0], seconds, lambda click: decider.reward(number, 1) if click else None

    return choose


def format_vw_features(features: Mapping[str, Any]) -> str:
    return " ".join(
        f"{key}:{value}" if isinstance(value, float) else value for key, value in features.items()
    )


def create_vw_chooser(seed: int) -> Chooser:
    import vowpalwabbit

    model, rng = vowpalwabbit.Workspace(VW_OPTIONS), np.random.default_rng(seed + 2)
    pending: deque[list[str]] = deque()

    def choose(_: int, request: Request) -> tuple[int, float, Callable[[int], None]]:
        lines = [f"shared |u {format_vw_features(request.context)}"]
        lines += [f"|i {format_vw_features(item)}" for item in request.candidates]
        start = time.perf_counter()
        probabilities = np.array(model.predict(lines))
        seconds = time.perf_counter() - start
        index = int(rng.choice(len(probabilities), p=probabilities / probabilities.sum()))

        def receive_click(click: int) -> None:
            lines[1 + index] = f"0:{-click}:{probabilities[index]} {lines[1 + index]}"
            pending.append(lines)
            if len(pending) > REWARD_DELAY:
                model.learn(pending.popleft())

        return index, seconds, receive_click

    return choose


def main() -> None:
    seed = int(sys.argv[1])
    choose = create_freshet_chooser(sys.argv[2]) if sys.argv[2:] else create_vw_chooser(seed)
    simulator, rng = CatalogSimulator(seed, DECISION_COUNT // 2), np.random.default_rng(seed + 1)
    earned = best = 0.0
    durations = []
    for number in range(DECISION_COUNT):
        request = simulator.sample_request()
        index, seconds, receive_click = choose(number, request)
        receive_click(int(rng.random() < request.click_probabilities[index]))
        durations.append(seconds)
        earned += request.click_probabilities[index]
        best += request.click_probabilities.max()
    print(json.dumps({"regret": 1 - earned / best, "median_micros": 1e6 * statistics.median(durations)}))


if __name__ == "__main__":
    main()
