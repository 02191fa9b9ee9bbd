"""Logs a service's decisions and their delayed rewards, which the job joins by decision id."""

import dataclasses
import json
import math
import operator
import os
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Self

import numpy as np

from freshet import chunks, lifecycle
from freshet.canary import confirm_assignment
from freshet.client import Client
from freshet.exploration import ExplorationRandom
from freshet.kafka_clients import KafkaClientFactory
from freshet.metrics import ClientMetrics
from freshet.predictor import PolicyMetadata, Predictor
from freshet.ranking import MAX_POSITIONS, Ranking, check_counts, create_fallback
from freshet.sender import ChunkSender
from freshet.spaces import Value, flatten
from freshet.startup import DEFAULT_TIMEOUT_SECONDS, StartupDeadline, select_fallback
from freshet.wire import Record

_MAX_ID_LENGTH = 256
_MAX_REWARD = float(np.finfo(np.float32).max)
# From 1973 to the year 5138. Epoch milliseconds are above this range.
_MIN_EPOCH_SECONDS, _MAX_EPOCH_SECONDS = 1e8, 1e11


def _validate_id(id: str | int, parameter: str = "id") -> str:
    text = str(id)
    # The length is in UTF-16 code units, as in Java.
    if not text.strip() or len(text.encode("utf-16-le")) > 2 * _MAX_ID_LENGTH:
        raise ValueError(
            f"invalid {parameter}={text[:80]!r}; expected 1 to {_MAX_ID_LENGTH} characters, not all blank"
        )
    return text


def _to_epoch_millis(time: datetime | float) -> int:
    if isinstance(time, datetime) and time.utcoffset() is None:
        raise ValueError(
            f"invalid time={time}; expected a datetime with a time zone, as in datetime.now(UTC)"
        )
    seconds = time.timestamp() if isinstance(time, datetime) else float(time)
    if not _MIN_EPOCH_SECONDS <= seconds < _MAX_EPOCH_SECONDS:
        raise ValueError(f"invalid time={time}; expected a datetime or epoch seconds, as from time.time()")
    # Rounds to microseconds first, so that float error cannot change the millisecond.
    return round(seconds * 1e6) // 1000


class ActionIndex(int):
    """The index of a selected action. `is_fallback` is True if the policy did not select it."""

    is_fallback = False


class _FallbackActionIndex(ActionIndex):
    is_fallback = True


class _RewardSender(ABC):
    """Never blocks on Kafka, and spools records to disk during an outage, like a real-time actor."""

    _policy: str

    @abstractmethod
    def _get_sender(self) -> ChunkSender: ...

    def _get_cached_cluster_id(self) -> str | None:
        return None

    def reward(
        self,
        id: str | int,
        value: float,
        event_id: str | int | None = None,
        time: datetime | float | None = None,
        position: int = 0,
    ) -> None:
        """Sends a reward. With neither `event_id` nor `time`, each call is a distinct event.

        Args:
            id: The id that was passed to `Decider.decide`.
            value: The reward, which must be finite as a float32.
            event_id: Identifies the event among the decision's rewards, so that redelivered copies count
                once. Without it, copies count once if they have the same `time` and `value`.
            time: When the reward occurred, as a time-zone-aware datetime or epoch seconds. Defaults to now.
            position: The rewarded position of a ranking, from 0.
        """
        if not math.fabs(value) <= _MAX_REWARD:
            raise ValueError(f"invalid reward value={value}; expected a finite float32")
        if not 0 <= operator.index(position) < MAX_POSITIONS:
            raise ValueError(f"invalid position={position}; expected 0 to {MAX_POSITIONS - 1}")
        sender, key = self._get_sender(), _validate_id(id)
        sender.check_capacity()
        time_millis = sender.get_time_millis() if time is None else _to_epoch_millis(time)
        reward = {"policy": self._policy, "id": key, "value": float(value), "time": time_millis}
        if position:
            reward["position"] = int(position)
        if event_id is not None:
            reward["event"] = _validate_id(event_id, "event_id")
        elif time is None:
            reward["event"] = os.urandom(8).hex()
        sender.send_record(key, 1, json.dumps(reward).encode(), self._get_cached_cluster_id())

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Rewards(_RewardSender):
    """Sends rewards for decisions that were made in any process. Thread-safe and fork-safe.

    Args:
        servers: Kafka bootstrap servers.
        policy: Policy name.
        prefix: Topic name prefix: the config's `topics.prefix`.
        settings: librdkafka properties, as for `Client`.
    """

    def __init__(
        self, servers: str, policy: str, *, prefix: str = "freshet", settings: Mapping[str, Any] | None = None
    ) -> None:
        kafka = KafkaClientFactory(servers, settings)
        self._policy = policy

        def create_sender() -> ChunkSender:
            sender = ChunkSender(kafka, f"{prefix}.decisions", policy, lambda: None)
            sender.enable_spool()
            return sender

        self._sender = lifecycle.ProcessLocal(create_sender)

    def _get_sender(self) -> ChunkSender:
        return self._sender.get()

    def get_metrics(self) -> ClientMetrics:
        """Returns the state of this process's deliveries."""
        return self._get_sender().get_metrics()

    def close(self) -> None:
        """Waits up to 30 s for the pending records to reach Kafka or the spool."""
        self._sender.close()


