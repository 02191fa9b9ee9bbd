"""Resets the clients in a forked process, and closes them when a process exits."""

import atexit
import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic, NoReturn, Protocol, TypeVar

CLOSE_TIMEOUT_SECONDS = 30.0
# How long after SIGTERM the application's `finally` blocks and non-daemon threads may delay the exit.
_TERMINATION_TIMEOUT_SECONDS = 30.0


class ForkAware(Protocol):
    def reset_after_fork(self) -> None:
        """Discards the parent's state. Runs in the child, and must not block or start a thread."""


class Closeable(Protocol):
    def close(self, timeout: float) -> None:
        """Waits up to `timeout` seconds. If interrupted by an exception, it is called again at exit."""


Resource = TypeVar("Resource", bound=Closeable)

_fork_aware_objects: weakref.WeakSet[ForkAware] = weakref.WeakSet()
_open_resources: set["ProcessLocal[Any]"] = set()
# Held across a fork, so that concurrent forks get different indices.
_fork_lock = threading.RLock()
_fork_count = 0
_is_forked = False
_is_closing_resources = False
_exit_immediately = os._exit


def register_fork_aware(instance: ForkAware) -> None:
    """Calls `instance.reset_after_fork` in every forked child, in no particular order."""
    with _fork_lock:
        _fork_aware_objects.add(instance)


def defer_fork() -> AbstractContextManager[bool]:
    """Returns a context that a fork waits for. A background thread may import a module only inside it.

    A child that is forked during another thread's import inherits that module's lock, which is never released.
    """
    return _fork_lock


def get_fork_index() -> int:
    """Returns, during `reset_after_fork`, a number that differs between the children of one process."""
    return _fork_count


class ProcessLocal(Generic[Resource]):
    """Holds one resource per process, such as a Kafka connection, and closes it when the process exits.

    A forked child calls `create_resource` on first use, so a child that never uses it opens no connection.
    """

    def __init__(self, create_resource: Callable[[], Resource]) -> None:
        self._create_resource = create_resource
        self._resource: Resource | None = None
        self._lock = threading.RLock()
        self._closed = False
        register_fork_aware(self)
        self.get()

    def get(self) -> Resource:
        if self._resource is not None:
            return self._resource
        with self._lock:
            if self._resource is None:
                if self._closed:
                    raise ValueError("the client is closed")
                self._resource = self._create_resource()
                _open_resources.add(self)
                _install_exit_handlers()
            return self._resource

    def reset_after_fork(self) -> None:
        if self._resource is not None:
            # Leaks the resource, even at interpreter exit: the destructor of a librdkafka handle joins
            # threads that do not exist in the child, and would hang or crash.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._resource))
        self._resource, self._lock = None, threading.RLock()

    def close(self, timeout: float = CLOSE_TIMEOUT_SECONDS) -> None:
        """Closes this process's resource, if it has one that is open."""
        with self._lock:
            self._closed = True
        if self in _open_resources:
            try:
                self.get().close(timeout)
            except Exception:
                _open_resources.discard(self)
                raise
            # Not reached after SystemExit or KeyboardInterrupt, so that the exit handler resumes the wait.
            _open_resources.discard(self)


def _close_resources() -> None:
    global _is_closing_resources
    _is_closing_resources = True
    deadline = time.monotonic() + CLOSE_TIMEOUT_SECONDS
    for resource in list(_open_resources):
        try:
            resource.close(max(0, deadline - time.monotonic()))
        except Exception as error:  # noqa: BLE001
            logging.getLogger("freshet").error("cannot close a client at exit: %s", error)
    _is_closing_resources = False


def _close_resources_and_exit(status: int) -> NoReturn:
    try:
        _close_resources()
    finally:
        _exit_immediately(status)


def _handle_sigterm(signal_number: int, _: object) -> None:
    if _is_closing_resources:
        return
    timer = threading.Timer(_TERMINATION_TIMEOUT_SECONDS, _close_resources_and_exit, [128 + signal_number])
    timer.daemon = True
    try:
        timer.start()
    finally:
        sys.exit(128 + signal_number)


def _install_exit_handlers() -> None:
    # The default SIGTERM action terminates the process without running atexit handlers.
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _handle_sigterm)
    # So does os._exit, which is how multiprocessing, socketserver and task queues end a forked worker.
    if (_is_forked or multiprocessing.parent_process()) and os._exit is _exit_immediately:
        os._exit = _close_resources_and_exit


class _FinalExitHandler:
    """Closes the clients after every `atexit` handler has run, so that those handlers can still use them.

    `atexit` releases its handlers' arguments after it has called the last one, while threads still run.
    """

    def __del__(self) -> None:
        _close_resources()


def _prepare_to_fork() -> None:
    global _fork_count
    _fork_lock.acquire()
    _fork_count += 1


def _reset_after_fork() -> None:
    global _is_forked, _is_closing_resources
    _is_forked, _is_closing_resources = True, False
    _fork_lock.release()
    _open_resources.clear()
    for instance in list(_fork_aware_objects):
        instance.reset_after_fork()


atexit.register(lambda _: None, _FinalExitHandler())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_prepare_to_fork, after_in_parent=_fork_lock.release, after_in_child=_reset_after_fork
    )
