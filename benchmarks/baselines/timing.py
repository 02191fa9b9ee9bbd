"""The timing loop shared by the baselines."""

import sys
import time
from collections.abc import Callable


def serve_measurements(train: Callable[[int], None], updates_per_call: int) -> None:
    """Reads one duration in seconds per line of stdin, trains that long, and prints the updates per second.

    `train` runs the given number of updates, and returns when they have finished.
    """
    print("ready", flush=True)
    for line in sys.stdin:
        update_count, start = 0, time.perf_counter()
        while update_count == 0 or time.perf_counter() - start < float(line):
            train(updates_per_call)
            update_count += updates_per_call
        print(update_count / (time.perf_counter() - start), flush=True)
