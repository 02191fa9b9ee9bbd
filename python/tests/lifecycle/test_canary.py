"""Publishes canary records to the package's broker, and checks the chunks that clients send."""

import json
import math
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import safetensors.numpy
from confluent_kafka import Producer
from helpers import PROJECT_ROOT, run_server, wait_until
from local_policies import decode_columns

import freshet
from freshet.canary import Trial

from .clients import read_records, run_program

SPACES = {"observation": {"type": "array", "shape": [1]}, "action": {"type": "discrete", "count": 2}}


def encode_record(stable_version, candidate_version, trial):
    """Each version has the greedy action `version % 2`, and the epsilon `version / 10`."""
    canary = {"trialId": trial.trial_id, "traffic": trial.traffic}
    metadata, tensors = {"freshet.format": "1", "freshet.canary": json.dumps(canary)}, {}
    for prefix, version in (("", stable_version), ("freshet.candidate/", candidate_version)):
        description = {
            "version": version,
            "spaces": SPACES,
            "layers": [{"type": "dense", "name": "a", "outputs": 2, "relu": False}],
            "rule": {"type": "epsilon_greedy", "epsilon": version / 10},
        }
        metadata[f"{prefix}freshet.policy"] = json.dumps(description)
        tensors[f"{prefix}a.weight"] = np.zeros((2, 1), np.float32)
        tensors[f"{prefix}a.bias"] = np.float32([0.5, version % 2])
    return safetensors.numpy.save(tensors, metadata)


