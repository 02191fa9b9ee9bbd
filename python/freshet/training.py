"""Trains from a script or notebook, by running `freshet train` or `freshet replay`."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from freshet.command import Command, Event, encode_yaml, format_options, format_overrides
from freshet.env_transfer import EnvSource, export_env
from freshet.errors import InputError
from freshet.policy import Policy
from freshet.progress import Progress, ProgressDisplay

ConfigSource = Mapping[str, Any] | str | PathLike[str]
Callback = Callable[[Progress], object]


@dataclass(frozen=True)
class Run:
    """The result of `train` or `train_offline`.

    Attributes:
        output_directory: The run directory, as an absolute path.
        summary: The contents of `summary.json`. An offline run that its callback stopped has no such file,
            and has only `env_steps`, `updates` and `version` here.
        policy: The trained policy.
        env: The `env` that was passed in, if any.
    """

    output_directory: Path
    summary: dict[str, Any] = field(repr=False)
    policy: Policy = field(repr=False)
    env: EnvSource | None = field(repr=False)


def train(
    config: ConfigSource,
    env: EnvSource | None = None,
    *,
    output_directory: str | PathLike[str] | None = None,
    callback: Callback | None = None,
    progress_bar: bool = True,
    overrides: Mapping[str, Any] | None = None,
    initial_policy: str | PathLike[str] | None = None,
    options: Sequence[str] = (),
) -> Run:
    """Trains until a stop condition holds. If `output_directory` has a run, resumes it.

    `KeyboardInterrupt`, or an exception in `callback`, saves the run and is then raised again.

    Args:
        config: The keys of a config file as a dict, or the path of a YAML file.
        env: A Gymnasium id, or a callable that creates an environment from `env_args`. Replaces the config's.
        output_directory: The run directory. Defaults to `runs/<policy>`.
        callback: Called on this thread with each `Progress`. Returning False stops the run.
        progress_bar: Whether to show a progress bar and status messages. Warnings are always shown.
        overrides: Values for dotted config keys, such as `{"algorithm.gamma": 0.9}`.
        initial_policy: A policy file or run directory from which to initialize the weights.
        options: Further options of `freshet train`, such as `["--port", "9092"]`.

    Raises:
        InputError: The config is invalid, or the environment cannot be constructed.
        CommandError: The run failed. The message contains the environment's traceback, if it has one.
    """
    arguments = ["train", *format_options({"out": output_directory, "init": initial_policy}), *options]
    return _execute_run(arguments, config, env, overrides, callback, progress_bar)


def train_offline(
    config: ConfigSource,
    source: str | PathLike[str],
    *,
    env: EnvSource | None = None,
    output_directory: str | PathLike[str] | None = None,
    callback: Callback | None = None,
    progress_bar: bool = True,
    overrides: Mapping[str, Any] | None = None,
    initial_policy: str | PathLike[str] | None = None,
    options: Sequence[str] = (),
) -> Run:
    """Trains on recorded steps. The other arguments and the exceptions are those of `train`.

    Args:
        source: Anything that `freshet replay --from` takes, such as a dataset or a run directory.
        env: The environment that runs the evaluations. It provides the spaces, as a dataset also does.
        options: Further options of `freshet replay`.
    """
    paths = {"from": source, "out": output_directory, "init": initial_policy}
    return _execute_run(
        ["replay", *format_options(paths), *options], config, env, overrides, callback, progress_bar
    )


def _execute_run(
    arguments: Sequence[str],
    config: ConfigSource,
    env: EnvSource | None,
    overrides: Mapping[str, Any] | None,
    callback: Callback | None,
    progress_bar: bool,
) -> Run:
    overrides = dict(overrides or {})
    with (
        tempfile.TemporaryDirectory(prefix="freshet-") as name,
        contextlib.closing(ProgressDisplay()) as display,
    ):
        if isinstance(config, Mapping):
            env = config.get("env") if env is None else env
            if "device" in config:
                # The launcher reads this option to decide whether it needs the CUDA libraries.
                overrides.setdefault("device", config["device"])
            config_file = Path(name, "config.yaml")
            settings = {key: value for key, value in config.items() if key != "env"}
            config_file.write_text(encode_yaml(settings), encoding="utf-8")
        else:
            config_file = Path(config)
        variables: dict[str, str] = {}
        if (env := overrides.pop("env", env)) is not None:
            overrides["env"], variables = export_env(env, Path(name))
        command = Command([*arguments, os.path.abspath(config_file), *format_overrides(overrides)], variables)
        monitor = _RunMonitor(command, display, callback, progress_bar)
        try:
            summary = command.await_result(monitor.handle_event) or monitor.latest_counts
        except InputError as error:
            # A position in the temporary file means nothing to the caller.
            message = re.sub(rf"{re.escape(str(Path(name, 'config.yaml')))}:\d+", "config", str(error))
            raise InputError(message) from None
    return Run(monitor.directory, summary, Policy.load(monitor.directory), env)


class _RunMonitor:
    """Passes the events of a run to its display and its callback."""

    directory: Path

    def __init__(
        self, command: Command, display: ProgressDisplay, callback: Callback | None, is_verbose: bool
    ) -> None:
        self._command, self._display, self._callback = command, display, callback
        self._is_verbose = is_verbose
        self._working_directory = Path.cwd()
        self.latest_counts: dict[str, Any] = {}

    def handle_event(self, event: Event) -> None:
        match event["event"]:
            case "started":
                self.directory = self._working_directory / event["directory"]
            case "progress":
                self._handle_progress(event["progress"])
            case "warning":
                self._display.print_message(f"warning: {event['message']}")
            case "output":
                self._display.print_message(event["message"])
            case "message" if self._is_verbose:
                self._display.print_message(event["message"])

    def _handle_progress(self, fields: dict[str, Any]) -> None:
        self.latest_counts = {key: fields[key] for key in ("env_steps", "updates", "version")}
        # Values that are not finite arrive as strings.
        for key in ("losses", "metrics"):
            fields[key] = {name: float(value) for name, value in fields[key].items()}
        progress = Progress(**fields)
        if self._is_verbose:
            self._display.show_progress(progress)
        if self._callback and not self._command.is_stop_requested:
            should_continue = self._callback(progress)
            if should_continue is not None and not should_continue:
                self._command.request_stop()
