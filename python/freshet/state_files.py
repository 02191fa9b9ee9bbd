"""Locates and writes the files that clients keep between processes. The Java client shares their layout."""

import hashlib
import logging
import os
import re
import tempfile
from pathlib import Path


def get_spool_root() -> Path:
    return _get_root("FRESHET_SPOOL", "spool")


def get_cache_root() -> Path:
    return _get_root("FRESHET_CACHE", "cache")


def _get_root(variable: str, name: str) -> Path:
    state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(os.environ.get(variable) or Path(state_home, "freshet", name))


def write_atomically(file: Path, data: bytes) -> None:
    """Replaces `file` with a synced file that only its owner can read."""
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary_file = tempfile.mkstemp(".part", dir=file.parent)
    try:
        with open(descriptor, "wb", buffering=0) as output:
            remaining = memoryview(data)
            while remaining:
                remaining = remaining[output.write(remaining) :]
            os.fsync(descriptor)
        os.replace(temporary_file, file)
    finally:
        Path(temporary_file).unlink(missing_ok=True)


class ClusterAddress:
    """Stores the id of the Kafka cluster that last responded at `servers`, for use during an outage."""

    def __init__(self, servers: str) -> None:
        normalized = ",".join(sorted(server.strip().lower() for server in servers.split(",")))
        self.digest = hashlib.sha256(normalized.encode()).hexdigest()[:32]
        self._file = get_cache_root() / "addresses" / self.digest

    def read_cluster_id(self) -> str | None:
        try:
            cluster_id = self._file.read_text("utf-8").strip()
        except (OSError, ValueError):
            return None
        return cluster_id if re.fullmatch("[A-Za-z0-9_-]+", cluster_id) else None

    def write_cluster_id(self, cluster_id: str) -> None:
        try:
            if cluster_id != self.read_cluster_id():
                write_atomically(self._file, cluster_id.encode())
        except OSError as error:
            logging.getLogger("freshet").warning("cannot store the cluster id in %s: %s", self._file, error)
