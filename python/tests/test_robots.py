import csv
import json
import os
import runpy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from environments import RobotArm
from helpers import (
    GOLDEN_MODULE,
    PROJECT_ROOT,
    await_stderr,
    run_command,
    start_command,
)

import freshet


def write_config(directory):
    with freshet.Recorder(directory / "demonstrations.avro", env := RobotArm()) as recorder:
        observation, _ = env.reset()
        recorder.add(observation, {"move": [0, 1], "grip": -1}, 1, observation, True, False)
    network = f"{{hidden: [8], module: {{file: {GOLDEN_MODULE}, features: 5}}}}"
    file = directory / "arm.yaml"
    file.write_text(
        "policy: arm\nenv: environments:RobotArm\ndemonstrations: [demonstrations.avro]\n"
        "replay: {min_size: 10, samples_per_insert: 8}\n"
        f"algorithm: {{name: sac, batch_size: 8, network: {network}}}"
    )
    return file


def assert_arm_steps(steps, actor_step_count):
    assert steps[0]["demonstration"] and steps[0]["action"] == {"grip": 0, "move": [0, 1]}
    assert len(steps) == 1 + actor_step_count
    for step in steps[1:]:
        [pixel], [next_pixel] = set(step["obs"]["camera"]), set(step["next_obs"]["camera"])
        assert next_pixel == pixel + 80
        assert step.get("intervention", False) == (pixel == 80)
        assert (step["action"] == {"grip": 2, "move": [0.5, -1]}) == (pixel == 80)


def test_planner_example_leads_chunked_policy_through_door(tmp_path):
    examples = PROJECT_ROOT / "examples"
    environment = os.environ | {"PYTHONPATH": str(PROJECT_ROOT / "python")}
    subprocess.run([sys.executable, examples / "planner.py", tmp_path], check=True, env=environment)
    run_command(
        *(
            "replay",
            examples / "planner.yaml",
            "--from",
            tmp_path / "planner.avro",
            "--out",
            tmp_path / "run",
        ),
        *("--set", f"algorithm.network.module.file={tmp_path / 'planner.pt'}"),
    )

    policy = freshet.Policy.load(tmp_path / "run/policy.safetensors")
    make_env = runpy.run_path(str(examples / "planner.py"))["TwoRooms"]
    assert freshet.evaluate(policy, make_env, episodes=20).mean_return >= 0.9


def test_trains_with_torchscript_module_hybrid_actions_and_interventions(training, tmp_path):
    file = write_config(tmp_path)
    summary = run_command("train", file, "--out", training.output_directory, "--set", "stop.env_steps=90")

    assert (summary["intervention_steps"], summary["intervention_rate"]) == (30, pytest.approx(1 / 3))
    assert_arm_steps(training.export_steps(), 90)
    (tmp_path / "demonstrations.avro").unlink()
    run_directory = training.output_directory
    saved_config = run_directory / "config.yaml"
    assert str(run_directory / "module.pt") in saved_config.read_text()
    resumed = run_command("train", saved_config, "--out", run_directory, "--set", "stop.env_steps=99")
    assert resumed["demonstration_steps"] == 1
    replayed = run_command("replay", saved_config, "--from", run_directory, "--out", tmp_path / "replayed")
    assert replayed["reproduced"]

    def record_episode(file):
        run_command(
            "evaluate", run_directory, "--env", "environments:RobotArm", "--episodes", 1, "--record", file
        )
        return file.read_text().splitlines()

    first_step = json.loads(record_episode(tmp_path / "episode.jsonl")[0])
    move = freshet.Policy.load(run_directory).act(RobotArm().reset()[0])["move"]
    assert move == pytest.approx(first_step["action"]["move"], abs=1e-5)
    rows = csv.DictReader(record_episode(tmp_path / "episode.csv"))
    assert [row["intervention"] in ("1", "true") for row in rows] == [False, True, False]


@pytest.mark.parametrize("stochastic_layer", [torch.nn.Dropout(0.5), torch.nn.BatchNorm2d(3)])
def test_rejects_module_traced_in_training_mode(tmp_path, stochastic_layer):
    module = torch.nn.Sequential(stochastic_layer, torch.nn.Flatten(), torch.nn.Linear(48, 5))
    torch.jit.save(torch.jit.trace(module, torch.rand(2, 3, 4, 4), check_trace=False), tmp_path / "net.pt")
    (tmp_path / "config.yaml").write_text(
        "policy: p\nobservation: {shape: [4, 4, 3], dtype: uint8}\naction: {discrete: 2}\n"
        "algorithm: {name: dqn, network: {module: {file: net.pt, features: 5}}}"
    )
    train = start_command("train", tmp_path / "config.yaml", "--out", tmp_path / "run")
    assert "trace module.eval()" in await_stderr(train)


def test_python_actors_send_same_steps_as_built_in_actors(training, tmp_path):
    training.start(config=write_config(tmp_path))
    with (
        pytest.raises(ValueError, match="pass its path as module="),
        freshet.Actor(training.servers, "arm") as actor,
    ):
        actor.act(RobotArm().reset()[0])
    with freshet.Client(training.servers, "arm", module=GOLDEN_MODULE) as client:
        with freshet.ActorWrapper(RobotArm(), freshet.Actor(client)) as env:
            for _ in range(10):
                env.reset()
                for _ in range(3):
                    env.step(env.act())
        envs = gymnasium.vector.SyncVectorEnv([RobotArm] * 2)
        with freshet.VectorActor(envs, client) as actor:
            observations, _ = envs.reset()
            for _ in range(20):
                observations, rewards, terminations, truncations, infos = envs.step(actor.act(observations))
                actor.observe(rewards, observations, terminations, truncations, infos)
    training.process.terminate()

    assert training.await_summary()["intervention_steps"] == 20
    assert_arm_steps(training.export_steps(), 60)


def test_success_reward_uses_classifier_trained_on_labeled_frames(tmp_path):
    rng = np.random.default_rng(0)
    with freshet.Recorder(tmp_path / "frames.avro") as recorder:
        for success in rng.random(300) < 0.2:
            frame = (
                rng.integers(140, 180, (8, 10, 3)) if success else rng.integers(0, 100) + np.zeros((8, 10, 3))
            )
            recorder.label({"camera": frame.astype(np.uint8)}, success)
    run_command(
        *("replay", PROJECT_ROOT / "examples/success.yaml"),
        *("--from", tmp_path / "frames.avro", "--out", tmp_path / "run"),
        *("--set", "observation.camera.shape=[8, 10, 3]", "--set", "replay.extra_updates=300"),
    )

    env = freshet.SuccessReward(RobotArm(), tmp_path / "run")
    env.reset()
    assert [env.step({"move": np.zeros(2, np.float32), "grip": 0})[1:3] for _ in range(2)] == [
        (0, False),
        (1, True),
    ]
