"""The `freshet` command with Python environments that hang, diverge, raise or mask their actions."""

import json
import os
import subprocess
import time

import gymnasium
import numpy as np
import pytest
from environments import MaskedCounter
from helpers import await_result, await_stderr, run_command, start_command

import freshet


class Unreliable(gymnasium.Env):
    """Returns a NaN observation at step 5, and hangs at step 50. Records each construction."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pid_file):
        self.step_count = 0
        with open(pid_file, "a") as file:
            print(os.getpid(), file=file)

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.step_count += 1
        if self.step_count == 50:
            time.sleep(600)
        return np.full(2, np.nan if self.step_count == 5 else 0, np.float32), 0.0, False, False, {}


class RaisingCounter(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(MaskedCounter())

    def step(self, action):
        np.linalg.inv(np.zeros((2, 2)))


def write_config(directory, **keys):
    algorithm = {"name": "dqn", "network": {"hidden": [16]}, "epsilon": {"updates": 300}}
    file = directory / "config.yaml"
    file.write_text(json.dumps({"policy": "p", "algorithm": algorithm, **keys}))
    return file


def test_reports_hung_actor_and_stops_with_results(tmp_path):
    pid_file = tmp_path / "pids"
    config = write_config(tmp_path, env=f"{__name__}:Unreliable", env_args={"pid_file": str(pid_file)})
    train = start_command("train", config, "--out", tmp_path / "run")
    try:
        warning = next(line for line in train.stderr if "may be stuck" in line)
        train.terminate()
        summary = await_result(train)
    finally:
        train.kill()

    assert "actor-" in warning and "step" in warning
    assert summary["ledger"]["received"] == 49
    assert 1 <= summary["ledger"]["invalid"] <= 5
    assert (tmp_path / "run/policy.safetensors").exists()
    # The actor's process, and the evaluator's if it started before the timeout.
    pids = pid_file.read_text().split()
    assert len(pids) in (1, 2)
    assert subprocess.run(["ps", "-p", ",".join(pids)], capture_output=True, check=False).returncode == 1


def test_trains_and_evaluates_with_masks_offsets_and_raw_returns(tmp_path):
    env = "environments:create_scaled_counter"
    run = tmp_path / "run"
    summary = run_command("train", write_config(tmp_path, env=env, stop={"env_steps": 600}), "--out", run)
    assert summary["ledger"]["invalid"] == 0
    # The scaled returns would be multiples of 100.
    assert 0 < summary["mean_return"] <= 3

    policy = freshet.Policy.load(run / "policy.safetensors")
    assert policy.act(5, action_mask=[1, 0, 0, 0, 0]) == -1
    with pytest.raises(ValueError, match="obs"):
        policy.act(0)

    recording = tmp_path / "steps.csv"
    result = run_command("evaluate", run, "--env", env, "--explore", "--episodes", 20, "--record", recording)
    assert 0 < result["mean_return"] <= 3
    assert recording.read_text().splitlines()[0].endswith(",allowed,next_allowed")

    stderr = await_stderr(start_command("evaluate", run, "--env", f"{__name__}:RaisingCounter"))
    assert "Traceback (most recent call last):\n" in stderr and "np.linalg.inv(np.zeros((2, 2)))" in stderr


def test_actors_ignore_masks_if_the_learner_does(tmp_path):
    config = write_config(tmp_path, env="environments:MaskedCounter", stop={"env_steps": 600})
    train = start_command("train", config, "--out", tmp_path / "run", "--set", "algorithm.action_masks=false")
    assert "is masked" in await_stderr(train)


@pytest.mark.parametrize(
    "keys",
    [
        {"env": "environments:create_vector_counter", "env_args": {"mode": "SameStep"}},
        {"env": "environments:create_scaled_counter", "actors": {"envs": 3}},
    ],
)
def test_vector_steps_stop_at_the_exact_step_count(tmp_path, keys):
    config = write_config(tmp_path, stop={"env_steps": 200}, **keys)
    summary = run_command("train", config, "--out", tmp_path / "run")
    assert summary["ledger"]["received"] == summary["ledger"]["admitted"] == 200
    assert 0 < summary["mean_return"] <= 3
    assert summary["evaluation"]["episodes"] == 10
