"""Runs client programs, and reads the records that they sent or spooled."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition
from helpers import PROJECT_ROOT

from freshet.wire import CHUNK

OBSERVATION = [0, 1, 0]
PROGRAM_TIMEOUT_SECONDS = 90


def read_records(servers, policy, topic="freshet.decisions"):
    """Returns the policy's chunks and rewards, in the order of each partition.

    Identical records count once, as in the job: after a slow acknowledgment, a spool sends a record again.
    """
    settings = {"bootstrap.servers": servers, "group.id": "test", "enable.auto.commit": False}
    records = {}
    with contextlib.closing(Consumer(settings | {"enable.partition.eof": True})) as consumer:
        partitions = set(consumer.list_topics(topic, 60).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, partition, 0) for partition in partitions])
        while partitions:
            message = consumer.poll(60)
            if message.error():
                partitions.discard(message.partition())
            else:
                data = message.value()
                records[data] = json.loads(data) if data.startswith(b"{") else CHUNK.decode(data)
    return [record for record in records.values() if record["policy"] == policy]


def read_ids(servers, policy):
    return sorted(record.get("label") or record["id"] for record in read_records(servers, policy))


def list_spool_files():
    return sorted(Path(os.environ["FRESHET_SPOOL"]).rglob("*.chunk"))


def run_program(servers, policy, program, exit_code=0, package_root=PROJECT_ROOT / "python"):
    """Runs `program` in a new process group, with `servers`, `policy` and `obs` set. Returns its stdout."""
    prelude = (
        "import atexit, multiprocessing, os, signal, sys, threading, time, freshet\n"
        f"servers, policy, obs = {servers!r}, {policy!r}, {OBSERVATION}\n"
        "context = multiprocessing.get_context('fork')\n"
    )
    with subprocess.Popen(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", prelude + textwrap.dedent(program)],
        cwd=package_root,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=PROGRAM_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == exit_code and "Traceback" not in stderr, stderr
    return stdout
