"""Credit-based flow control: blocks actors until the learner has published weights and granted credit."""

import itertools
import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from freshet import lifecycle
from freshet.errors import RunEnded
from freshet.predictor import PolicyMetadata, Predictor
from freshet.wire import Record

_WARNING_DELAY_SECONDS = 10


@dataclass(eq=False)
class ActorGroup:
    """Actors that are stepped round-robin on one thread, and share one cumulative step limit."""

    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    member_count: int = 0
    # Independent of member_count, so that a session id is not reused after a member closes.
    session_indices: Iterator[int] = field(default_factory=itertools.count)
    step_count: int = 0
    step_limit: int = 1
    # Granted by an idle learner, to prevent deadlock.
    has_extra_step: bool = False

    def __post_init__(self) -> None:
        lifecycle.register_fork_aware(self)

    def reset_after_fork(self) -> None:
        self.id, self.step_count, self.step_limit, self.has_extra_step = str(uuid.uuid4()), 0, 1, False


class CreditGate:
    """Holds a client's latest policy and credit record. Thread-safe.

    `before_wait` is called before blocking and then once per second. It can raise to abort the wait.
    """

    def __init__(self, policy_name: str, before_wait: Callable[[], None]) -> None:
        self.policy: Predictor | None = None
        # When the policy was received, in epoch seconds.
        self.policy_time = 0.0
        self.policy_name = policy_name
        self.ended = False
        self.groups: set[ActorGroup] = set()
        self.has_flow_controlled_actor = threading.Event()
        self._before_wait = before_wait
        # The version that was loaded from the weights cache, and the id of its cluster.
        self._cached_version: tuple[PolicyMetadata, str] | None = None
        self._credit: Record | None = None
        self._has_seen_running = False
        self._changed = threading.Condition()
        lifecycle.register_fork_aware(self)

    def reset_after_fork(self) -> None:
        """Keeps the policy, so that the child can act at once."""
        was_set, self.has_flow_controlled_actor = self.has_flow_controlled_actor.is_set(), threading.Event()
        if was_set:
            self.has_flow_controlled_actor.set()
        self._credit, self._changed = None, threading.Condition()

    @property
    def cached_cluster_id(self) -> str | None:
        """The id of the cluster whose cached weights are in use, or None if none are."""
        policy = self.policy
        return self.get_cached_cluster_id(policy.metadata) if policy else None

    def get_cached_cluster_id(self, metadata: PolicyMetadata) -> str | None:
        """Returns the id of the cluster that `metadata`'s version was cached from, or None if it was not."""
        cached = self._cached_version
        return cached[1] if cached and cached[0] is metadata else None

    def set_policy(self, policy: Predictor) -> None:
        with self._changed:
            self.policy_time, self.policy = time.time(), policy
            self._changed.notify_all()

    def set_cached_policy(self, policy: Predictor, cluster_id: str, policy_time: float) -> None:
        """Uses `policy` until `set_policy` is called. Does nothing if it has been called already."""
        with self._changed:
            if self.policy is None:
                self._cached_version = policy.metadata, cluster_id
                self.policy_time, self.policy = policy_time, policy
                self._changed.notify_all()

    def discard_cached_policy(self, current_cluster_id: str) -> None:
        """Discards the policy if it was cached from a cluster other than `current_cluster_id`."""
        with self._changed:
            if self.cached_cluster_id not in (None, current_cluster_id):
                self.policy = None

    def apply_credit(self, credit: Record) -> None:
        with self._changed:
            for group in list(self.groups):
                group.step_limit = credit["limits"].get(group.id, group.step_limit)
                group.has_extra_step = credit["starved"]
            self._credit = credit
            # A resuming run reports stopped=True until it is started, which must not end the actors.
            self.ended = credit["stopped"] and self._has_seen_running
            self._has_seen_running |= not credit["stopped"]
            self._changed.notify_all()

    def await_policy(self, allow_cached: bool = True) -> Predictor:
        def is_usable(policy: Predictor | None) -> bool:
            return policy is not None and (allow_cached or not self.get_cached_cluster_id(policy.metadata))

        while (policy := self.policy) is None or not is_usable(policy):
            self._wait_until(lambda: is_usable(self.policy), "weights")
        return policy

    def poll_policy(self, deadline: float) -> Predictor | None:
        """Returns the policy, or None if there is none at `deadline`, in monotonic seconds."""
        self._wait_until(lambda: self.policy is not None, "weights", deadline)
        return self.policy

    def await_credit(self, group: ActorGroup) -> None:
        """Blocks until `group` may execute another step. Raises `RunEnded` if the learner has stopped."""
        if not self._has_credit(group):
            self._wait_until(lambda: self.ended or group.has_extra_step or self._has_credit(group), "credit")
            group.has_extra_step = False
        if self.ended:
            raise RunEnded(f"the run of policy {self.policy_name} has ended")

    def _has_credit(self, group: ActorGroup) -> bool:
        credit = self._credit
        # The first step does not wait for the latest weights, because it registers the group with the learner.
        return group.step_count < group.step_limit and (
            credit is None
            or (
                credit["open"]
                and (group.step_count == 0 or self.await_policy().version >= credit["published"])
            )
        )

    def _wait_until(
        self, condition: Callable[[], bool], description: str, deadline: float = math.inf
    ) -> None:
        warning_time: float | None = time.monotonic() + _WARNING_DELAY_SECONDS
        while True:
            self._before_wait()
            with self._changed:
                remaining_seconds = deadline - time.monotonic()
                if self._changed.wait_for(condition, min(1, remaining_seconds)) or remaining_seconds <= 1:
                    return
            if warning_time is not None and time.monotonic() > warning_time:
                logging.getLogger("freshet").warning(
                    "still waiting for %s of policy %s", description, self.policy_name
                )
                warning_time = None
