import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import (
    PROJECT_ROOT,
    await_stderr,
    run_command,
    start_command,
    wait_until,
)

import freshet


def write_config(directory, env, arguments="{}", stop="{env_steps: 3000}"):
    file = directory / "config.yaml"
    file.write_text(
        f"policy: p\nenv: {env}\nenv_args: {arguments}\nactors: {{count: 2}}\nstop: {stop}\n"
        "algorithm: {name: dqn, network: {hidden: [16]}, epsilon: {updates: 500}}"
    )
    return file


def any_alive(pids):
    states = [
        subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, check=False) for pid in pids
    ]
    return any(state.stdout.strip() and not state.stdout.startswith(b"Z") for state in states)


def test_trains_and_evaluates_user_defined_environment(tmp_path):
    file = write_config(tmp_path, "environments:MatchCue", f"{{reward: 3, pid_file: {tmp_path / 'pids'}}}")
    summary = run_command("train", file, "--out", tmp_path / "run")
    assert summary["mean_return"] > 2
    assert summary["evaluation"] == {
        "version": summary["version"],
        "episodes": 10,
        "mean_return": 3,
        "success_rate": 1,
    }
    metrics = summary["metrics"]
    assert set(metrics) == {"episode_length", "gradient_norm", "info/is_success", "q_value"}
    assert metrics["episode_length"] == 1 and 0.7 < metrics["info/is_success"] <= 1
    assert set(summary["losses"]) == {"q"}
    pids = (tmp_path / "pids").read_text().split()
    # Two actors and the evaluator.
    assert len(pids) == 3 and not any_alive(pids)

    def evaluate(factory, arguments):
        return run_command(
            "evaluate", tmp_path / "run", "--env", f"environments:{factory}", "--env-args", arguments
        )

    assert evaluate("MatchCue", "{reward: 2}")["mean_return"] == 2
    child_pid_file = tmp_path / "child-pids"
    evaluate("create_with_child_process", f"{{pid_file: {child_pid_file}}}")
    wait_until(lambda: not any_alive(child_pid_file.read_text().split()))


def test_environment_processes_exit_when_command_is_killed(tmp_path):
    pid_file = tmp_path / "pids"
    config = write_config(tmp_path, "environments:MatchCue", f"{{pid_file: {pid_file}}}", "{}")
    train = start_command("train", config, "--out", tmp_path / "run")
    try:
        wait_until(lambda: pid_file.exists() and len(pid_file.read_text().split()) == 2)
        assert any_alive(pid_file.read_text().split())
    finally:
        train.kill()
    wait_until(lambda: not any_alive(pid_file.read_text().split()))


@pytest.mark.parametrize(
    ("env", "arguments", "exit_code", "message"),
    [
        ("CartPol-v1", "{}", 2, "Did you mean: `CartPole`?"),
        ("absent:make", "{}", 2, "No module named 'absent'"),
        ("environments:MatchCue", "{rewrad: 1}", 2, "unexpected keyword argument 'rewrad'"),
    ],
)
def test_environment_error_is_reported_without_stack_trace(tmp_path, env, arguments, exit_code, message):
    train = start_command("train", write_config(tmp_path, env, arguments), "--out", tmp_path / "run")
    stderr = await_stderr(train)
    assert train.returncode == exit_code
    assert message in stderr and "Traceback" not in stderr and "\tat " not in stderr


def test_missing_package_error_includes_install_command(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "empty-venv"], check=True)
    python = tmp_path / "empty-venv/bin/python"
    train = start_command("train", write_config(tmp_path, "LunarLander-v3"), FRESHET_PYTHON=str(python))
    assert f"install it with: {python} -m pip install gymnasium" in await_stderr(train)


def test_behavior_cloning_learns_from_recording(tmp_path):
    env, file = gymnasium.make("CartPole-v1"), tmp_path / "demos.avro"
    with freshet.Recorder(file) as recorder:
        for seed in range(8):
            observation, ended = env.reset(seed=seed)[0], False
            while not ended:
                action = int(np.dot(observation, [0.1, 0.5, 5, 1]) > 0)
                next_observation, reward, terminated, truncated, _ = env.step(action)
                recorder.add(observation, action, reward, next_observation, terminated, truncated)
                observation, ended = next_observation, terminated or truncated
        with pytest.raises(ValueError, match="reward contains NaN or infinity"):
            recorder.add(observation, 0, np.nan, observation, False, False)
    with pytest.raises(FileExistsError):
        freshet.Recorder(file)
    summary = run_command(
        "replay", PROJECT_ROOT / "examples/cartpole-bc.yaml", "--from", file, "--out", tmp_path / "run"
    )
    assert summary["ledger"]["admitted"] == 4000
    evaluation = run_command("evaluate", tmp_path / "run", "--env", "CartPole-v1", "--episodes", 10)
    assert evaluation["mean_return"] > 400


def list_schema_files(directory):
    return {file.relative_to(directory) for file in directory.rglob("*.avsc")}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_works_outside_checkout(tmp_path, source):
    def run_pip(*arguments):
        offline_options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
        subprocess.run([sys.executable, "-m", "pip", *arguments, *offline_options], check=True)

    requirement = f"git+{PROJECT_ROOT.as_uri()}#subdirectory=python"
    if source == "wheel":
        run_pip("wheel", PROJECT_ROOT / "python", "--wheel-dir", tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    run_pip("install", requirement, "--target", tmp_path / "site")
    script = "import freshet; freshet.Actor; freshet.Recorder('a.avro').close(); print(freshet.__file__)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    module_path = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert Path(module_path.strip()).is_relative_to(tmp_path)
    installed_schemas = list_schema_files(tmp_path / "site/freshet/avro")
    assert Path("released/v1/chunk.avsc") in installed_schemas
    if source == "wheel":
        assert installed_schemas == list_schema_files(PROJECT_ROOT / "schemas/src/main/avro")
