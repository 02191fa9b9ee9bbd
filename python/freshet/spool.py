"""Stores undelivered records on disk, one file each, in the same layout as the Java client."""

import contextlib
import os
import re
import time
import uuid
from pathlib import Path

from freshet.state_files import ClusterAddress, get_spool_root

# Inherited by forked processes, which can therefore tell which files a running relative will send itself.
_PROCESS_TREE_ID = uuid.uuid4().hex
_RELATIVE_PID = re.compile(rf"-{_PROCESS_TREE_ID}-(\d+)-")


class DiskSpool:
    """Has a directory per cluster id, so a new cluster at a reused address gets no old records.

    Until `assign_cluster`, it writes under the address's last known cluster id or, if there is none, in the
    address's unassigned directory. Not thread-safe.
    """

    def __init__(self, address: ClusterAddress, topic: str, policy: str) -> None:
        self._root, self._subdirectory = get_spool_root(), Path(topic, policy)
        self._unassigned_directory = self._get_directory(f"unassigned-{address.digest}")
        last_cluster_id = address.read_cluster_id()
        self.directory = (
            self._get_directory(last_cluster_id) if last_cluster_id else self._unassigned_directory
        )
        time_millis = time.time_ns() // 1_000_000
        self._file_prefix = f"{time_millis:015d}-{_PROCESS_TREE_ID}-{os.getpid()}-{uuid.uuid4().hex}"
        self._file_count = 0

    def _get_directory(self, cluster_id: str) -> Path:
        return self._root / cluster_id / self._subdirectory

    def assign_cluster(self, cluster_id: str) -> list[Path]:
        """Switches to the cluster's directory, and returns earlier processes' files in write order."""
        self.directory = self._get_directory(cluster_id)
        for file in self._list_recoverable_files(self._unassigned_directory):
            with contextlib.suppress(OSError):
                self.move(file)
        return self._list_recoverable_files(self.directory)

    def _list_recoverable_files(self, directory: Path) -> list[Path]:
        return sorted(
            file
            for file in directory.glob("*.chunk")
            if not file.name.startswith(self._file_prefix) and not _belongs_to_running_relative(file)
        )

    def move(self, file: Path) -> Path:
        """Moves `file` into the current directory, unless another process already has."""
        self.directory.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            file.rename(self.directory / file.name)
        return self.directory / file.name

    def write(self, data: bytes, cluster_id: str | None) -> Path:
        """Writes one record atomically, for `cluster_id` or else the current cluster. Returns its file."""
        directory = self._get_directory(cluster_id) if cluster_id else self.directory
        directory.mkdir(parents=True, exist_ok=True)
        self._file_count += 1
        temporary_file = directory / f"{self._file_prefix}-{self._file_count:012d}.part"
        temporary_file.write_bytes(data)
        return temporary_file.rename(temporary_file.with_suffix(".chunk"))


def _belongs_to_running_relative(file: Path) -> bool:
    match = _RELATIVE_PID.search(file.name)
    if match is None or int(match[1]) == os.getpid():
        return False
    try:
        os.kill(int(match[1]), 0)
    except OSError:
        return False
    return True
