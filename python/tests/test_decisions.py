import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import (
    COMMAND_TIMEOUT_SECONDS,
    PROJECT_ROOT,
    run_command,
)

import freshet


def test_joins_concurrent_decisions_with_redelivered_rewards_from_two_clients(training, tmp_path):
    config = PROJECT_ROOT / "examples/recommend.yaml"
    training.start(
        "--set", "stop.env_steps=200", "--set", "join.grace=4s", "--set", "join.rewards=sum", config=config
    )
    features = {"country": "Österreich", "device": 7}
    with (
        freshet.Decider(training.servers, "recommend", startup_timeout=COMMAND_TIMEOUT_SECONDS) as decider,
        freshet.Rewards(training.servers, "recommend") as rewards,
    ):

        def decide_and_reward(decision_id):
            item = decider.decide(decision_id, features, [1, 4, 6])
            if item == 4:
                event_time = time.time()
                for _ in range(2):
                    rewards.reward(decision_id, 1.5, event_id="click")
                    decider.reward(decision_id, 0.5, time=event_time)
            return item

        with ThreadPoolExecutor(4) as executor:
            items = list(executor.map(decide_and_reward, range(200)))
        with pytest.raises(ValueError, match=r"allowed=\[8\]; expected one or more indices from 0 to 7"):
            decider.decide("x", features, [8])
        with pytest.raises(ValueError, match="value=nan; expected a finite"):
            rewards.reward("x", float("nan"))

    counters = training.await_summary()["ledger"]
    assert set(items) == {1, 4, 6}
    assert (counters["admitted"], counters["joined"], counters["pending"]) == (200, items.count(4), 0)
    steps = training.export_steps()
    assert {step["episode"]: (step["action"], step["reward"]) for step in steps} == {
        decision_id: (item, 2 * (item == 4)) for decision_id, item in enumerate(items)
    }
    assert np.exp([step["log_prob"] for step in steps]) == pytest.approx(1 / 3)
    estimate = run_command(
        "estimate", training.output_directory, "--config", config, "--from", training.output_directory
    )
    assert estimate["ips"]["value"] == pytest.approx(estimate["logging"]["value"])

    # Java hashes the same text to the same bucket.
    (tmp_path / "decisions.csv").write_text("country,device,item,click\nO\u0308sterreich ,7.0,0,1\n", "utf-8")
    resolved_config = (training.output_directory / "config.yaml").read_text()
    (tmp_path / "import.yaml").write_text(resolved_config + "columns: {action: item, reward: click}\n")
    run_command(
        "import",
        tmp_path / "decisions.csv",
        "--config",
        tmp_path / "import.yaml",
        "--out",
        training.output_directory,
    )
    assert {json.dumps(step["obs"]) for step in training.export_steps()} == {json.dumps(steps[0]["obs"])}
