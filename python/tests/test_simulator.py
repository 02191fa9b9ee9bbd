"""The pipe protocol of `python -m freshet.simulator`, as the Java side uses it."""

import contextlib
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import PROJECT_ROOT

RESET = struct.pack("<c4i", b"a", 1, 0, 0, 0)


@contextlib.contextmanager
def run_simulator(name, **arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "freshet.simulator", name, json.dumps(arguments), "{}"],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONPATH": str(PROJECT_ROOT / "python")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def send_request(process, request=b"", expect_error=False):
    process.stdin.write(request)
    process.stdin.flush()
    failed, length = struct.unpack("<?i", process.stdout.read(5))
    body = process.stdout.read(length)
    assert failed == expect_error, body
    return body


def encode_step_request(action_index):
    return struct.pack("<c3if", b"a", 0, 1, 0, action_index)


@pytest.mark.parametrize("mask_source", ["info", "method"])
def test_reports_env_spaces_masks_and_raw_return(mask_source):
    with run_simulator("environments:create_scaled_counter", mask_source=mask_source) as process:
        spaces, env_spaces = map(json.loads, send_request(process).splitlines())
        requests = [RESET, *map(encode_step_request, (1, 1, 3))]
        bodies = [send_request(process, request) for request in requests]
    layout = struct.Struct("<5xd???i?di5s")
    replies = [layout.unpack_from(body) for body in bodies]
    # Only the result that ends the episode has info values.
    assert [body[layout.size :] for body in bodies] == [b"", b"", b"", struct.pack("<i2s", 2, b"{}")]
    assert spaces["action"] == {"type": "discrete", "count": 5}
    assert env_spaces["action"] == {"type": "discrete", "n": 5, "start": -1}
    assert replies == [
        (0, False, False, False, 0, False, 0, 5, bytes([1, 1, 0, 0, 0])),
        (100, False, False, False, 1, False, 0, 5, bytes([0, 1, 1, 0, 0])),
        (0, False, False, False, 2, False, 0, 5, bytes([0, 0, 1, 1, 0])),
        (100, False, True, False, 3, True, 2, 5, bytes([0, 0, 0, 1, 1])),
    ]


def test_step_error_has_traceback_through_the_environment():
    with run_simulator("environments:Faulty", fault="raise") as process:
        send_request(process)
        send_request(process, RESET)
        summary, *lines = (
            send_request(process, encode_step_request(0), expect_error=True).decode().splitlines()
        )
        assert b"closed the environment" in process.stderr.read()
    assert summary == "LinAlgError: Singular matrix"
    assert lines[0] == "Traceback (most recent call last):"
    assert any("environments.py" in line and line.endswith("in step") for line in lines)


def test_constructor_error_has_traceback():
    with run_simulator("environments:MatchCue", pid_file="/absent/pids") as process:
        assert b"in __init__" in send_request(process, expect_error=True)


def test_closes_hung_environment_and_exits_when_stdin_is_closed():
    with run_simulator("environments:Faulty", fault="hang") as process:
        send_request(process)
        send_request(process, RESET)
        stderr = process.communicate(encode_step_request(0), timeout=60)[1].decode()
    assert "time.sleep(600)" in stderr and "closed the environment" in stderr
