"""Recommends one of eight items per visit. Clicks are delayed, and user preferences change halfway through.

./freshet train examples/recommend.yaml --port 9092
python examples/recommend.py localhost:9092
"""

import argparse
import heapq
import json
import random
import sys
import time
import uuid

import freshet

VISITORS = [(country, device) for country in ("brazil", "india", "norway") for device in ("phone", "laptop")]
ITEMS = range(8)
DECISIONS_PER_SECOND = 2000
MAX_CLICK_DELAY_SECONDS = 0.8


def sample_click_rates(rng: random.Random) -> dict[tuple[str, str], list[float]]:
    """Returns the click probability of each item, for each visitor type."""
    return {
        visitor: rng.sample([0.4, 0.25, 0.2, 0.1, 0.1, 0.05, 0.05, 0.02], len(ITEMS)) for visitor in VISITORS
    }


def simulate_traffic(
    decider: freshet.Decider, rewards: freshet.Rewards, seconds: int, rng: random.Random
) -> list[float]:
    """Returns the expected click rate of each second, as a fraction of the optimal rate."""
    click_rates, relative_rates = sample_click_rates(rng), []
    pending_clicks: list[tuple[float, str]] = []
    for second in range(2 * seconds):
        if second == seconds:
            click_rates = sample_click_rates(rng)
            print("user preferences have changed", file=sys.stderr)
        start, expected_clicks, optimal_clicks = time.monotonic(), 0.0, 0.0
        for index in range(DECISIONS_PER_SECOND):
            country, device = visitor = rng.choice(VISITORS)
            in_stock, visit_id = rng.sample(ITEMS, 7), str(uuid.uuid4())
            item = decider.decide(visit_id, {"country": country, "device": device}, in_stock)
            expected_clicks += click_rates[visitor][item]
            optimal_clicks += max(click_rates[visitor][candidate] for candidate in in_stock)
            if rng.random() < click_rates[visitor][item]:
                heapq.heappush(
                    pending_clicks, (time.monotonic() + rng.uniform(0, MAX_CLICK_DELAY_SECONDS), visit_id)
                )
            while pending_clicks and pending_clicks[0][0] < time.monotonic():
                rewards.reward(heapq.heappop(pending_clicks)[1], 1)
            time.sleep(max(0, start + index / DECISIONS_PER_SECOND - time.monotonic()))
        relative_rates.append(round(expected_clicks / optimal_clicks, 3))
        print(f"{second + 1:3} s: {relative_rates[-1]:.1%} of the optimal click rate", file=sys.stderr)
    return relative_rates


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kafka", help="bootstrap servers, as HOST:PORT")
    parser.add_argument("--seconds", type=int, default=45, help="duration of candidate of the two phases")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with (
        freshet.Decider(args.kafka, "recommend") as decider,
        freshet.Rewards(args.kafka, "recommend") as rewards,
    ):
        decider.client.await_policy()
        print(json.dumps(simulate_traffic(decider, rewards, args.seconds, random.Random(args.seed))))
