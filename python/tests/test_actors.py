import itertools
import os
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from helpers import (
    wait_until,
)

import freshet
from freshet.flow_control import ActorGroup


def test_actor_started_before_learner_trains_policy_and_ends_with_run(training):
    env, step_count = gymnasium.make("CartPole-v1"), 0
    with pytest.raises(freshet.RunEnded), freshet.Actor(training.servers, policy="cartpole", seed=0) as actor:
        training.start("--set", "stop.mean_return=100")
        observation, _ = env.reset(seed=0)
        while True:
            observation, reward, terminated, truncated, _ = env.step(actor.act(observation))
            actor.observe(reward, observation, terminated, truncated)
            step_count += 1
            if terminated or truncated:
                observation, _ = env.reset()
    summary = training.await_summary()
    assert summary["solved"]
    assert summary["ledger"] == {
        "received": step_count,
        "admitted": step_count,
        "stale": 0,
        "duplicate": 0,
        "invalid": 0,
    }
    assert freshet.Policy.load(training.output_directory).version == summary["version"]


class LoggedCartPole(gymnasium.Wrapper):
    """Appends each transition to `log`, inside any auto-reset wrapper."""

    def __init__(self, log):
        super().__init__(gymnasium.make("CartPole-v1", max_episode_steps=15))
        self.log = log

    def reset(self, **options):
        self.last_observation, info = self.env.reset(**options)
        return self.last_observation, info

    def step(self, action):
        observation, step_result = self.last_observation, self.env.step(action)
        self.last_observation = step_result[0]
        self.log.append(
            (observation.tolist(), int(action), self.last_observation.tolist(), *map(bool, step_result[2:4]))
        )
        # Only the values of an episode's last step may be reported.
        info = {"is_success": np.bool_(step_result[3]), "is_last": any(step_result[2:4]), "nan": np.nan}
        return *step_result[:4], info


def test_vector_actor_and_wrapper_send_exactly_the_executed_steps(training):
    training.start()
    log = []
    with freshet.Client(training.servers, "cartpole") as client:
        for mode in AutoresetMode:
            envs = gymnasium.vector.SyncVectorEnv([lambda: LoggedCartPole(log)] * 3, autoreset_mode=mode)
            with freshet.VectorActor(envs, client) as actor:
                observations, _ = envs.reset()
                for _ in range(100):
                    observations, rewards, terminations, truncations, infos = envs.step(
                        actor.act(observations)
                    )
                    actor.observe(rewards, observations, terminations, truncations, infos)
                    if mode == AutoresetMode.DISABLED and (ended := terminations | truncations).any():
                        observations, _ = envs.reset(options={"reset_mask": ended})

        with freshet.ActorWrapper(LoggedCartPole(log), freshet.Actor(client)) as env:
            for _ in range(5):
                env.reset()
                for step in range(4):
                    env.step(env.act() if step else 1 - env.act())
    training.process.terminate()
    summary = training.await_summary()
    assert summary["ledger"]["admitted"] == len(log)
    truncations = [truncated for *_, terminated, truncated in log if terminated or truncated]
    assert {name: value for name, value in summary["metrics"].items() if name.startswith("info/")} == {
        "info/is_last": 1,
        "info/is_success": pytest.approx(np.mean(truncations)),
    }

    steps = training.export_steps()
    exported = [
        (
            np.float32(step["obs"]).tolist(),
            step["action"],
            np.float32(step["next_obs"]).tolist(),
            step["terminated"],
            step["truncated"],
        )
        for step in steps
    ]
    assert sorted(exported) == sorted(log)
    assert any(step["terminated"] for step in steps) and any(step["truncated"] for step in steps)
    assert ["log_prob" in step for step in steps[-20:]] == [False, True, True, True] * 5
    assert [index for index, step in enumerate(steps) if step.get("intervention")] == list(
        range(len(steps) - 20, len(steps), 4)
    )
    assert len({step["episode"] for step in steps[-20:]}) == 5


