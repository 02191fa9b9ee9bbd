"""Tests `freshet.train`, `train_offline` and `evaluate` with the real command."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
from browsers import start_browser
from environments import MatchCue
from helpers import COMMAND_TIMEOUT_SECONDS, GOLDEN_DIRECTORY, PROJECT_ROOT, run_command, wait_until

import freshet
from freshet.command import find_command
from freshet.env_transfer import create_caller_env, export_env

CONFIG = {
    "policy": "p",
    "algorithm": {"name": "dqn", "network": {"hidden": [8]}, "learning_rate": 1e-5},
    "replay": {"min_size": np.int64(64)},
    "evaluation": {"episodes": 2, "max_steps": 30},
}

# It has no `__main__` guard, imports a module in its own directory, and its episodes never end.
SCRIPT = f"""
import os, sys, time
import gymnasium, numpy as np
import freshet
from rewards import STEP_REWARD

class Endless(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        with open("pids", "a") as file:
            print(os.getpid(), os.getppid(), file=file)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {{}}

    def step(self, action):
        return np.zeros(1, np.float32), STEP_REWARD, False, False, {{}}

def report_progress(progress):
    if sys.argv[1] == "fork" and progress.updates and not os.path.exists("training") and os.fork() == 0:
        time.sleep(600)
    if progress.updates:
        open("training", "w").close()
    return sys.argv[1] != "stop" or progress.env_steps < int(sys.argv[2])

run = freshet.train({CONFIG!r}, env=Endless, output_directory="run", callback=report_progress)
print(freshet.evaluate(run, episodes=2).returns)
"""


@pytest.fixture(autouse=True)
def use_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FRESHET_HOME", str(PROJECT_ROOT))
    monkeypatch.setenv("FRESHET_JAVA_OPTS", "-XX:TieredStopAtLevel=1")


@contextlib.contextmanager
def run_script(*arguments):
    Path("source").mkdir(exist_ok=True)
    Path("source/rewards.py").write_text("STEP_REWARD = 2\n")
    Path("source/script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, "source/script.py", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(PROJECT_ROOT / "python")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as script:
        try:
            yield script
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)


def await_training(script):
    wait_until(lambda: Path("training").exists() or script.poll() is not None)
    assert script.poll() is None, script.stderr.read()


def has_running_process():
    pids = ",".join(Path("pids").read_text().split())
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True, check=False)
    return any(not state.startswith("Z") for state in states.stdout.split())


def read_summary():
    return json.loads(Path("run/summary.json").read_text())


def test_interrupt_saves_run_and_script_resumes_it():
    with run_script("wait") as script:
        await_training(script)
        os.killpg(script.pid, signal.SIGINT)
        assert script.communicate(timeout=COMMAND_TIMEOUT_SECONDS)[1].rstrip().endswith("KeyboardInterrupt")
    assert not has_running_process()
    saved_steps = read_summary()["env_steps"]
    assert saved_steps >= 64

    with run_script("stop", saved_steps + 200) as script:
        stdout, stderr = script.communicate(timeout=COMMAND_TIMEOUT_SECONDS)
    assert stdout == "[60.0, 60.0]\n", stderr
    assert "2 of 2 episodes reached the limit of 30 steps" in stderr
    assert " steps/s" in stderr
    assert read_summary()["env_steps"] >= saved_steps + 200
    assert read_summary()["best_evaluation"]["mean_return"] == 60

    with pytest.raises(freshet.InputError, match="not stored in the run directory"):
        freshet.evaluate("run")


def test_no_process_outlives_killed_script_that_has_forked():
    with run_script("fork") as script:
        await_training(script)
        assert has_running_process()
        script.kill()
        wait_until(lambda: not has_running_process())


def test_records_video_for_report_and_stops_offline_run():
    config = CONFIG | {"env": "CartPole-v1", "time_limit": 7, "frame_stack": 2, "stop": {"env_steps": 300}}
    reports = []
    run = freshet.train(config, output_directory="run", callback=reports.append, progress_bar=False)
    assert run.summary == read_summary()
    assert (reports[-1].env_steps, reports[-1].total_env_steps) == (run.summary["env_steps"], 300)

    result = freshet.evaluate(
        run.policy, lambda: gymnasium.make("CartPole-v1"), episodes=3, video="policy.mp4", video_episodes=2
    )
    assert (result.mean_return, result.lengths) == (7, [7, 7, 7])
    _, *frames = imageio_ffmpeg.read_frames("policy.mp4")
    assert len(frames) == 2 * 8
    assert frames[0] != frames[7]
    with start_browser() as browser:
        browser.driver.get((run.output_directory / "report.html").as_uri())
        browser.await_text("#videos figcaption", f"version {run.policy.version}$")
        wait_until(lambda: browser.execute_script("return document.querySelector('video').videoWidth") == 600)

    assert (
        run_command("evaluate", run.output_directory, "--video", Path("id.mp4").absolute())["mean_return"]
        == 7
    )
    assert imageio_ffmpeg.count_frames_and_secs("id.mp4")[0] == 8

    recording = freshet.evaluate("run", episodes=50, options=["--record", "steps.csv"])
    offline = freshet.train_offline(
        config,
        "steps.csv",
        output_directory="offline",
        overrides={"replay.extra_updates": 10**9},
        callback=lambda progress: progress.updates < 500,
    )
    assert offline.summary["env_steps"] == sum(recording.lengths)
    assert 500 <= offline.summary["updates"] < 10**9
    assert offline.policy.version >= 500


def test_trains_offline_with_spaces_of_dataset(tmp_path):
    path = tmp_path / "steps.npz"
    np.savez_compressed(path, observations=np.zeros((100, 3)), actions=np.arange(100) % 2)
    replay = {"min_size": 1, "samples_per_insert": 0, "extra_updates": 5}
    config = {"policy": "p", "algorithm": {"name": "dqn"}, "replay": replay}

    with pytest.raises(freshet.InputError, match="has no rewards, which dqn needs"):
        freshet.train_offline(config, path, output_directory=tmp_path / "dqn")
    run = freshet.train_offline(
        config, path, output_directory=tmp_path / "bc", overrides={"algorithm.name": "bc"}
    )
    assert run.summary["env_steps"] == 100
    assert run.policy.act(np.zeros(3)) in (0, 1)


def test_raises_traceback_of_failing_environment():
    with pytest.raises(freshet.CommandError, match=r'(?s)environments.py", line \d+, in step.*step failure'):
        freshet.train(CONFIG, lambda: MatchCue(fail=True))


def test_rejects_invalid_input():
    with pytest.raises(ValueError, match='^config: unknown key "gama"'):
        freshet.train(CONFIG | {"algorithm": {"name": "dqn", "gama": 0.9}}, "CartPole-v1")
    with pytest.raises(freshet.InputError, match="--env is required"):
        freshet.evaluate(GOLDEN_DIRECTORY / "dqn.safetensors")
    with pytest.raises(TypeError, match="function or class that creates the environment"):
        freshet.train(CONFIG, MatchCue())


def test_exports_env_by_name_unless_only_this_process_knows_it(tmp_path, monkeypatch):
    assert export_env("CartPole-v1", tmp_path) == ("CartPole-v1", {})
    assert export_env(MatchCue, tmp_path) == ("environments:MatchCue", {})

    entry_point = gymnasium.spec("CartPole-v1").entry_point
    spec = gymnasium.envs.registration.EnvSpec("ShortPole-v0", entry_point, max_episode_steps=3)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    [variable] = export_env(spec.id, tmp_path)[1].items()
    monkeypatch.setenv(*variable)
    monkeypatch.delitem(gymnasium.registry, spec.id)
    assert create_caller_env().spec.max_episode_steps == 3


def test_finds_command_in_home_then_path_then_checkout(tmp_path, monkeypatch):
    for launcher in tmp_path / "home/bin/freshet", tmp_path / "path/freshet":
        launcher.parent.mkdir(parents=True)
        launcher.touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("FRESHET_HOME", str(tmp_path))
    with pytest.raises(freshet.CommandError, match="FRESHET_HOME=.* has no executable"):
        find_command()
    monkeypatch.setenv("FRESHET_HOME", str(tmp_path / "home"))
    assert find_command() == tmp_path / "home/bin/freshet"
    monkeypatch.delenv("FRESHET_HOME")
    assert find_command() == tmp_path / "path/freshet"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_command() == PROJECT_ROOT.resolve() / "freshet"
