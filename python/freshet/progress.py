"""The progress of a run, and its display in a terminal or a notebook."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any

_TERMINAL_INTERVAL_SECONDS = 0.1
_LOG_FILE_INTERVAL_SECONDS = 5


@dataclass(frozen=True)
class Progress:
    """One report of the learner. Counts include the work done before the run was resumed.

    Attributes:
        env_steps: Steps received from environments or, offline, read from the source.
        updates: Gradient updates.
        version: The parameter version.
        episodes: Finished training episodes.
        mean_return: Mean return of the last 10 training episodes, or None.
        evaluation_return: Mean return of the latest greedy evaluation, or None.
        seconds: Time since the run was started or resumed.
        total_env_steps: `stop.env_steps` or, offline, the steps in the source. None if there is no limit.
        total_updates: `stop.updates`, or None.
        losses: The loss of each optimizer.
        metrics: The algorithm's metrics.
    """

    env_steps: int
    updates: int
    version: int
    episodes: int
    mean_return: float | None
    evaluation_return: float | None
    seconds: float
    total_env_steps: int | None
    total_updates: int | None
    losses: dict[str, float]
    metrics: dict[str, float]


class ProgressDisplay:
    """Shows a tqdm progress bar, and prints messages to stderr without corrupting it."""

    def __init__(self) -> None:
        self._bar: Any = None

    def show_progress(self, progress: Progress) -> None:
        counts_updates = progress.total_env_steps is None and progress.total_updates is not None
        count = progress.updates if counts_updates else progress.env_steps
        if self._bar is None:
            total = progress.total_updates if counts_updates else progress.total_env_steps
            self._bar = _create_bar(count, total, " updates" if counts_updates else " steps")
        values = {
            "return": progress.mean_return,
            "greedy": progress.evaluation_return,
            "updates": None if counts_updates else progress.updates,
        }
        self._bar.set_postfix({key: value for key, value in values.items() if value is not None}, False)
        self._bar.update(count - self._bar.n)

    def print_message(self, message: str) -> None:
        if self._bar is None:
            print(message, file=sys.stderr)
        else:
            self._bar.write(message, file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _create_bar(initial: int, total: int | None, unit: str) -> Any:
    with warnings.catch_warnings():
        # In a notebook without ipywidgets, tqdm warns and uses its text bar.
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm  # type: ignore[import-untyped]

    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    interval = _TERMINAL_INTERVAL_SECONDS if is_interactive else _LOG_FILE_INTERVAL_SECONDS
    return tqdm(
        initial=initial,
        total=total,
        unit=unit,
        unit_scale=True,
        mininterval=interval,
        miniters=0,
        smoothing=0,
    )
