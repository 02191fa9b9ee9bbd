"""A fleet upgrades after its job, so the client of format version 1 must work against today's job."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from helpers import COMMAND_TIMEOUT_SECONDS, GOLDEN_DIRECTORY, PROJECT_ROOT, load_golden_steps, run_server


@pytest.fixture
def run_released_client(tmp_path):
    """Returns a function that runs a program with the released `freshet` package, and returns its stdout."""
    package_root = tmp_path / "released"
    shutil.unpack_archive(Path(__file__).parent / "released/client-v1.zip", package_root)

    def run_program(program):
        prelude = f"import freshet\nassert freshet.__file__.startswith({str(package_root)!r})\n"
        return subprocess.check_output(
            [sys.executable, "-c", prelude + textwrap.dedent(program)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(package_root)},
            timeout=COMMAND_TIMEOUT_SECONDS,
            text=True,
        )

    return run_program


def test_released_actor_follows_weights_credits_and_end_of_run(training, run_released_client):
    training.start("--set", "stop.env_steps=2000")
    step_count = run_released_client(f"""
        import contextlib, gymnasium

        env, step_count = gymnasium.make("CartPole-v1"), 0
        with contextlib.suppress(freshet.RunEnded), freshet.Actor("{training.servers}", "cartpole") as actor:
            obs, _ = env.reset()
            while True:
                obs, reward, terminated, truncated, _ = env.step(actor.act(obs))
                actor.observe(reward, obs, terminated, truncated)
                step_count += 1
                if terminated or truncated:
                    obs, _ = env.reset()
        print(step_count)
    """)

    counters = training.await_summary()["ledger"]
    assert 2000 <= counters["admitted"] == counters["received"] <= int(step_count)
    assert training.export_steps()[-1]["version"] > 0


def test_released_decisions_join_with_released_rewards(training, run_released_client):
    config = PROJECT_ROOT / "examples/recommend.yaml"
    training.start("--set", "stop.env_steps=20", "--set", "join.grace=4s", config=config)
    run_released_client(f"""
        with (
            freshet.Decider("{training.servers}", "recommend") as decider,
            freshet.Rewards("{training.servers}", "recommend") as rewards,
        ):
            for decision_id in range(20):
                decider.decide(decision_id, {{"country": "norway", "device": "phone"}})
                if decision_id < 5:
                    rewards.reward(decision_id, 1)
    """)

    counters = training.await_summary()["ledger"]
    assert (counters["admitted"], counters["joined"], counters["defaulted"]) == (20, 5, 15)


def test_released_client_calls_inference_server(run_released_client):
    step = load_golden_steps("dqn")[0]
    with run_server(GOLDEN_DIRECTORY / "dqn.safetensors") as address:
        outputs = run_released_client(f"""
            with freshet.Policy.connect("{address}") as remote:
                print(*remote.outputs({step["obs"]}))
        """)

    assert [float(output) for output in outputs.split()] == pytest.approx(step["outputs"], abs=1e-5)


def test_released_actor_connects_over_tls_with_copy_of_upgraded_properties(
    training, run_released_client, tmp_path, monkeypatch
):
    properties = tmp_path / "freshet/listen.properties"
    properties.parent.mkdir()
    properties.write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\n"
        "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
        'username="freshet" password="kept";\n'
    )
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    training.start("--listen", "localhost", "--set", "stop.env_steps=1")
    training.await_broker()
    assert "SASL_PLAINTEXT" not in properties.read_text()
    assert 'password="kept"' in properties.read_text()

    monkeypatch.setenv("FRESHET_KAFKA_CONFIG", str(shutil.copy(properties, tmp_path / "copy.properties")))
    run_released_client(f"""
        with freshet.Actor("{training.servers}", "cartpole") as actor:
            actor.act([0, 0, 0, 0])
            actor.observe(1, [0, 0, 0, 0], True, False)
    """)
    assert training.await_summary()["ledger"]["admitted"] == 1