def test_lockstep_vector_actor_sends_lstm_states_and_log_probs_that_match_learner(training, tmp_path):
    (tmp_path / "config.yaml").write_text(
        "policy: p\nenv: CartPole-v1\nactors: {pace: lockstep}\nstaleness: {max_lag: 1}\nstop: {updates: 40}\n"
        "algorithm: {name: impala, batch_size: 50, learning_rate: 0, network: {memory: 4, hidden: [8]}}"
    )
    training.start(config=tmp_path / "config.yaml")
    envs = gymnasium.make_vec("CartPole-v1", 3, "sync")
    with pytest.raises(freshet.RunEnded), freshet.VectorActor(envs, training.servers, "p") as actor:
        observations, _ = envs.reset()
        while True:
            observations, rewards, terminations, truncations, infos = envs.step(actor.act(observations))
            actor.observe(rewards, observations, terminations, truncations, infos)

    summary = training.await_summary()
    assert summary["ledger"]["stale"] == 0
    assert summary["metrics"]["drift"] < 1e-6


ROBOT_SCRIPT = """
import itertools, sys, time, freshet
actor = freshet.Actor(sys.argv[1], policy="cartpole", hz=100)
for step in itertools.count():
    actor.act([step, 0, 0, 0])
    actor.observe(1, [step + 1, 0, 0, 0], False, False)
    print(step, flush=True)
    if step == 199:
        time.sleep(1000)
    if step == 49:
        input()
"""


def test_real_time_steps_survive_broker_outage_and_actor_termination(training):
    training.start("--set", "stop.env_steps=201")
    robot = subprocess.Popen(
        [sys.executable, "-c", ROBOT_SCRIPT, training.servers],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        assert len(list(itertools.islice(robot.stdout, 50))) == 50
        wait_until(
            lambda: any(
                log.stat().st_size for log in training.output_directory.glob("kafka/*transitions-0/*.log")
            )
        )
        training.kill()
        print(file=robot.stdin, flush=True)
        assert len(list(itertools.islice(robot.stdout, 150))) == 150
        robot.send_signal(signal.SIGTERM)
        assert robot.wait(60) == 128 + signal.SIGTERM
    finally:
        robot.kill()

    training.start("--set", "stop.env_steps=201")
    with freshet.Actor(training.servers, policy="cartpole", hz=100) as actor:
        actor.act([200, 0, 0, 0])
        actor.observe(1, [201, 0, 0, 0], True, False)
        summary = training.await_summary()
    assert (summary["ledger"]["admitted"], summary["missing_steps"]) == (201, 0)
    assert [step["obs"][0] for step in training.export_steps() if step["obs"][0] < 200] == list(range(200))
    assert not any(files for _, _, files in os.walk(os.environ["FRESHET_SPOOL"]))


def test_broker_accepts_correct_password_and_rejects_incorrect_one(training, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    training.start("--listen", "127.0.0.1", "--set", "stop.env_steps=1")
    training.await_broker()
    monkeypatch.setenv("FRESHET_KAFKA_CONFIG", str(tmp_path / "freshet/listen.properties"))
    with (
        freshet.Actor(training.servers, policy="cartpole", settings={"sasl.password": "incorrect"}) as actor,
        pytest.raises(freshet.DeliveryError, match="rejected this client"),
    ):
        actor.act(np.zeros(4))
    with freshet.Actor(training.servers, policy="cartpole") as actor:
        actor.act(np.zeros(4))
        actor.observe(1, np.zeros(4), True, False)
    assert training.await_summary()["ledger"]["admitted"] == 1


def test_session_id_is_not_reused_after_group_member_closes(training):
    group = ActorGroup()
    with freshet.Client(training.servers, "cartpole") as client:
        first, second = (freshet.Actor(client, group=group) for _ in range(2))
        first.close()
        assert freshet.Actor(client, group=group)._session not in (first._session, second._session)
