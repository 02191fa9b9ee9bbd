"""Bounds how long a decider or a real-time actor waits for its first weights."""

import math
import threading
import time
from collections.abc import Collection

from freshet import lifecycle
from freshet.client import Client
from freshet.errors import NotReadyError
from freshet.predictor import Predictor

DEFAULT_TIMEOUT_SECONDS = 30.0


class StartupDeadline:
    """One deadline for all calls, which starts at the first call that finds no weights. Thread-safe."""

    def __init__(self, timeout: float, has_fallback: bool) -> None:
        if not timeout >= 0:
            raise ValueError(f"invalid startup_timeout={timeout}; expected 0 or more seconds")
        self._timeout, self._has_fallback = timeout, has_fallback
        self._deadline = math.inf
        self.reset_after_fork()
        lifecycle.register_fork_aware(self)

    def reset_after_fork(self) -> None:
        self.fallback_count = 0
        self._lock = threading.Lock()

    def await_policy(self, client: Client) -> Predictor | None:
        """Returns the latest policy, or None if the caller must return its fallback action.

        Raises:
            NotReadyError: The deadline has passed, and there is no fallback action.
        """
        policy = client.policy
        if policy is None:
            self._deadline = min(self._deadline, time.monotonic() + self._timeout)
            policy = client.poll_policy(self._deadline)
        if policy is not None:
            self._deadline = math.inf
        elif self._has_fallback:
            with self._lock:
                self.fallback_count += 1
        else:
            raise NotReadyError(
                f"policy {client.policy_name} has no weights after startup_timeout={self._timeout:g} s;"
                " start Kafka and the job, or set fallback_action"
            )
        return policy


def select_fallback(fallback_action: int, allowed: Collection[int]) -> int:
    """Returns `fallback_action` if it is in `allowed`, and otherwise the smallest allowed action."""
    if not allowed:
        raise ValueError("no action is allowed; expected one or more")
    return fallback_action if fallback_action in allowed else int(min(allowed))
