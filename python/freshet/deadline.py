"""Limits the rate of a real-time control loop, and detects its missed deadlines."""

import logging
import math
import time

_WARNING_INTERVAL_SECONDS = 10


class DeadlineMonitor:
    """Counts the steps that start more than 1.5 periods after the previous step of their episode."""

    def __init__(self, actor: str, hz: float) -> None:
        if not hz > 0:
            raise ValueError(f"invalid hz={hz}; expected a value greater than 0")
        self.missed_count = 0
        self._actor, self._hz = actor, hz
        self._previous_step_time: float | None = None
        self._next_warning_time = 0.0

    def record_step(self, now: float) -> None:
        """Records a step that starts at `now`, in monotonic seconds."""
        previous, self._previous_step_time = self._previous_step_time, now
        if previous is not None and now - previous > 1.5 / self._hz:
            self.missed_count += 1
            if now >= self._next_warning_time:
                self._next_warning_time = now + _WARNING_INTERVAL_SECONDS
                message = "actor %s missed %g Hz: a step took %.0f ms (%d missed so far)"
                logging.getLogger("freshet").warning(
                    message, self._actor, self._hz, 1000 * (now - previous), self.missed_count
                )

    def reset(self) -> None:
        """Exempts the next step from the deadline, because an environment reset has no time limit."""
        self._previous_step_time = None


class StepThrottle:
    """Starts steps on a fixed schedule of `hz` per second. A loop that is no faster than that never sleeps."""

    def __init__(self, hz: float) -> None:
        self._period = 1 / hz
        self._next_step_time = -math.inf

    def wait_for_next_step(self) -> None:
        """Sleeps for the remainder of the current period, if any."""
        now = time.monotonic()
        if now < self._next_step_time:
            time.sleep(self._next_step_time - now)
        elif now - self._next_step_time > self._period / 2:
            # Restart the schedule, because catching up would send a burst of actions.
            self._next_step_time = now
        self._next_step_time += self._period
