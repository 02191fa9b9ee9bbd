"""The tests of this package share one broker and job."""

import uuid

import pytest
from confluent_kafka import Producer
from helpers import GOLDEN_DIRECTORY, PROJECT_ROOT, TrainingRun, find_free_port, wait_until

import freshet
from freshet import sender


@pytest.fixture(scope="package")
def servers(tmp_path_factory):
    run = TrainingRun(tmp_path_factory.mktemp("lifecycle") / "run")
    run.start(config=PROJECT_ROOT / "examples/recommend.yaml")
    try:
        run.await_broker()
        with freshet.Client(run.servers, "recommend") as client:
            wait_until(client.is_ready)
        yield run.servers
    finally:
        run.kill()


@pytest.fixture
def policy(servers):
    """The name of a new policy that has weights and no learner."""
    name, producer = uuid.uuid4().hex, Producer({"bootstrap.servers": servers})
    producer.produce("freshet.weights", (GOLDEN_DIRECTORY / "dqn.safetensors").read_bytes(), name)
    assert producer.flush(60) == 0
    return name


@pytest.fixture
def offline_servers(monkeypatch):
    """An address at which Kafka does not respond, unless a test calls `forward_connections`."""
    monkeypatch.setattr(sender, "_CONNECT_TIMEOUT_SECONDS", 0)
    return f"127.0.0.1:{find_free_port()}"
