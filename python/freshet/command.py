"""Runs the `freshet` command as a child process, and reads its events.

With `--supervised`, the command prints one JSON event per line. It stops in an orderly way when its stdin has
input, and exits when its stdin is closed, which also happens if this process is killed.
"""

import contextlib
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from freshet import lifecycle
from freshet.errors import CommandError, InputError

Event = dict[str, Any]

_USAGE_EXIT_CODE = 2
_FINAL_EVENT_TYPES = ("result", "invalid_input", "failed", "cancelled")
_POLL_INTERVAL_SECONDS = 0.1
_OUTPUT_TIMEOUT_SECONDS = 1


def find_command() -> Path:
    """Returns the launcher in `FRESHET_HOME`, or else on `PATH`, or else in this package's checkout."""
    if home := os.environ.get("FRESHET_HOME"):
        if launcher := _find_launcher(Path(home)):
            return launcher
        raise CommandError(
            f"FRESHET_HOME={home} has no executable bin/freshet or freshet;"
            " expected the unpacked release archive or a checkout"
        )
    if on_path := shutil.which("freshet"):
        return Path(on_path)
    if launcher := _find_launcher(Path(__file__).resolve().parents[2]):
        return launcher
    raise CommandError(
        "the freshet command was not found; unpack the release archive, and either set FRESHET_HOME to its"
        " directory or add its bin directory to PATH"
    )


def _find_launcher(home: Path) -> Path | None:
    candidates = home / "bin/freshet", home / "freshet"
    return next((path.absolute() for path in candidates if path.is_file() and os.access(path, os.X_OK)), None)


def format_options(options: Mapping[str, object]) -> list[str]:
    """Returns `--name=value` for each value that is not None."""
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


def format_overrides(overrides: Mapping[str, object]) -> list[str]:
    """Returns a `--set` option for each dotted config key."""
    return [f"--set={key}={encode_yaml(value)}" for key, value in overrides.items()]


def encode_yaml(value: object) -> str:
    """Encodes a config value as JSON, which is valid YAML."""
    return json.dumps(value, default=_convert_to_plain_value, ensure_ascii=False, indent=1)


def _convert_to_plain_value(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    raise TypeError(
        f"the config contains {value!r}; expected strings, numbers, booleans, paths, lists and dicts;"
        " create other objects in the env factory"
    )


class Command:
    """One execution of the `freshet` command.

    Args:
        arguments: The subcommand and its arguments.
        variables: Additional environment variables.
    """

    def __init__(self, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
        # Environments run in this interpreter, and import what this process can import.
        interpreter = {
            "FRESHET_PYTHON": sys.executable,
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        self.is_stop_requested = False
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._recent_output: deque[str] = deque(maxlen=40)
        self._final_event: Event | None = None
        self._process = subprocess.Popen(
            [find_command(), *arguments, "--supervised"],
            env={**os.environ, **interpreter, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Ctrl-C must reach only this process, which decides how the command stops.
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._stdin = self._process.stdin
        lifecycle.register_fork_aware(self)
        self._readers = [
            threading.Thread(target=self._read_lines, args=stream, name="freshet-output", daemon=True)
            for stream in ((self._process.stdout, _parse_event), (self._process.stderr, _create_output_event))
        ]
        for reader in self._readers:
            reader.start()

    def reset_after_fork(self) -> None:
        """Closes the child's copy of the pipe, which would keep the command alive."""
        self._stdin.close()

    def _read_lines(self, stream: IO[bytes], parse: Callable[[str], Event]) -> None:
        with stream:
            for line in stream:
                self._events.put(parse(line.decode(errors="replace").rstrip("\n")))

    def request_stop(self) -> None:
        """Asks the command to save its state and exit. Returns immediately."""
        self.is_stop_requested = True
        with contextlib.suppress(BrokenPipeError):
            os.write(self._stdin.fileno(), b"\n")

    def await_result(self, handle_event: Callable[[Event], None]) -> dict[str, Any] | None:
        """Passes each event to `handle_event` on this thread, until the command has exited.

        After an exception, including `KeyboardInterrupt`, it stops the command and waits for it before it
        raises that exception again. A second exception kills the command.

        Returns:
            The command's result, or None if it was stopped before it had one.

        Raises:
            InputError: The command rejected its input.
            CommandError: The command failed.
        """
        try:
            try:
                self._dispatch_events(handle_event)
            except BaseException:
                self.request_stop()
                self._dispatch_events(handle_event)
                raise
        finally:
            self._kill_process_group()
        match self._final_event:
            case {"event": "result", "result": dict(result)}:
                return result
            case {"event": "cancelled"} if self.is_stop_requested:
                return None
            case {"event": "invalid_input", "message": message}:
                raise InputError(message)
            case {"message": message}:
                raise CommandError(message)
        if self._process.returncode == _USAGE_EXIT_CODE:
            raise InputError("\n".join(self._recent_output))
        summary = f"the freshet command exited with code {self._process.returncode}"
        raise CommandError("\n".join([summary, *self._recent_output]))

    def _dispatch_events(self, handle_event: Callable[[Event], None]) -> None:
        for event in self._iterate_events():
            if event["event"] in _FINAL_EVENT_TYPES:
                self._final_event = event
                continue
            if event["event"] == "output":
                self._recent_output.append(event["message"])
            handle_event(event)

    def _iterate_events(self) -> Iterable[Event]:
        while self._process.poll() is None:
            try:
                event = self._events.get(timeout=_POLL_INTERVAL_SECONDS)
            except queue.Empty:
                continue
            yield event
        for reader in self._readers:
            # A process that an environment has started may still hold the pipe open.
            reader.join(_OUTPUT_TIMEOUT_SECONDS)
        for _ in range(self._events.qsize()):
            yield self._events.get()

    def _kill_process_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._stdin.close()
        self._process.wait()


def _parse_event(line: str) -> Event:
    """The JVM and plugins may print other text to stdout."""
    with contextlib.suppress(ValueError):
        if isinstance(event := json.loads(line), dict) and "event" in event:
            return event
    return _create_output_event(line)


def _create_output_event(line: str) -> Event:
    return {"event": "output", "message": line}
