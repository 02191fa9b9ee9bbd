"""Start-up during an outage: spools, fallback actions and cached weights."""

import contextlib
import hashlib
import os
import shutil
import socket
import threading
import time
from pathlib import Path

import pytest
from confluent_kafka import Producer
from helpers import GOLDEN_DIRECTORY, wait_until

import freshet
from freshet.errors import ModuleError
from freshet.state_files import ClusterAddress

from .clients import OBSERVATION, list_spool_files, read_ids, read_records, run_program


@contextlib.contextmanager
def forward_connections(source, target):
    """Ends an outage by forwarding the loopback address `source` to `target`."""

    def copy_bytes(reader, writer):
        with contextlib.suppress(OSError), writer:
            while data := reader.recv(1 << 16):
                writer.sendall(data)

    def accept_connections():
        with contextlib.suppress(OSError):
            while True:
                sockets = listener.accept()[0], socket.create_connection(target.split(":"))
                for pair in (sockets, sockets[::-1]):
                    threading.Thread(target=copy_bytes, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", int(source.split(":")[1]))) as listener:
        threading.Thread(target=accept_connections, daemon=True).start()
        yield
        listener.shutdown(socket.SHUT_RDWR)


def test_rewards_spool_before_any_cluster_is_known_and_are_delivered_later(servers, policy, offline_servers):
    with freshet.Rewards(offline_servers, policy) as rewards:
        rewards.reward("a", 1)
    with pytest.raises(ValueError, match="closed"):
        rewards.reward("a", 1)
    assert [file.parents[2].name for file in list_spool_files()] == [
        f"unassigned-{ClusterAddress(offline_servers).digest}"
    ]

    with freshet.Rewards(offline_servers, policy) as rewards:
        rewards.reward("b", 1)
        wait_until(lambda: rewards.get_metrics().spooled_step_count == 1)
        with forward_connections(offline_servers, servers):
            wait_until(lambda: rewards.get_metrics().delivered_step_count == 2)
    assert (read_ids(servers, policy), list_spool_files()) == (["a", "b"], [])


def test_delivers_spool_files_of_released_client(servers, policy, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "released/client-v1.zip", tmp_path / "released")
    # The long linger.ms keeps the records unacknowledged until they are spooled.
    program = """
        assert "released" in freshet.__file__
        decider = freshet.Decider(servers, policy, settings={"linger.ms": 600_000})
        decider.decide("decision", obs)
        decider.reward("reward", 1)
        decider.close()
    """
    run_program(servers, policy, program, package_root=tmp_path / "released")
    assert len(list_spool_files()) == 2

    with freshet.Rewards(servers, policy) as rewards:
        wait_until(lambda: rewards.get_metrics().delivered_step_count == 2)
    assert (read_ids(servers, policy), list_spool_files()) == (["decision", "reward"], [])


def test_returns_marked_fallback_or_raises_without_weights(offline_servers):
    with freshet.Decider(offline_servers, "p", startup_timeout=0.1, fallback_action=2) as decider:
        actions = [decider.decide("a", OBSERVATION), decider.decide("b", OBSERVATION, [3, 1])]
        assert [(action, action.is_fallback) for action in actions] == [(2, True), (1, True)]
        metrics = decider.get_metrics()
        assert (decider.is_ready(), metrics.fallback_count, metrics.pending_step_count) == (False, 2, 0)
    with freshet.Actor(offline_servers, "p", hz=10, startup_timeout=0, fallback_action=0) as actor:
        assert (actor.act(OBSERVATION), actor.is_fallback) == (0, True)
        assert actor.act(OBSERVATION, action_mask=[False, True, True]) == 1
        actor.observe(1, OBSERVATION, True, False)
        assert actor.get_metrics().pending_step_count == 0
    with (
        freshet.Decider(offline_servers, "p", startup_timeout=0.1) as decider,
        pytest.raises(freshet.NotReadyError, match="startup_timeout=0.1 s"),
    ):
        decider.decide("a", OBSERVATION)


def populate_weights_cache(servers, policy, offline_servers):
    """Caches the weights as if `offline_servers` had served them, and returns their file."""
    with freshet.Decider(servers, policy) as decider:
        wait_until(lambda: decider.is_ready() and ClusterAddress(servers).read_cluster_id())
    ClusterAddress(offline_servers).write_cluster_id(ClusterAddress(servers).read_cluster_id())
    [file] = Path(os.environ["FRESHET_CACHE"]).rglob(f"{policy}.weights")
    return file


def test_decides_from_cached_weights_until_outage_ends(servers, policy, offline_servers):
    populate_weights_cache(servers, policy, offline_servers)
    with freshet.Decider(offline_servers, policy, fallback_action=0) as decider:
        assert decider.is_ready() and decider.get_metrics().using_cached_weights
        assert not decider.decide("cached", OBSERVATION).is_fallback
        with forward_connections(offline_servers, servers):
            wait_until(lambda: not decider.get_metrics().using_cached_weights)
            decider.decide("fresh", OBSERVATION)
    assert read_ids(servers, policy) == ["cached", "fresh"]
    assert not decider.is_ready()


def test_cached_weights_do_not_hide_a_missing_module(servers, policy, offline_servers, caplog):
    populate_weights_cache(servers, policy, offline_servers)
    producer = Producer({"bootstrap.servers": servers})
    producer.produce("freshet.weights", (GOLDEN_DIRECTORY / "script.safetensors").read_bytes(), policy)
    assert producer.flush(60) == 0

    with freshet.Decider(servers, policy) as decider:
        wait_until(lambda: not decider.is_ready())
        assert decider.get_metrics().using_cached_weights
        with pytest.raises(ModuleError, match="module="):
            decider.decide("a", OBSERVATION)
        wait_until(lambda: "using the cached weights" in caplog.text)


def test_ignores_corrupt_cached_weights(servers, policy, offline_servers, caplog):
    file = populate_weights_cache(servers, policy, offline_servers)
    file.write_bytes(file.read_bytes()[:-4] + b"\x01\x02\x03\x04")
    with freshet.Decider(offline_servers, policy, startup_timeout=0, fallback_action=0) as decider:
        assert decider.decide("a", OBSERVATION).is_fallback
    assert f"{file}: the SHA-256 digest does not match" in caplog.text


def test_steps_from_cached_weights_never_reach_a_replacement_cluster(servers, policy, offline_servers):
    weights = (GOLDEN_DIRECTORY / "dqn.safetensors").read_bytes()
    file = Path(os.environ["FRESHET_CACHE"], "old", "freshet.weights", f"{policy}.weights")
    file.parent.mkdir(parents=True)
    file.write_bytes(
        hashlib.sha256(f"old\nfreshet.weights\n{policy}\n".encode() + weights).digest() + weights
    )
    ClusterAddress(offline_servers).write_cluster_id("old")

    with freshet.Actor(offline_servers, policy, hz=1, startup_timeout=0) as actor:
        actor.act(OBSERVATION)
        actor.observe(0, OBSERVATION, True, False)
        with forward_connections(offline_servers, servers):
            wait_until(lambda: not actor.get_metrics().using_cached_weights and actor.is_ready())
            actor.act(OBSERVATION)
            actor.observe(1, OBSERVATION, True, False)

    assert [file.parents[2].name for file in list_spool_files()] == ["old"]
    [chunk] = read_records(servers, policy, "freshet.transitions")
    assert (chunk["sequence"], chunk["totals"]["reward"]) == (0, 1)


@pytest.mark.parametrize("has_weights", [True, False])
def test_real_time_actor_does_not_exceed_hz(has_weights, servers, policy, offline_servers):
    options = {} if has_weights else {"startup_timeout": 0, "fallback_action": 0}
    with freshet.Actor(servers if has_weights else offline_servers, policy, hz=20, **options) as actor:
        wait_until(lambda: actor.is_ready() == has_weights)
        start_time = time.monotonic()
        for _ in range(6):
            actor.act(OBSERVATION)
            actor.observe(1, OBSERVATION, True, False)
        assert time.monotonic() - start_time >= 5 / 20
