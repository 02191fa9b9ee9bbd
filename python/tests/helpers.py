"""Runs the `freshet` command, and loads the golden files that the Java tests also use."""

import contextlib
import json
import os
import random
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import freshet

PROJECT_ROOT = Path(__file__).parents[2]
GOLDEN_DIRECTORY = PROJECT_ROOT / "policy/src/test/resources/golden"
GOLDEN_MODULE = GOLDEN_DIRECTORY / "eye.pt"
GOLDEN_POLICY_NAMES = sorted(file.stem for file in GOLDEN_DIRECTORY.glob("*.json"))
COMMAND_TIMEOUT_SECONDS = 300
_WAIT_TIMEOUT_SECONDS = 240


def start_command(*arguments, **variables):
    """Starts `freshet ARGUMENTS --json` in the tests' directory, with extra environment `variables`."""
    environment = os.environ | {
        "FRESHET_PYTHON": sys.executable,
        "FRESHET_JAVA_OPTS": "-XX:TieredStopAtLevel=1",
    }
    return subprocess.Popen(
        [PROJECT_ROOT / "freshet", *map(str, arguments), "--json"],
        cwd=Path(__file__).parent,
        env=environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def await_result(process):
    """Asserts that `process` exits successfully, and returns its JSON output."""
    stdout, stderr = process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)
    assert process.returncode == 0, stderr
    return json.loads(stdout)


def await_stderr(process):
    return process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)[1]


def run_command(*arguments):
    return await_result(start_command(*arguments))


@contextlib.contextmanager
def run_server(*arguments):
    """Yields the address of `freshet serve`, and asserts that it exits cleanly on SIGTERM."""
    server = start_command("serve", *arguments, "--port", 0)
    try:
        yield next(match[0] for line in server.stderr if (match := re.search(r"127\.0\.0\.1:\d+", line)))
        server.terminate()
        assert await_result(server)["invalid"] <= 1
    finally:
        server.kill()


def wait_until(condition, poll_interval_seconds=0.05):
    deadline = time.monotonic() + _WAIT_TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"condition not met within {_WAIT_TIMEOUT_SECONDS} s"
        time.sleep(poll_interval_seconds)


def find_free_port():
    """Returns a port that stays free across a restart: below the ephemeral range, and private to this worker."""
    worker_index = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    worker_count = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    for port in random.sample(range(10_000 + worker_index, 20_000, worker_count), 20):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("found no free port from 10000 to 20000")


class TrainingRun:
    """A `freshet train` process with a real broker and learner, and no built-in actors."""

    def __init__(self, output_directory):
        self.port = find_free_port()
        self.servers = f"127.0.0.1:{self.port}"
        self.output_directory = output_directory
        self.process = None

    def start(self, *options, config=PROJECT_ROOT / "examples/cartpole-dqn.yaml"):
        self.process = start_command(
            *("train", config, "--out", self.output_directory, "--port", self.port),
            *("--set", "actors.count=0", *options),
        )

    def await_broker(self):
        wait_until((self.output_directory / "kafka.address").exists)

    def await_summary(self):
        return await_result(self.process)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def export_steps(self):
        """Returns the steps in the Kafka log, as the Java code decodes them."""
        file = self.output_directory / "steps.jsonl"
        run_command("export", "--from", self.output_directory, "--to", file, "--force")
        return [json.loads(line) for line in file.read_text().splitlines()]


def load_golden_policy(name):
    return freshet.Policy.load(GOLDEN_DIRECTORY / f"{name}.safetensors", GOLDEN_MODULE)


def load_golden_steps(name):
    """Returns the `obs`, `outputs` and `action` that Java computed for each step of an episode."""
    return json.loads((GOLDEN_DIRECTORY / f"{name}.json").read_text())


def unflatten(space, elements):
    end_offsets = np.cumsum([column.size for column in space.columns])
    return space.from_leaves(np.split(np.array(elements), end_offsets[:-1]))
