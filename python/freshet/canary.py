"""Assigns episodes and decisions to the stable version or the candidate of a canary trial."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple


class Assignment(NamedTuple):
    """The arm of a trial that serves one episode or decision."""

    trial_id: int
    is_candidate: bool


class Trial(NamedTuple):
    """An active canary trial, whose candidate serves the fraction `traffic` of all keys."""

    trial_id: int
    traffic: float

    def assign_key(self, key: str) -> Assignment:
        """Assigns a decision id or `<session>/<episode>`. The Java client computes the same result."""
        digest = hashlib.sha256(f"{self.trial_id}:{key}".encode()).digest()
        # The 53 most significant bits convert to a float exactly, so the fraction is below 1.
        fraction = (int.from_bytes(digest[:8], "big") >> 11) * 2.0**-53
        return Assignment(self.trial_id, fraction < self.traffic)


def parse_trial(description: Mapping[str, Any] | None) -> Trial | None:
    """Returns the trial that a weights record or a server describes, or None if none is active."""
    if description is None or not description["traffic"] > 0:
        return None
    return Trial(description["trialId"], description["traffic"])


def confirm_assignment(assignment: Assignment | None, acting_trial: Trial | None) -> Assignment | None:
    """Returns `assignment` if its first prediction was made in its trial, and otherwise None.

    A server's trial can end while a request is in flight.
    """
    return (
        assignment if assignment and acting_trial and assignment.trial_id == acting_trial.trial_id else None
    )
