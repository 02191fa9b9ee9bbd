"""A gRPC channel that can be used on both sides of a fork.

gRPC's threads do not exist in a forked child, where every call then hangs. They stop when the last channel
is closed, so all channels are closed before a fork, and reopened on their next use.
"""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from freshet.errors import ServerError

_SHUTDOWN_TIMEOUT_SECONDS = 3
_SHUTDOWN_POLL_SECONDS = 0.02
_GRPC_THREAD_NAMES = {"event_engine", "lifeguard", "grpc_global_tim"}

# Held across a fork, so that no call starts while the channels are closed.
_lock = threading.RLock()
_channels: weakref.WeakSet["ForkSafeChannel"] = weakref.WeakSet()
_has_opened_channel = False
_is_running_at_fork = False
_has_inherited_grpc_state = False


class ForkSafeChannel:
    """Thread-safe. A call that is in progress at a fork fails with the status `CANCELLED`.

    Args:
        create_channel: Returns a new `grpc.Channel`.
        close_streams: Closes the idle streams, whose threads would keep gRPC running.
    """

    def __init__(self, create_channel: Callable[[], Any], close_streams: Callable[[], None]) -> None:
        self._create_channel, self._close_streams = create_channel, close_streams
        self._channel: Any = None
        self._closed = False
        with _lock:
            _channels.add(self)

    def start_call(self, start: Callable[[Any], Any]) -> Any:
        """Returns `start(channel)`, which must not block."""
        global _has_opened_channel, _has_inherited_grpc_state
        with _lock:
            if self._closed:
                raise ValueError("the client is closed")
            if self._channel is None:
                # Some builds of gRPC restart their own threads in a child.
                if _has_inherited_grpc_state and not _has_grpc_threads():
                    raise ServerError(
                        "gRPC was running when this process was forked, and cannot be used in it; open other"
                        " gRPC channels after the fork, or use multiprocessing's spawn start method"
                    )
                self._channel = self._create_channel()
                _has_opened_channel, _has_inherited_grpc_state = True, False
            return start(self._channel)

    def disconnect(self) -> None:
        with _lock:
            self._close_streams()
            if self._channel is not None:
                self._channel.close()
                self._channel = None

    def close(self) -> None:
        self._closed = True
        self.disconnect()


def _has_grpc_threads() -> bool:
    """Always returns False where there is no `/proc`."""
    for file in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            if file.read_text().strip() in _GRPC_THREAD_NAMES:
                return True
    return False


def _stop_grpc_before_fork() -> None:
    global _has_opened_channel, _is_running_at_fork
    _lock.acquire()
    deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
    while _has_opened_channel:
        # Repeated, because a request that has just completed returns its stream to the pool.
        for channel in list(_channels):
            channel.disconnect()
        time.sleep(_SHUTDOWN_POLL_SECONDS)
        _has_opened_channel = _has_grpc_threads() and time.monotonic() < deadline
    _is_running_at_fork = _has_grpc_threads()


def _resume_in_child() -> None:
    global _has_inherited_grpc_state
    _has_inherited_grpc_state |= _is_running_at_fork
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_stop_grpc_before_fork, after_in_parent=_lock.release, after_in_child=_resume_in_child
    )