class ThreeStepEnv(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.step_count += 1
        return np.zeros(1, np.float32), 1.0, self.step_count == 3, False, {}


@dataclass
class Deployment:
    servers: str
    policy: str
    inference: str | None = None

    def publish_record(self, stable_version, candidate_version, trial, client=None):
        """Publishes a record, followed by one under another key, and waits until `client` has the first."""
        producer = Producer({"bootstrap.servers": self.servers})
        producer.produce(
            "freshet.weights", encode_record(stable_version, candidate_version, trial), self.policy
        )
        producer.produce("freshet.weights", encode_record(9, 9, trial), f"{self.policy}/evaluation")
        assert producer.flush(60) == 0
        expected = stable_version, trial if trial.traffic else None
        if client:
            wait_until(
                lambda: client.policy and (client.policy.version, client.policy.metadata.trial) == expected
            )

    def create_client(self):
        return freshet.Client(self.servers, self.policy, inference=self.inference)

    def read_chunks(self, actor_name):
        chunks = read_records(self.servers, self.policy, "freshet.transitions")
        return [chunk for chunk in chunks if chunk["actor"] == actor_name]


@pytest.fixture
def local_deployment(servers):
    return Deployment(servers, uuid.uuid4().hex)


@pytest.fixture(scope="module")
def remote_deployment(servers):
    policy = uuid.uuid4().hex
    Deployment(servers, policy).publish_record(1, 1, Trial(0, 0))
    with run_server("--kafka", servers, "--policy", policy) as address:
        yield Deployment(servers, policy, address)


@pytest.fixture(params=["local_deployment", "remote_deployment"])
def deployment(request):
    return request.getfixturevalue(request.param)


def assert_chunk_matches_assignment(chunk, trial, key):
    """Checks a chunk of a trial between stable version 2 and candidate version 5."""
    columns, version = decode_columns(chunk), 5 if trial.assign_key(key).is_candidate else 2
    assert chunk["version"] == version
    assert columns["trial"] == [trial.trial_id] * chunk["steps"]
    expected = [1 - version / 20 if action == version % 2 else version / 20 for action in columns["action"]]
    assert np.exp(columns["log_prob"]) == pytest.approx(expected, abs=1e-6)


def test_assignment_matches_java():
    vectors = json.loads((PROJECT_ROOT / "policy/src/test/resources/canary/assignments.json").read_text())
    assert vectors
    for vector in vectors:
        trial_id, key, fraction = vector["trialId"], vector["key"], vector["fraction"]
        assert not Trial(trial_id, fraction).assign_key(key).is_candidate
        assert Trial(trial_id, math.nextafter(fraction, 1)).assign_key(key).is_candidate


def test_decider_assigns_by_id_and_marks_both_arms(deployment):
    trial = Trial(1, 0.3)
    with freshet.Decider(deployment.servers, deployment.policy, inference=deployment.inference) as decider:
        deployment.publish_record(2, 5, trial, decider.client)
        for decision_id in range(200):
            decider.decide(decision_id, [0])

    chunks = read_records(deployment.servers, deployment.policy)
    assert len(chunks) == 200
    assert 40 <= sum(chunk["version"] == 5 for chunk in chunks) <= 80
    for chunk in chunks:
        assert_chunk_matches_assignment(chunk, trial, chunk["label"])


def test_vector_actor_assigns_each_episode_and_sends_its_first_step_at_once(deployment):
    trial, envs = Trial(2, 0.5), gymnasium.vector.SyncVectorEnv([ThreeStepEnv] * 5)
    with (
        deployment.create_client() as client,
        freshet.VectorActor(envs, client, name="vector", hz=1000) as actor,
    ):
        deployment.publish_record(2, 5, trial, client)
        observations, _ = envs.reset()
        # Each episode takes three steps and an auto-reset.
        for _ in range(40):
            observations, rewards, terminations, truncations, infos = envs.step(actor.act(observations))
            actor.observe(rewards, observations, terminations, truncations, infos)

    chunks = deployment.read_chunks("vector")
    assert [chunk["steps"] for chunk in chunks if chunk["sequence"] % 3 == 0] == [1] * 50
    for chunk in chunks:
        assert_chunk_matches_assignment(chunk, trial, f"{chunk['session']}/{chunk['episode']}")


def test_episode_keeps_its_assignment_when_trials_start_and_end(deployment):
    with deployment.create_client() as client:
        env = freshet.ActorWrapper(ThreeStepEnv(), freshet.Actor(client, name="robot", hz=1000))
        env.reset()
        for record, step_count in [
            ((1, 1, Trial(3, 0)), 1),
            ((2, 5, Trial(4, 1)), 4),
            ((3, 6, Trial(5, 1)), 2),
            ((3, 6, Trial(5, 1)), 2),
            ((4, 4, Trial(5, 0)), 1),
        ]:
            deployment.publish_record(*record, client)
            for _ in range(step_count):
                if env.step(env.act())[2]:
                    env.reset()

    steps = [
        (chunk["episode"], chunk["version"], trial_id)
        for chunk in deployment.read_chunks("robot")
        for trial_id in decode_columns(chunk).get("trial", [None] * chunk["steps"])
    ]
    assert steps == [
        *[(0, 1, None), (0, 2, None), (0, 2, None)],
        *[(1, 5, 4), (1, 5, 4), (1, 3, 4)],
        *[(2, 6, 5)] * 3,
        (3, 4, None),
    ]


def test_episode_is_unmarked_if_server_changes_trial_after_assignment(remote_deployment):
    deployment = remote_deployment
    with deployment.create_client() as client, freshet.Actor(client, name="late", hz=1000) as actor:
        deployment.publish_record(2, 5, Trial(6, 1), client)
        outdated_policy = client.policy
        deployment.publish_record(3, 6, Trial(7, 1), client)
        # As if the notification of trial 7 were still in flight.
        client.credit_gate.set_policy(outdated_policy)
        for terminated in (False, True):
            actor.act([0])
            actor.observe(1, [0], terminated, False)

    chunks = deployment.read_chunks("late")
    assert {(chunk["version"], "trial" in decode_columns(chunk)) for chunk in chunks} == {(3, False)}


def test_released_client_uses_stable_version(deployment, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "released/client-v1.zip", tmp_path / "released")
    with deployment.create_client() as client:
        deployment.publish_record(2, 5, Trial(8, 1), client)
    program = f"""
        assert freshet.__file__.startswith(os.getcwd())
        with freshet.Actor(servers, policy, name="released", hz=1, inference={deployment.inference!r}) as actor:
            actor.act([0])
            actor.observe(1, [0], True, False)
    """
    run_program(deployment.servers, deployment.policy, program, package_root=tmp_path / "released")

    [chunk] = deployment.read_chunks("released")
    assert chunk["version"] == 2
    assert "trial" not in decode_columns(chunk)


def test_policy_file_with_canary_acts_as_stable_version(tmp_path):
    (tmp_path / "policy.safetensors").write_bytes(encode_record(2, 5, Trial(1, 1)))
    policy = freshet.Policy.load(tmp_path)

    assert (policy.version, policy.act([0]), policy.metadata.trial) == (2, 0, None)
