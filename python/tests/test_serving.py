import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import (
    GOLDEN_DIRECTORY,
    GOLDEN_MODULE,
    GOLDEN_POLICY_NAMES,
    PROJECT_ROOT,
    load_golden_policy,
    load_golden_steps,
    run_server,
    unflatten,
)

import freshet


@pytest.mark.parametrize("name", GOLDEN_POLICY_NAMES)
def test_remote_policy_matches_local_policy(name):
    local, ensemble = load_golden_policy(name), freshet.Ensemble()
    steps = load_golden_steps(name)

    def flatten_action(action):
        return np.concatenate(local.spaces.action.to_arrays(action))

    with (
        run_server(GOLDEN_DIRECTORY / f"{name}.safetensors", "--module", GOLDEN_MODULE) as address,
        freshet.Policy.connect(address) as remote,
    ):
        assert remote.version == local.version
        for step in steps:
            observation = unflatten(local.spaces.observation, step["obs"])
            assert remote.outputs(observation) == pytest.approx(local.outputs(observation), abs=1e-5)
            assert flatten_action(ensemble.act(remote, observation)) == pytest.approx(
                step["action"], abs=1e-4
            )
            initial_state_action = flatten_action(freshet.Ensemble().act(local, observation))
            assert flatten_action(remote.decide(observation).action) == pytest.approx(
                initial_state_action, abs=1e-4
            )
        batch = np.array([step["obs"] for step in steps], np.float32)
        with ThreadPoolExecutor(4) as executor:
            assert np.stack(list(executor.map(remote.forward, batch))) == pytest.approx(
                local.forward(batch), abs=1e-5
            )
        assert remote.forward(batch) == pytest.approx(local.forward(batch), abs=1e-5)


def test_server_enforces_tls_and_token_and_rejects_invalid_request(tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    openssl_arguments = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=server -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [Path(sys.executable).with_name("openssl"), *openssl_arguments.split(), "-out", cert, "-keyout", key],
        check=True,
    )
    monkeypatch.setenv("FRESHET_SERVE_TOKEN", "correct-token")
    with run_server(GOLDEN_DIRECTORY / "dqn.safetensors", "--tls-cert", cert, "--tls-key", key) as address:
        with pytest.raises(freshet.ServerError, match="(?i)verif"):
            freshet.Policy.connect(f"tls://{address}")
        monkeypatch.setenv("FRESHET_SERVE_CA", str(cert))
        with freshet.Policy.connect(f"tls://{address}") as remote:
            with pytest.raises(ValueError, match="obs contains NaN"):
                remote.act([0, np.nan, 0])
            decision = remote.decide([0, 1, 0], greedy=False)
            assert np.exp(decision.log_prob) == pytest.approx(decision.probabilities[decision.action])
            assert decision.value == pytest.approx(load_golden_policy("dqn").outputs([0, 1, 0]).max())
        monkeypatch.setenv("FRESHET_SERVE_TOKEN", "incorrect-token")
        with pytest.raises(freshet.ServerError, match="needs its token"):
            freshet.Policy.connect(f"tls://{address}")


def test_vector_actor_trains_through_inference_server(training):
    training.start("--set", "stop.env_steps=1200", config=PROJECT_ROOT / "examples/cartpole-ppo.yaml")
    envs = gymnasium.make_vec("CartPole-v1", 4)
    with (
        run_server("--kafka", training.servers, "--policy", "cartpole-ppo") as address,
        freshet.VectorActor(envs, training.servers, "cartpole-ppo", inference=address) as actor,
        contextlib.suppress(freshet.RunEnded),
    ):
        observations, _ = envs.reset(seed=0)
        while True:
            observations, rewards, terminations, truncations, infos = envs.step(actor.act(observations))
            actor.observe(rewards, observations, terminations, truncations, infos)
    counters = training.await_summary()["ledger"]
    assert counters["admitted"] == counters["received"] >= 1200
    assert {step["version"] for step in training.export_steps()} >= {0, 1, 2, 3}