class _DecisionClient(Client):
    _output_topic_suffix = "decisions"


class Decider(_RewardSender):
    """Makes decisions with the latest weights, and logs each with its probability and version. Thread-safe.

    During a canary trial, the decision id selects the version. In a forked child, the decider has its own
    connection, session and random sequence.

    Args:
        servers: Kafka bootstrap servers.
        policy: Policy name.
        seed: Seed for exploration.
        startup_timeout: Seconds that `decide` waits for the first weights, in total over all calls.
        fallback_action: Index that `decide` returns after `startup_timeout`, until there are weights. Such a
            decision is not logged.
        **options: Keyword arguments for `Client`.
    """

    def __init__(
        self,
        servers: str,
        policy: str,
        *,
        seed: int | None = None,
        startup_timeout: float = DEFAULT_TIMEOUT_SECONDS,
        fallback_action: int | None = None,
        **options: Any,
    ) -> None:
        if fallback_action is not None and operator.index(fallback_action) < 0:
            raise ValueError(f"invalid fallback_action={fallback_action}; expected an index of 0 or more")
        self._policy, self._fallback_action = policy, fallback_action
        self._startup = StartupDeadline(startup_timeout, fallback_action is not None)
        self._random = ExplorationRandom(seed)
        self.reset_after_fork()
        lifecycle.register_fork_aware(self)
        self.client: Client = _DecisionClient(servers, policy, **options)
        self.client.enable_outage_support()
        self.client.load_cached_weights()

    def reset_after_fork(self) -> None:
        """Starts this process's session."""
        self._origin = {
            "policy": self._policy,
            "actor": f"decider-{os.getpid()}",
            "session": str(uuid.uuid4()),
        }
        self._lock = threading.Lock()
        self._sequence = self._timestamp_millis = 0

    def _get_sender(self) -> ChunkSender:
        return self.client.sender

    def _get_cached_cluster_id(self) -> str | None:
        return self.client.credit_gate.cached_cluster_id

    def is_ready(self) -> bool:
        """Returns whether `decide` would use weights now, and could buffer its decision."""
        return self.client.is_ready() and self.client.get_cached_weights_error() is None

    def get_metrics(self) -> ClientMetrics:
        """Returns the state of this process's weights and of its deliveries."""
        return dataclasses.replace(self.client.get_metrics(), fallback_count=self._startup.fallback_count)

    def decide(self, id: str | int, observation: Value, allowed: Iterable[int] | None = None) -> ActionIndex:
        """Selects an action, with exploration. Blocks only for the first weights, up to `startup_timeout`.

        Args:
            id: A unique id, by which rewards refer to this decision.
            observation: A value of the policy's observation space.
            allowed: Indices of the actions to select from. Defaults to all actions.

        Returns:
            The index of the selected action.

        Raises:
            NotReadyError: There are no weights after `startup_timeout`, and no `fallback_action`.
            DeliveryError: Kafka rejects this client, or the send buffer is full.
        """
        label, policy = self._begin_decision(id)
        if policy is None:
            assert self._fallback_action is not None
            allowed = {self._fallback_action} if allowed is None else set(allowed)
            return _FallbackActionIndex(select_fallback(self._fallback_action, allowed))
        action_space = policy.spaces.action.description
        if action_space["type"] != "discrete" or policy.metadata.initial_state is not None:
            raise ValueError(
                f"policy {self._policy} cannot make decisions; expected discrete actions and no network.memory;"
                " call rank() if it has action.candidates"
            )
        arrays = policy.spaces.observation.to_arrays(observation)
        action_mask, candidates = None, range(action_space["count"])
        if allowed is not None:
            allowed_set = set(allowed)
            if not allowed_set or not allowed_set.issubset(candidates):
                raise ValueError(
                    f"invalid allowed={list(allowed_set)}; expected one or more indices from 0 to {len(candidates) - 1}"
                )
            action_mask = bytes(candidate in allowed_set for candidate in candidates)
        trial = policy.metadata.trial
        assignment = trial.assign_key(label) if trial else None
        outputs, _, metadata = policy.select_arm(assignment).predict(flatten(arrays), None)
        assignment = confirm_assignment(assignment, metadata.trial)
        # Sequence numbers and timestamps must increase together: the join emits decisions in timestamp
        # order, and the learner deduplicates them by sequence number.
        with self._lock:
            selector = metadata.selector.for_rank(0.5).with_mask(action_mask)
            action, log_prob = selector.sample(outputs, self._random.generator)
            step = chunks.PendingStep(
                [array.tobytes() for array in arrays],
                [action.to_bytes(4, "little")],
                log_prob,
                metadata.version,
                trial_id=assignment.trial_id if assignment else None,
            )
            self._send_decision(
                label, metadata, chunks.build_decision_fields(metadata.spaces, step, action_mask)
            )
        return ActionIndex(action)

    def rank(self, id: str | int, context: Value, candidates: Sequence[Value], k: int = 1) -> Ranking:
        """Selects the top `k` candidates, with exploration. Blocks and raises as `decide` does.

        With no weights and any `fallback_action`, it returns the list's own order, and logs nothing.

        Args:
            id: A unique id, by which rewards refer to this decision.
            context: A value of the policy's observation space.
            candidates: The features of each candidate, as the config's `action.candidates` describes them.
            k: The number of positions. A shorter list is ranked whole.
        """
        check_counts(len(candidates), 1, k)
        label, policy = self._begin_decision(id)
        if policy is None:
            return create_fallback(min(k, len(candidates)))
        trial = policy.metadata.trial
        assignment = trial.assign_key(label) if trial else None
        arm = policy.select_arm(assignment)
        ranker = arm.get_ranker()
        context_row, rows = ranker.encode_features(context, candidates, k)
        with self._lock:
            ranking = ranker.rank_rows(context_row, rows, k, self._random.generator)
            trial_id = assignment.trial_id if assignment else None
            fields = chunks.build_ranking_fields(arm.spaces, context_row[1:], rows[:, 1:], ranking, trial_id)
            self._send_decision(label, arm.metadata, fields)
        return ranking

    def _begin_decision(self, id: str | int) -> tuple[str, Predictor | None]:
        """Returns the id as text, and the policy unless the caller must fall back."""
        self._get_sender().check_capacity()
        if error := self.client.get_cached_weights_error():
            raise error
        return _validate_id(id), self._startup.await_policy(self.client)

    def _send_decision(self, label: str, metadata: PolicyMetadata, fields: Record) -> None:
        """The caller holds the lock."""
        sender = self._get_sender()
        self._timestamp_millis = max(self._timestamp_millis, sender.get_time_millis())
        position = {"sequence": self._sequence, "episode": self._timestamp_millis, "label": label}
        cached_cluster_id = self.client.credit_gate.get_cached_cluster_id(metadata)
        sender.send_chunk(self._origin | position | fields, cached_cluster_id)
        self._sequence += fields["steps"]

    def close(self) -> None:
        """Closes the client. See `Client.close`."""
        self.client.close()
