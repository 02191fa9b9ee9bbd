import json

import numpy as np
import pytest
from helpers import COMMAND_TIMEOUT_SECONDS, PROJECT_ROOT, run_command, wait_until

import freshet

CONFIG = PROJECT_ROOT / "examples/catalog.yaml"
CONTEXT = {"country": "Österreich", "age": 30, "device": True}


def create_candidates(index):
    """Only the category at index 2 is ever clicked."""
    return [
        {"id": f"{index % 50}-{i}", "category": i, "brand": "b", "price": (index + i) % 7} for i in range(4)
    ]


def test_learns_rankings_under_canary_and_estimates_their_value(training):
    training.start(
        "--set",
        "join.grace=3s",
        "--set",
        "rollout={strategy: canary, traffic: 0.5, interval: 20}",
        config=CONFIG,
    )
    rankings = []
    with freshet.Decider(training.servers, "catalog", startup_timeout=COMMAND_TIMEOUT_SECONDS) as decider:

        def rank_until_promotion():
            for _ in range(10):
                index = len(rankings)
                rankings.append(decider.rank(index, CONTEXT, create_candidates(index), k=2))
                if 2 in rankings[-1].indices:
                    position = rankings[-1].indices.index(2)
                    decider.reward(index, 1, event_id="click", position=position)
            return decider.client.policy.version > 0

        wait_until(rank_until_promotion)
        candidates = create_candidates(0)
        with pytest.raises(ValueError, match="candidate 1: candidates/brand is missing"):
            decider.rank("x", CONTEXT, [candidates[0], candidates[1] | {"brand": None}])
        with pytest.raises(ValueError, match="candidate 0: candidates/price"):
            decider.rank("x", CONTEXT, [candidates[0] | {"price": float("nan")}])
        with pytest.raises(ValueError, match=r"call rank\(\)"):
            decider.decide("x", CONTEXT)
        stable = decider.client.policy
    training.process.terminate()
    training.process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)

    assert stable.rank(CONTEXT, candidates, k=9).indices[0] == 2
    assert (
        sum(
            ranking.version == 0 and ranking.probabilities == pytest.approx([1 / 4, 1 / 3])
            for ranking in rankings
        )
        > 100
    )
    directory = training.output_directory
    estimate = run_command("estimate", directory, "--config", CONFIG, "--from", directory, "--greedy")
    assert estimate["dr"]["low"] <= 1 <= estimate["dr"]["high"] + 1e-6
    assert estimate["logging"]["value"] < 0.9 < estimate["dr"]["value"]


def test_ranker_matches_java():
    """RankingGoldenTest checks the same file against Java."""
    directory = PROJECT_ROOT / "policy/src/test/resources/ranking"
    policy = freshet.Policy.load(directory / "policy.safetensors")
    for case in json.loads((directory / "cases.json").read_text()):
        greedy = policy.rank(case["context"], case["candidates"], k=3)
        assert (greedy.indices, greedy.scores) == (case["indices"], pytest.approx(case["scores"], abs=1e-6))
        for seed in range(20):
            sampled = policy.rank(case["context"], case["candidates"], random=np.random.default_rng(seed))
            assert sampled.probabilities == pytest.approx(
                [case["probabilities"][sampled.indices[0]]], abs=1e-5
            )
