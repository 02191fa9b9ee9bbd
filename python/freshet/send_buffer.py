"""Holds the records that Kafka has not acknowledged: in memory at first, and on disk during an outage."""

import contextlib
import json
import logging
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from freshet.spool import DiskSpool
from freshet.wire import CHUNK

_MAX_MEMORY_BYTES = 64 << 20
_MAX_DISK_BYTES = 1 << 30
_DISK_BLOCK_BYTES = 4096
_LOG = logging.getLogger("freshet")


@dataclass(eq=False)
class PendingRecord:
    """A record that Kafka has not acknowledged. `data` is a spool file once it has been spilled."""

    key: str
    step_count: int
    size: int
    data: bytes | Path
    # The only cluster that may receive the record, if it was made with that cluster's cached weights.
    cluster_id: str | None = None
    enqueue_time: float = field(default_factory=time.monotonic)


class SendBuffer:
    """Any thread may call `add`. Only the sender thread may call the other methods that modify it."""

    def __init__(self) -> None:
        self.spool: DiskSpool | None = None
        self.pending_step_count = 0
        self.spooled_step_count = 0
        # An insertion-ordered set.
        self._in_memory: dict[PendingRecord, None] = {}
        self._memory_bytes = 0
        self._disk_bytes = 0
        self._is_spool_writable = True
        self._lock = threading.RLock()

    @property
    def is_full(self) -> bool:
        return self._memory_bytes > _MAX_MEMORY_BYTES

    @property
    def is_durable(self) -> bool:
        """Whether every pending record is on disk, so that exiting would lose none."""
        return not self._in_memory

    def add(self, record: PendingRecord) -> None:
        self._update_usage(record, 1)

    def remove(self, record: PendingRecord) -> None:
        """Stops tracking `record`, and leaves its spool file, if any."""
        self._update_usage(record, -1)

    def _update_usage(self, record: PendingRecord, sign: int) -> None:
        with self._lock:
            self.pending_step_count += sign * record.step_count
            if isinstance(record.data, Path):
                self.spooled_step_count += sign * record.step_count
                self._disk_bytes += sign * max(record.size, _DISK_BLOCK_BYTES)
                return
            self._memory_bytes += sign * record.size
            if sign > 0:
                self._in_memory[record] = None
            else:
                del self._in_memory[record]

    def recover_spool(self, cluster_id: str, unsent: list[PendingRecord]) -> list[PendingRecord]:
        """Moves the files of `unsent` to the cluster's directory, and adds earlier processes' records.

        Returns:
            The added records, in write order.
        """
        assert self.spool
        recovered = []
        for file in self.spool.assign_cluster(cluster_id):
            try:
                recovered.append(_read_record(file))
                self.add(recovered[-1])
            except FileNotFoundError:
                pass  # Another process has delivered it.
            except (OSError, ValueError, KeyError) as error:
                _LOG.warning("skipped spool file %s: %s", file, error)
        for record in unsent:
            if isinstance(record.data, Path) and record.cluster_id is None:
                # A file that cannot be moved is sent from its present directory.
                with contextlib.suppress(OSError):
                    record.data = self.spool.move(record.data)
        return recovered

    def spill_older_than(self, age_seconds: float) -> None:
        """Moves records to the spool if they are at least `age_seconds` old, or memory is low."""
        while self._disk_bytes < _MAX_DISK_BYTES:
            with self._lock:
                oldest = next(iter(self._in_memory), None)
            if oldest is None:
                return
            is_due = time.monotonic() - oldest.enqueue_time >= age_seconds
            if not (is_due or self._memory_bytes > _MAX_MEMORY_BYTES / 4) or not self.spill(oldest):
                return

    def spill(self, record: PendingRecord) -> bool:
        """Moves `record` to the spool, and returns whether it is on disk."""
        if isinstance(record.data, Path):
            return True
        if self.spool is None or not self._is_spool_writable:
            return False
        try:
            file = self.spool.write(record.data, record.cluster_id)
        except OSError as error:
            _LOG.warning("cannot write to the spool, so steps are buffered in memory only: %s", error)
            self._is_spool_writable = False
            return False
        with self._lock:
            self.remove(record)
            record.data = file
            self.add(record)
        return True


def _read_record(file: Path) -> PendingRecord:
    data = file.read_bytes()
    # Rewards are JSON, and chunks are Avro.
    if data.startswith(b"{"):
        return PendingRecord(json.loads(data)["id"], 1, len(data), file)
    chunk = CHUNK.decode(data)
    return PendingRecord(chunk["session"], chunk["steps"], len(data), file)
